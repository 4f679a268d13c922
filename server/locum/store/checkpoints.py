"""A LangGraph checkpoint saver on asyncpg."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import asyncpg
import msgspec
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from locum.store.database import Executor

# Loads no class but LangGraph's own, so that a row in the database cannot run code.
STRICT_SERDE = JsonPlusSerializer(allowed_msgpack_modules=None)

_PUT = """
    INSERT INTO checkpoints
        (project_id, thread_id, checkpoint_ns, checkpoint_id, parent_id, type, checkpoint, metadata)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8::json)
    ON CONFLICT (project_id, thread_id, checkpoint_ns, checkpoint_id)
    DO UPDATE SET type = excluded.type, checkpoint = excluded.checkpoint, metadata = excluded.metadata
"""
# A task's ordinary writes are final. Its special ones (error, interrupt, resume) have negative places.
_PUT_WRITES = """
    INSERT INTO checkpoint_writes
        (project_id, thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value)
    SELECT $1, $2, $3, $4, $5, $6, * FROM unnest($7::integer[], $8::text[], $9::text[], $10::bytea[])
    ON CONFLICT (project_id, thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
    DO UPDATE SET channel = excluded.channel, type = excluded.type, value = excluded.value
    WHERE excluded.idx < 0
"""
_SELECT = """
    SELECT thread_id, checkpoint_ns, checkpoint_id, parent_id, type, checkpoint, metadata::json, ARRAY(
        SELECT (task_id, channel, w.type, value) FROM checkpoint_writes w
        WHERE (w.project_id, w.thread_id, w.checkpoint_ns, w.checkpoint_id)
            = (c.project_id, c.thread_id, c.checkpoint_ns, c.checkpoint_id)
        ORDER BY task_path, task_id, idx
    ) AS writes
    FROM checkpoints c WHERE {} ORDER BY checkpoint_id DESC LIMIT $1
"""
_DELETE = """
    WITH writes AS (DELETE FROM checkpoint_writes WHERE project_id = $1 AND thread_id = $2)
    DELETE FROM checkpoints WHERE project_id = $1 AND thread_id = $2
"""


def address(thread_id: str, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {
        "configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
    }


def line_of(config: RunnableConfig) -> tuple[str, str]:
    return config["configurable"]["thread_id"], config["configurable"].get("checkpoint_ns", "")


class PostgresSaver(BaseCheckpointSaver[int]):
    """Keeps one project's checkpoints. Given a connection, it writes inside that connection's transaction."""

    def __init__(self, db: Executor, project: int) -> None:
        super().__init__(serde=STRICT_SERDE)
        self._db = db
        self._project = project

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        await self._db.execute(
            _PUT,
            self._project,
            *line_of(config),
            checkpoint["id"],
            config["configurable"].get("checkpoint_id"),
            *self.serde.dumps_typed(checkpoint),
            get_serializable_checkpoint_metadata(config, metadata),
        )
        return address(*line_of(config), checkpoint["id"])

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        rows = {
            WRITES_IDX_MAP.get(channel, place): (channel, *self.serde.dumps_typed(value))
            for place, (channel, value) in enumerate(writes)
        }
        if rows:
            await self._db.execute(
                _PUT_WRITES,
                self._project,
                *line_of(config),
                config["configurable"]["checkpoint_id"],
                task_id,
                task_path,
                list(rows),
                *zip(*rows.values(), strict=True),
            )

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        exact: RunnableConfig = {"configurable": {"checkpoint_ns": "", **config["configurable"]}}
        found = [checkpoint async for checkpoint in self.alist(exact, limit=1)]
        return found[0] if found else None

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        wanted = config["configurable"] if config else {}
        tests = {
            "project_id = {}": self._project,
            "thread_id = {}": wanted.get("thread_id"),
            "checkpoint_ns = {}": wanted.get("checkpoint_ns"),
            "checkpoint_id = {}": wanted.get("checkpoint_id"),
            "checkpoint_id < {}": before["configurable"]["checkpoint_id"] if before else None,
            "metadata @> {}::jsonb": msgspec.json.encode(filter).decode() if filter else None,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        where = " AND ".join(test.format(f"${at}") for at, test in enumerate(given, 2))
        for row in await self._db.fetch(_SELECT.format(where), limit, *given.values()):
            yield self._load(row)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._db.execute(_DELETE, self._project, thread_id)

    def _load(self, row: asyncpg.Record) -> CheckpointTuple:
        line = row["thread_id"], row["checkpoint_ns"]
        return CheckpointTuple(
            config=address(*line, row["checkpoint_id"]),
            checkpoint=self.serde.loads_typed((row["type"], row["checkpoint"])),
            metadata=row["metadata"],
            parent_config=address(*line, row["parent_id"]) if row["parent_id"] else None,
            pending_writes=[
                (task_id, channel, self.serde.loads_typed((kind, value)))
                for task_id, channel, kind, value in row["writes"]
            ],
        )
