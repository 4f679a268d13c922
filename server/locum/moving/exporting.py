"""`locum export`: a project at one moment, as a folder that `locum import` reads."""

import asyncio
import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path

import asyncpg
import msgspec

from locum.domain.errors import SetupError
from locum.embedded.files import sync
from locum.embedded.progress import progress
from locum.moving import kinds, rows
from locum.moving.kinds import EXTRAS, KINDS, Extras, Kind
from locum.moving.planning import LISTED_AT
from locum.store import blobs
from locum.store.database import load

# An import makes these anew, from what is exported.
REBUILT = (
    *("search_indexes", "search_documents", "search_passages", "search_vectors", "search_segments"),
    *("search_postings", "search_removals", "tallies", "storage_tallies"),
)
LEFT_OUT = {
    "credentials": "secret, and sealed for this server and project",
    "upstream_keys": "secret, and sealed for this server and project",
    "keys": "secret",
    "projects": "its limits and models are the operator's choice",
    "usage_records": "it was used here, and must not count again elsewhere",
    "usage_days": "it was used here, and must not count again elsewhere",
    "uploads": "unfinished, and gone within an hour",
    "checkpoints": "only active runs have them, and an import ends those",
    "checkpoint_writes": "only active runs have them, and an import ends those",
    "deleted_cursors": "gone within a day",
}
EXPORTED = (*(kind.table.name for kind in KINDS.values()), "blobs", "blob_pieces", *rows.TABLES)

_UNEXPIRED = "coalesce(expires_at > extract(epoch FROM now()), true)"
_ONLY = {
    kinds.FILE.name: _UNEXPIRED,
    kinds.STORE_FILE.name: f"""id IN (SELECT id FROM live_files WHERE project_id = $1)
        AND vector_store_id IN (SELECT id FROM vector_stores WHERE project_id = $1 AND {_UNEXPIRED})""",
}
_encode = msgspec.json.Encoder().encode


async def export(db: asyncpg.Connection, project: int, folder: Path) -> Counter[str]:
    """Returns how many there were of each kind."""
    counts: Counter[str] = Counter()
    with _drafting(folder) as draft:
        async with db.transaction(isolation="repeatable_read", readonly=True):
            parts = {kind.name: (kind.table.name, _objects(db, project, kind)) for kind in KINDS.values()}
            parts |= {table: (table, rows.exported(db, project, table)) for table in rows.TABLES}
            with progress("Exporting objects") as report:
                for done, (name, (table, objects)) in enumerate(parts.items()):
                    report(done / len(parts))
                    counts[name] = await _write_lines(draft / f"{table}.jsonl", objects)
            await _write_contents(db, project, draft / "files")
    return +counts


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """The folder appears whole or not at all, and only its owner can read it."""
    try:
        if folder.is_mount() or (folder.exists() and any(folder.iterdir())):
            raise SetupError(f"{folder} is not empty, or is a mount point. Export to a new folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
        try:
            yield draft
            draft.rename(folder)
            sync(folder.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SetupError(f"Cannot write the export to {folder}: {error.strerror or error}.") from error


async def _objects(db: asyncpg.Connection, project: int, kind: Kind) -> AsyncIterator[dict[str, object]]:
    table, in_list = kind.table.name, kind.parent_field or "project_id"
    order = "seq" if kind.is_listed else "created_at, id"
    second = LISTED_AT.replace("t.", f"{table}.") if kind.is_listed else "created_at"
    listed_at = f"max({second}) OVER (PARTITION BY {in_list} ORDER BY {order}) AS listed_at"
    query = f"""SELECT {", ".join([kind.table.columns, listed_at, *kind.extras])} FROM {table}
        WHERE project_id = $1 AND {_ONLY.get(kind.name, "true")} ORDER BY {in_list}, {order}"""
    async for row in db.cursor(query, project, prefetch=100):
        extras = msgspec.convert({name: row[name] for name in ("listed_at", *kind.extras)}, Extras)
        yield msgspec.to_builtins(load(row, kind.table.kind)) | {EXTRAS: extras}


async def _write_lines(path: Path, objects: AsyncIterator[dict[str, object]]) -> int:
    count = 0
    with path.open("wb") as file:
        async for each in objects:
            file.write(_encode(each) + b"\n")
            count += 1
    await asyncio.to_thread(sync, path)
    return count


async def _write_contents(db: asyncpg.Connection, project: int, folder: Path) -> None:
    """Each is named after its id alone, so that none is taken for a file of objects."""
    sizes = await db.fetch("SELECT id, bytes FROM live_files WHERE project_id = $1", project)
    done, total = 0, sum(size for _, size in sizes)
    await asyncio.to_thread(folder.mkdir)
    with progress(f"Exporting {total / 1e6:,.1f} MB of files") as report:
        for file_id, _ in sizes:
            with (folder / file_id).open("wb") as file:
                async for piece in blobs.read(db, project, await blobs.of_file(db, project, file_id)):
                    done += file.write(piece)
                    report(done / total)
            await asyncio.to_thread(sync, folder / file_id)
