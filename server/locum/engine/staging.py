"""Holds a run's newest checkpoint back until the rows that it describes are written."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from locum.domain.runs import Claim
from locum.store.checkpoints import STRICT_SERDE, PostgresSaver, address, line_of
from locum.store.database import Executor, patiently


class StagedSaver(BaseCheckpointSaver[int]):
    """A checkpoint that committed apart from its step would, after a crash between the two, repeat or
    lose that step. So the journal saves both in one transaction, under one check of the epoch.
    """

    def __init__(self, db: Executor, claim: Claim) -> None:
        super().__init__(serde=STRICT_SERDE)
        self._db = db
        self._claim = claim
        self._checkpoint: tuple[RunnableConfig, Checkpoint, CheckpointMetadata, ChannelVersions] | None = None
        self._writes: list[tuple[RunnableConfig, Sequence[tuple[str, Any]], str, str]] = []

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._claim.is_first:
            return None
        return await patiently(lambda: PostgresSaver(self._db, self._claim.project).aget_tuple(config))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._checkpoint = config, checkpoint, metadata, new_versions
        self._writes = [w for w in self._writes if w[0]["configurable"]["checkpoint_id"] == checkpoint["id"]]
        return address(*line_of(config), checkpoint["id"])

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._writes.append((config, writes, task_id, task_path))

    async def save(self, transaction: Executor) -> None:
        """Only the newest checkpoint is ever resumed from, so it replaces the others."""
        saver = PostgresSaver(transaction, self._claim.project)
        if self._checkpoint:
            await saver.adelete_thread(self._claim.run.id)
            await saver.aput(*self._checkpoint)
        for writes in self._writes:
            await saver.aput_writes(*writes)
