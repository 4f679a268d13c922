"""What an import tells the person who ran it."""

from collections.abc import Iterable

import asyncpg

from locum.moving import rows
from locum.moving.importing import Import
from locum.moving.kinds import KINDS
from locum.moving.planning import Doubts
from locum.moving.staging import IMPLIED, Staging

_KNOWN = f"SELECT kind, count(*) FROM chosen WHERE NOT is_new AND quality <> {IMPLIED} GROUP BY kind"
_MISSING = """
    SELECT id, count(*) OVER () FROM (
        SELECT DISTINCT unnest(named) AS id FROM arrivals JOIN chosen USING (number)
    ) named
    WHERE NOT EXISTS (SELECT FROM files WHERE project_id = $1 AND id = named.id)
        AND NOT EXISTS (SELECT FROM vector_stores WHERE project_id = $1 AND id = named.id)
    ORDER BY id LIMIT 5
"""
_MODELS = (
    "The assistants name these models: {}. OpenAI's names go to the default model, and any other needs a "
    "back end or an alias."
)
PLURALS = {name: kind.plural for name, kind in KINDS.items()} | {t: t.replace("_", " ") for t in rows.TABLES}


def ask_for_order(staging: Staging, doubts: Doubts) -> str:
    places = [
        f"  {staging.place(seen.source, seen.line)}: {kind.plural}, around {seen.id}"
        for kind, seen in doubts.examples
    ]
    return "\n".join(
        [
            f"Nothing was imported: times tie, and leave the order of {doubts.count:,} of the lists open.",
            *places,
            "Add --order desc if they were saved newest first (the API's default), or --order asc. "
            "It applies only where the times do not tell, and takes files in the order of their names.",
        ]
    )


async def summary(db: asyncpg.Connection, project: int, job: Import, *, is_dry: bool) -> list[str]:
    tally = job.tally
    known = {row["kind"]: row["count"] for row in await db.fetch(_KNOWN)}
    missing = await db.fetch(_MISSING, project)
    notes = [
        (tally.stand_ins, "Threads that were not saved, and were made for their messages"),
        (tally.cut_short, "Runs that were saved while active, and have now ended"),
        (tally.revived_stores, "Vector stores that were past their expiry, which now counts from today"),
        (tally.expired_files, "Files that were left out because they have expired"),
        (job.staging.incidental, "Deltas, deletions and the like, which were skipped"),
        (
            missing and missing[0][1],
            f"Files and stores that are named but missing ({_some(r[0] for r in missing)})",
        ),
        (
            len(tally.unused_paths),
            f"Files that were passed over ({_some(path.name for path in tally.unused_paths)})",
        ),
        (tally.to_index, "Files that the server indexes in the background, once it runs"),
    ]
    return [
        f"{'':<16}{'to import' if is_dry else 'imported':>12}{'already there':>16}",
        *(
            f"{plural:<16}{tally.added[name]:>12,}{known.get(name, 0):>16,}"
            for name, plural in PLURALS.items()
            if tally.added[name] or name in known
        ),
        *(f"{note}: {count:,}." for count, note in notes if count),
        *([_MODELS.format(_some(sorted(tally.models), 20))] if tally.models else []),
    ]


def _some(names: Iterable[str], most: int = 5) -> str:
    return ", ".join(ascii(name)[1:-1] for name in [*names][:most])
