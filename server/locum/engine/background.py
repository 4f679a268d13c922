"""The lanes of one process: two that index files, and one for upkeep."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from pgqueuer import PgQueuer
from pgqueuer.models import Job, Schedule

from locum.domain.errors import Unavailable
from locum.engine.indexing import Indexer, reembed_stale, remove_old_copies
from locum.engine.lanes import Lane
from locum.retrieval.extraction import Extractor
from locum.retrieval.index import SearchIndexes
from locum.retrieval.opening import PROCESSES
from locum.store import lanes, store_files
from locum.store.database import Database, patiently

_REEMBED_JOB = "reembed"
_SWEEP_JOB = "sweep"
# Enough to keep the processes busy while other files are read and written.
_BULK_FILES = PROCESSES + 2
_BULK_FILES_BESIDE_CHAT = max(1, (os.cpu_count() or 1) // 4)
_LONGEST_REST_SECONDS = 0.1
_THREAD_FILES = 4
_WAKE_SECONDS = 0.2


class Background:
    def __init__(
        self,
        db: Database,
        indexes: SearchIndexes,
        sweeps: Sequence[Callable[[], Awaitable[None]]],
        lease: float,
        is_chatting: Callable[[], bool],
    ) -> None:
        """`sweeps` remove what has expired."""
        self._db = db
        self._sweeps = sweeps
        self._is_chatting = is_chatting
        self._beside_chat = asyncio.Semaphore(_BULK_FILES_BESIDE_CHAT)
        self._extractors = bulk, thread = Extractor(PROCESSES), Extractor(PROCESSES)
        self._bulk = Indexer(db, indexes, bulk)
        upkeep = {_SWEEP_JOB: self._sweep, _REEMBED_JOB: lambda _: reembed_stale(indexes)}
        self._indexing = (
            Lane(db, {store_files.THREAD_JOB: Indexer(db, indexes, thread).index}, _THREAD_FILES, lease),
            Lane(db, {store_files.BULK_JOB: self._index_in_bulk}, _BULK_FILES, lease),
        )
        self._upkeep = Lane(db, upkeep, len(upkeep), lease)

    def register(self, queuer: PgQueuer) -> None:
        queuer.entrypoint(lanes.WAKE_JOB)(self._on_wake)
        queuer.schedule("upkeep", "* * * * *")(self._on_minute)

    async def serve(self) -> None:
        await patiently(self._enqueue_upkeep)
        await self._serve_beside(self._upkeep.serve)

    async def serve_indexing(self) -> None:
        """For a process that does not serve the queue, and so is never woken."""
        await self._serve_beside(self._keep_waking)

    async def _serve_beside(self, duty: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(duty())
                for lane in self._indexing:
                    group.create_task(lane.serve())
        finally:
            for extractor in self._extractors:
                await extractor.close()

    async def _index_in_bulk(self, job_id: int) -> None:
        """Each file also takes turns on the event loop and in Postgres, where no priority protects runs."""
        if not self._is_chatting():
            return await self._bulk.index(job_id)
        async with self._beside_chat:
            began = time.monotonic()
            await self._bulk.index(job_id)
            return await asyncio.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST_SECONDS))

    def _wake(self) -> None:
        for lane in self._indexing:
            lane.wake()

    async def _keep_waking(self) -> None:
        while True:
            await asyncio.sleep(_WAKE_SECONDS)
            self._wake()

    async def _on_wake(self, job: Job) -> None:
        self._wake()

    async def _on_minute(self, schedule: Schedule) -> None:
        with suppress(Unavailable):
            await self._enqueue_upkeep()

    async def _enqueue_upkeep(self) -> None:
        await lanes.enqueue_if_absent(self._db, [_SWEEP_JOB, _REEMBED_JOB])

    async def _sweep(self, job_id: int) -> None:
        for sweep in self._sweeps:
            await sweep()
        await asyncio.to_thread(remove_old_copies)
