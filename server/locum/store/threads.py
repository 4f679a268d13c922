from locum.domain.threads import Thread
from locum.store.database import Executor
from locum.store.table import Table

table = Table("threads", Thread, "thread", "id, created_at, metadata, tool_resources")

_INSERT = """
    INSERT INTO threads (project_id, id, created_at, metadata, tool_resources) VALUES ($1, $2, $3, $4, $5)
"""


async def insert(db: Executor, project: int, thread: Thread) -> None:
    await db.execute(_INSERT, project, thread.id, thread.created_at, thread.metadata, thread.tool_resources)
