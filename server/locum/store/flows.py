"""Flows, each with all its versions."""

from collections.abc import Collection

from msgspec import convert

from locum.domain.flows import Document, Flow
from locum.domain.ids import new_id, now
from locum.store.database import Executor, load
from locum.store.table import Table

_COLUMNS = "id, version, created_at, updated_at, max_model_calls, settings"

table = Table("flows", Flow, "flow", _COLUMNS)


def _keeping_version(change: str) -> str:
    return f"""
        WITH flow AS ({change} RETURNING project_id, {_COLUMNS}),
        kept AS (INSERT INTO flow_versions (project_id, {_COLUMNS}) SELECT * FROM flow)
        SELECT {_COLUMNS} FROM flow
    """


_INSERT = _keeping_version(f"INSERT INTO flows (project_id, {_COLUMNS}) VALUES ($1, $2, 1, $3, $3, $4, $5)")
_REPLACE_IF_NEWEST = _keeping_version("""
    UPDATE flows SET version = version + 1, updated_at = $3, max_model_calls = $4, settings = $5
    WHERE project_id = $1 AND id = $2 AND version = $6
""")


async def insert(db: Executor, project: int, document: Document, calls: int) -> Flow:
    (row,) = await db.fetch(_INSERT, project, new_id("flow_"), now(), calls, document)
    return load(row, Flow)


async def replace_if_newest(
    db: Executor, project: int, old: Flow, document: Document, calls: int
) -> Flow | None:
    row = await db.fetchrow(_REPLACE_IF_NEWEST, project, old.id, now(), calls, document, old.version)
    return load(row, Flow) if row else None


async def at_version(db: Executor, project: int, id: str, version: int) -> Flow | None:
    query = f"SELECT {_COLUMNS} FROM flow_versions WHERE project_id = $1 AND id = $2 AND version = $3"
    row = await db.fetchrow(query, project, id, version)
    return load(row, Flow) if row else None


async def documents(db: Executor, project: int, ids: Collection[str]) -> dict[str, Document]:
    rows = await db.fetch(
        "SELECT id, settings FROM flows WHERE project_id = $1 AND id = ANY ($2)", project, [*ids]
    )
    return {flow_id: convert(settings, Document) for flow_id, settings in rows}
