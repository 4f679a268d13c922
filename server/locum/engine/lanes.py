"""Long jobs, a few at a time.

PgQueuer's own loop can limit a kind of job only across all processes, and it waits for its handlers
before it reconnects, which would hold up runs. So a lane dequeues for itself whenever it has room.
A job stays in the queue until its handler has returned; once its heartbeat stops, another lane takes it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from pgqueuer.db import AsyncpgDriver
from pgqueuer.domain.types import QueueEntrypoint, QueueManagerId
from pgqueuer.ports.repository import EntrypointExecutionParameter
from pgqueuer.queries import Queries

from locum.domain.errors import Unavailable
from locum.store import lanes
from locum.store.database import Database, patiently

log = logging.getLogger("locum")

_HAND_OVER_SECONDS = 2

# Gets the job's id. It may be cancelled, and may run more than once, even at the same time.
Handler = Callable[[int], Awaitable[None]]


class Lane:
    def __init__(self, db: Database, handlers: Mapping[str, Handler], width: int, lease: float) -> None:
        self._db = db
        self._handlers = handlers
        self._width = width
        self._lease = lease
        self._id = QueueManagerId(uuid4())
        self._running: dict[int, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def serve(self) -> None:
        """When cancelled, hands its jobs back."""
        try:
            async with asyncio.TaskGroup() as duties:
                duties.create_task(self._keep_taking())
                duties.create_task(self._keep_beating())
        finally:
            await self._hand_over()

    async def _keep_taking(self) -> None:
        while True:
            self._woken.clear()
            if room := self._width - len(self._running):
                await _surviving(self._take(room))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._lease / 2):
                    await self._woken.wait()

    async def _take(self, room: int) -> None:
        async with self._db.connection() as connection:
            jobs = await Queries(AsyncpgDriver(connection)).dequeue(
                batch_size=room,
                entrypoints={
                    QueueEntrypoint(name): EntrypointExecutionParameter(0) for name in self._handlers
                },
                queue_manager_id=self._id,
                global_concurrency_limit=None,
                heartbeat_timeout=timedelta(seconds=self._lease),
            )
        for job in jobs:
            # After an outage our own jobs look abandoned too.
            if job.id not in self._running:
                self._start(job.id, self._handlers[job.entrypoint])

    def _start(self, id: int, handler: Handler) -> None:
        async def work() -> None:
            await handler(id)
            await patiently(lambda: lanes.delete(self._db, id))

        def make_room(_: object) -> None:
            del self._running[id]
            self.wake()

        self._running[id] = asyncio.create_task(_surviving(work()))
        self._running[id].add_done_callback(make_room)

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(self._lease / 4)
            if self._running:
                await _surviving(self._beat())

    async def _beat(self) -> None:
        running = dict(self._running)
        for lost in running.keys() - await lanes.beat(self._db.reserved, list(running), self._id):
            running[lost].cancel()

    async def _hand_over(self) -> None:
        if tasks := list(self._running.values()):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=_HAND_OVER_SECONDS)
            with suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(lanes.give_back(self._db, self._id), _HAND_OVER_SECONDS)


async def _surviving(work: Awaitable[None]) -> None:
    """Whatever fails here comes round again."""
    try:
        await work
    except Unavailable:
        pass
    except Exception:
        log.exception("Background work failed")
