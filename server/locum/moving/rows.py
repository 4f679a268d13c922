"""What only Locum has, and so only its own exports carry: these move as the rows that they are."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any

import asyncpg
import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple

from locum.domain.common import Id
from locum.domain.flows import Document, FlowRun, Version
from locum.domain.trace import Entry, EntryStatus
from locum.moving.shapes import BadRecord
from locum.store.database import load

OBJECT = "locum.row"

_Text = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*\Z")]
# Relative, and with no `..` in it.
_Path = Annotated[str, Meta(max_length=4096, pattern=r"(?s)^(?!/)(?!(.*/)?\.\.(/|\Z))[^\x00]+\Z")]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class _Flow(Struct):
    id: Id
    version: Version
    created_at: _Count
    updated_at: _Count
    max_model_calls: _Count
    settings: Document


class _FlowRun(FlowRun, kw_only=True):
    run_id: Id


class _TraceEntry(Struct):
    run_id: Id
    revision: _Count
    id: _Text
    status: EntryStatus
    entry: Entry

    def __post_init__(self) -> None:
        if self.status == "running":
            self.status = "cancelled"


class _Sandbox(Struct):
    thread_id: Id
    last_cell: _Text


class _SandboxFile(Struct):
    thread_id: Id
    file_id: Id
    is_current: bool
    path: _Path | None
    replaces: Id | None


# Each comes after those that it needs.
TABLES: dict[str, type[Struct]] = {
    "flows": _Flow,
    "flow_versions": _Flow,
    "flow_runs": _FlowRun,
    "trace_entries": _TraceEntry,
    "sandboxes": _Sandbox,
    "sandbox_files": _SandboxFile,
}


def understand(data: dict[str, Any]) -> tuple[str, Struct]:
    if (table := str(data.get("table"))) not in TABLES:
        raise BadRecord(f"This version of Locum does not import rows of '{table[:100]}'.")
    try:
        return table, msgspec.convert(data.get("row"), TABLES[table])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord(f"It is not a row of {table}: {str(error)[:300]}.") from None


async def exported(tx: asyncpg.Connection, project: int, table: str) -> AsyncIterator[dict[str, object]]:
    columns = ", ".join(TABLES[table].__struct_fields__)
    order = {"flows": "seq", "flow_runs": "run_id"}.get(table, "1, 2")
    query = f"SELECT {columns} FROM {table} WHERE project_id = $1 ORDER BY {order}"
    async for row in tx.cursor(query, project):
        yield {"object": OBJECT, "table": table, "row": load(row, TABLES[table])}


async def insert_if_new(tx: asyncpg.Connection, project: int, table: str, bodies: Sequence[bytes]) -> int:
    """Returns how many were new. If one lacks what it belongs to, this raises and inserts none."""
    columns = TABLES[table].__struct_fields__
    query = f"""INSERT INTO {table} (project_id, {", ".join(columns)})
        VALUES ({", ".join(f"${at}" for at in range(1, len(columns) + 2))})
        ON CONFLICT DO NOTHING RETURNING true"""
    values = [(project, *astuple(msgspec.json.decode(body, type=TABLES[table]))) for body in bodies]
    async with tx.transaction():
        return len(await tx.fetchmany(query, values))
