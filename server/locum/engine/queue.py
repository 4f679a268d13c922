"""PgQueuer carries work between processes. This keeps it connected."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta

import asyncpg
from pgqueuer import PgQueuer, RetryRequested
from pgqueuer.db import AsyncpgDriver
from pgqueuer.models import Job, Schedule

from locum.domain.errors import Unavailable
from locum.engine.runner import Runner
from locum.store import jobs, runs, table, usage
from locum.store.database import Database, is_outage

log = logging.getLogger("locum")

# A job that falls due with time sends no notification, so this is how late one can be.
_POLL = timedelta(seconds=1)
_BATCH = 50
_RECONNECT_SECONDS = 0.25
_UNWIND_SECONDS = 0.25

Chore = Callable[[Database], Awaitable[None]]

_CHORES: tuple[Chore, ...] = (jobs.forget_log, table.forget_old_cursors, usage.add_up)


class Queue:
    def __init__(self, db: Database, runner: Runner, others: Sequence[Callable[[PgQueuer], None]]) -> None:
        """`others` register further entrypoints and schedules, again after each reconnection."""
        self._others = others
        self._db = db
        self._runner = runner
        self._queuer: PgQueuer | None = None
        self._is_taking = True

    def stop_taking(self) -> None:
        """Leaves jobs to other processes from now on. Those under way go on, and cancellations are heard."""
        self._is_taking = False
        if self._queuer:
            self._queuer.shutdown.set()

    async def serve(self) -> None:
        while True:
            try:
                await self._serve_one_connection()
            except Exception as error:
                if not is_outage(error):
                    log.exception("The job queue failed, and will start again")
                    await asyncio.sleep(self._runner.lease)
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _serve_one_connection(self) -> None:
        connection = await self._db.connect()
        queuer = self._queuer = PgQueuer(AsyncpgDriver(connection))
        over = asyncio.Event()
        connection.add_termination_listener(lambda _: over.set())
        working = asyncio.create_task(self._work(connection, queuer, over))
        try:
            await over.wait()
        finally:
            # First, or PgQueuer would delete the jobs that are cut off here. Their heartbeats stop instead.
            connection.terminate()
            queuer.shutdown.set()
            # It waits for its handlers even when it is cancelled, and may need telling again.
            while not (await asyncio.wait([working], timeout=_UNWIND_SECONDS))[0]:
                working.cancel()
            failure = None if working.cancelled() else working.exception()
        if failure:
            raise failure

    async def _work(self, connection: asyncpg.Connection, queuer: PgQueuer, over: asyncio.Event) -> None:
        try:
            await connection.add_listener(runs.STOP_CHANNEL, self._on_stop)
            queuer.entrypoint(runs.JOB)(self._on_run_due)
            queuer.schedule("chores", "* * * * *")(self._do_chores)
            for register in self._others:
                register(queuer)
            if self._is_taking:
                await queuer.run(
                    dequeue_timeout=_POLL,
                    batch_size=_BATCH,
                    heartbeat_timeout=timedelta(seconds=self._runner.lease / 2),
                    shutdown_on_listener_failure=True,
                )
        except Exception:
            over.set()
            raise

    def _on_stop(self, connection: object, pid: int, channel: str, address: object) -> None:
        self._runner.stop(*runs.parse_address(str(address)))

    async def _on_run_due(self, job: Job) -> None:
        """Returns as soon as the run is claimed: from then on its new job is its safety net."""
        project, run_id = runs.parse_address((job.payload or b"").decode())
        with suppress(Unavailable):
            if self._is_taking and await self._runner.take_if_room(project, run_id, job.id):
                return
        raise RetryRequested(_POLL)

    async def _do_chores(self, schedule: Schedule) -> None:
        for chore in _CHORES:
            await chore(self._db)
