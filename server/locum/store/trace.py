"""A run's trace. Its writers take the thread's lock first, so revisions commit in order."""

from msgspec.json import Decoder
from msgspec.structs import replace

from locum.domain.runs import ENDED, Claim
from locum.domain.trace import Entry, TracePage
from locum.store.database import Executor

# An entry can hold a whole page or document, so a page ends with the entry that reaches this size.
_PAGE_BYTES = 4 * 2**20

decode_entry = Decoder(Entry).decode

_PUT_IF_OWNED = """
    WITH stored AS (
        INSERT INTO trace_entries (project_id, run_id, id, status, entry, remembered_in)
        SELECT $1, $3, $5, $6, $7, CASE WHEN $8 THEN $2 END WHERE owns_run($1, $2, $3, $4)
        ON CONFLICT (run_id, project_id, id) DO UPDATE
        SET status = $6, entry = $7, remembered_in = excluded.remembered_in, revision = excluded.revision
        RETURNING revision
    )
    SELECT revision, CASE WHEN $9 THEN set_config('synchronous_commit', 'off', true) END FROM stored
"""


async def put_if_owned(
    db: Executor, claim: Claim, entry: Entry, *, durable: bool, is_remembered: bool
) -> int | None:
    """Returns the entry's new revision."""
    run = claim.run
    owner = claim.project, run.thread_id, run.id, claim.epoch
    revision: int | None = await db.fetchval(
        _PUT_IF_OWNED, *owner, entry.id, entry.status, entry, is_remembered, not durable
    )
    return revision


_CANCEL_RUNNING_IF_OWNED = """
    UPDATE trace_entries SET status = 'cancelled', revision = nextval('object_seq')
    WHERE run_id = $3 AND project_id = $1 AND status = 'running' AND EXISTS (SELECT FROM lock_thread($1, $2))
        AND EXISTS (SELECT FROM runs WHERE project_id = $1 AND id = $3 AND epoch = $4)
"""


async def cancel_running_if_owned(db: Executor, claim: Claim) -> None:
    await db.execute(_CANCEL_RUNNING_IF_OWNED, claim.project, claim.run.thread_id, claim.run.id, claim.epoch)


_PAGE = f"""
    SELECT revision, status, entry::text, total FROM (
        SELECT *, sum(pg_column_size(entry)) OVER (ORDER BY revision ROWS UNBOUNDED PRECEDING) AS total
        FROM trace_entries WHERE run_id = $2 AND project_id = $1 AND revision > $3
        ORDER BY revision LIMIT $4 + 1
    ) sized WHERE total - pg_column_size(entry) < {_PAGE_BYTES}
"""


async def page(db: Executor, project: int, run_id: str, after: int = 0, limit: int = 1000) -> TracePage:
    rows = await db.fetch(_PAGE, project, run_id, after, limit)
    entries = [
        replace(decode_entry(entry), revision=revision, status=status)
        for revision, status, entry, _ in rows[:limit]
    ]
    return TracePage(entries, has_more=len(rows) > limit or bool(rows and rows[-1]["total"] >= _PAGE_BYTES))


async def is_final(db: Executor, project: int, run_id: str) -> bool | None:
    """Whether its run has ended; None if that is gone. A whole run can hold megabytes of tools."""
    status = await db.fetchval("SELECT status FROM runs WHERE project_id = $1 AND id = $2", project, run_id)
    return None if status is None else status in ENDED


async def whole(db: Executor, project: int, run_id: str) -> dict[str, Entry]:
    """By id."""
    entries: dict[str, Entry] = {}
    found = TracePage([], has_more=True)
    while found.has_more:
        found = await page(db, project, run_id, found.data[-1].revision if found.data else 0)
        entries |= {entry.id: entry for entry in found.data}
    return entries
