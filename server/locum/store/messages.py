from collections.abc import Sequence

import msgspec

from locum.domain.threads import Message
from locum.store import threads
from locum.store.database import Executor
from locum.store.table import Table

table = Table(
    "messages",
    Message,
    "message",
    """id, created_at, assistant_id, thread_id, run_id, status, incomplete_details, role, content,
    attachments, metadata,
    CASE status WHEN 'completed' THEN ended_at END AS completed_at,
    CASE status WHEN 'incomplete' THEN ended_at END AS incomplete_at""",
)

_APPEND_IF_IDLE = """
    WITH thread AS (SELECT active_run FROM lock_thread($1, $2)),
    added AS (
        INSERT INTO messages
            (project_id, thread_id, created_at, ended_at, status, id, role, content, attachments, metadata)
        SELECT $1, $2, $4, $4, 'completed', id, role, content, attachments, metadata
        FROM unnest($5::text[], $6::text[], $7::json[], $8::json[], $9::json[])
            AS new (id, role, content, attachments, metadata)
        WHERE EXISTS (SELECT FROM thread WHERE active_run IS NOT DISTINCT FROM $3)
    )
    SELECT nullif(active_run, $3) AS active_run FROM thread
"""


async def append_if_idle(
    db: Executor, project: int, messages: Sequence[Message], *, for_run: str | None = None
) -> str | None:
    """Adds messages to their thread, or else returns the active run that is in the way."""
    thread_id = messages[0].thread_id
    row = await db.fetchrow(
        _APPEND_IF_IDLE,
        project,
        thread_id,
        for_run,
        messages[0].created_at,
        [message.id for message in messages],
        [message.role for message in messages],
        [_element(message.content) for message in messages],
        [_element(message.attachments) for message in messages],
        [message.metadata for message in messages],
    )
    if row is None:
        raise threads.table.missing(thread_id)
    active_run: str | None = row["active_run"]
    return active_run


def _element(value: object) -> msgspec.Raw:
    """asyncpg would take a list inside an array for a second dimension."""
    return msgspec.Raw(msgspec.json.encode(value))
