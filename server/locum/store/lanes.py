"""PgQueuer jobs that a process takes only when it has room for them. See `locum.engine.lanes`."""

from collections.abc import Sequence
from uuid import UUID

from locum.store.database import Executor

WAKE_JOB = "wake_lanes"


async def wake(tx: Executor) -> None:
    """Without this, new jobs wait until an idle lane next looks."""
    await tx.execute(
        f"INSERT INTO pgqueuer (priority, status, entrypoint) VALUES (0, 'queued', '{WAKE_JOB}')"
    )


async def enqueue_if_absent(db: Executor, entrypoints: Sequence[str]) -> None:
    query = """INSERT INTO pgqueuer (priority, status, entrypoint, dedupe_key)
        SELECT 0, 'queued', name, name FROM unnest($1::text[]) AS name ON CONFLICT DO NOTHING"""
    await db.execute(query, entrypoints)


_BEAT = """
    WITH beat AS (
        UPDATE pgqueuer SET heartbeat = now() WHERE id IN (
            SELECT id FROM pgqueuer WHERE id = ANY($1) AND queue_manager_id = $2 FOR UPDATE SKIP LOCKED
        )
    )
    SELECT id FROM pgqueuer WHERE id = ANY($1) AND queue_manager_id = $2
"""


async def beat(db: Executor, ids: Sequence[int], owner: UUID) -> set[int]:
    """Returns the jobs that are still the owner's."""
    return {row["id"] for row in await db.fetch(_BEAT, ids, owner)}


async def count(db: Executor, entrypoints: Sequence[str]) -> int:
    jobs: int = await db.fetchval("SELECT count(*) FROM pgqueuer WHERE entrypoint = ANY($1)", entrypoints)
    return jobs


async def delete(db: Executor, id: int) -> None:
    await db.execute("DELETE FROM pgqueuer WHERE id = $1", id)


async def give_back(db: Executor, owner: UUID) -> None:
    query = """UPDATE pgqueuer SET status = 'queued', queue_manager_id = NULL WHERE id IN (
        SELECT id FROM pgqueuer WHERE queue_manager_id = $1 FOR UPDATE SKIP LOCKED
    )"""
    await db.execute(query, owner)
