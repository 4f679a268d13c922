"""The assistants and threads that name a file or a vector store."""

from msgspec.structs import replace

from locum.domain.assistants import AssistantSettings
from locum.domain.common import narrowed
from locum.store import assistants, threads
from locum.store.database import Executor, load
from locum.store.table import T, Table


async def forget(tx: Executor, project: int, id: str) -> None:
    for assistant in await _naming(tx, assistants.table, "settings", project, id):
        settings = narrowed(assistant, AssistantSettings)
        settings = replace(settings, tool_resources=settings.tool_resources.without(id))
        await assistants.table.update(tx, project, assistant.id, {"settings": settings})
    for thread in await _naming(tx, threads.table, "tool_resources", project, id):
        await threads.table.update(
            tx, project, thread.id, {"tool_resources": thread.tool_resources.without(id)}
        )


async def _naming(tx: Executor, table: Table[T], column: str, project: int, id: str) -> list[T]:
    """May include some that only mention the id. The conditions are those of the indexes `*_by_resource`."""
    query = f"""
        WITH naming AS MATERIALIZED (
            SELECT project_id, id FROM {table.name}
            WHERE strpos({column}::text, '_ids":["') > 0 AND named_ids({column}) @> ARRAY[$2::text]
        )
        SELECT {table.columns} FROM {table.name} JOIN naming USING (project_id, id)
        WHERE project_id = $1 ORDER BY id FOR NO KEY UPDATE OF {table.name}
    """
    return [load(row, table.kind) for row in await tx.fetch(query, project, id)]
