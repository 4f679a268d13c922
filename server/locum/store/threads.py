from collections.abc import Sequence

from locum.domain.ids import now
from locum.domain.threads import Thread
from locum.store.database import Executor
from locum.store.table import Table

table = Table("threads", Thread, "thread", "id, created_at, metadata, tool_resources")

_INSERT = """
    INSERT INTO threads (project_id, id, created_at, metadata, tool_resources) VALUES ($1, $2, $3, $4, $5)
"""


async def insert(db: Executor, project: int, thread: Thread) -> None:
    await db.execute(_INSERT, project, thread.id, thread.created_at, thread.metadata, thread.tool_resources)


async def lock_seemingly_idle(tx: Executor, project: int, cutoff: int, limit: int) -> list[str]:
    """A thread that is being written to is passed over, and the others take no new message or run."""
    query = """SELECT id FROM threads WHERE project_id = $1 AND coalesce(active_at, created_at) < $2
        ORDER BY coalesce(active_at, created_at) LIMIT $3 FOR UPDATE SKIP LOCKED"""
    return [row["id"] for row in await tx.fetch(query, project, cutoff, limit)]


_CATCH_UP = """
    UPDATE threads t SET active_at = greatest(
        active_at,
        created_at,
        (SELECT coalesce(ended_at, $3) FROM messages WHERE thread_id = t.id AND project_id = $1
         ORDER BY seq DESC LIMIT 1),
        (SELECT max(coalesce(ended_at, $3)) FROM runs WHERE thread_id = t.id AND project_id = $1)
    )
    WHERE project_id = $1 AND id = ANY($2) RETURNING id, active_at
"""


async def catch_up_on_activity(tx: Executor, project: int, ids: Sequence[str], cutoff: int) -> list[str]:
    """Returns those that are idle indeed. A thread with an active run is in use now."""
    return [row["id"] for row in await tx.fetch(_CATCH_UP, project, ids, now()) if row["active_at"] < cutoff]
