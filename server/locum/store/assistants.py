from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.ids import new_id, now
from locum.store.database import Executor, load
from locum.store.table import Table

table = Table("assistants", Assistant, "assistant", "id, created_at, settings")

_INSERT = f"""
    INSERT INTO assistants (project_id, id, created_at, settings) VALUES ($1, $2, $3, $4)
    RETURNING {table.columns}
"""


async def insert(db: Executor, project: int, settings: AssistantSettings) -> Assistant:
    (row,) = await db.fetch(_INSERT, project, new_id("asst_"), now(), settings)
    return load(row, Assistant)
