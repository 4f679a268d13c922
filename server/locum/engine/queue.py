"""PgQueuer carries work between processes. This keeps it connected."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from pgqueuer import PgQueuer, RetryRequested
from pgqueuer.db import AsyncpgDriver
from pgqueuer.models import Job, Schedule

from locum.domain.errors import Unavailable
from locum.engine.runner import Runner
from locum.store import claims, jobs, runs, table
from locum.store.database import Database

log = logging.getLogger("locum")

# A job that falls due with time sends no notification, so this is how late one can be.
_POLL = timedelta(seconds=1)
_BATCH = 50
_RECONNECT_SECONDS = 0.5

Chore = Callable[[Database], Awaitable[None]]

_CHORES: tuple[Chore, ...] = (claims.restore_lost_jobs, jobs.forget_log, table.forget_old_cursors)


class Queue:
    def __init__(self, db: Database, runner: Runner, others: Sequence[Callable[[PgQueuer], None]]) -> None:
        """`others` register further entrypoints and schedules, again after each reconnection."""
        self._others = others
        self._db = db
        self._runner = runner
        self._is_taking = True

    def stop_taking(self) -> None:
        """Leaves jobs to other processes from now on. Cancellations are still heard."""
        self._is_taking = False

    async def serve(self) -> None:
        while True:
            try:
                await self._serve_one_connection()
            except Exception as error:
                log.debug("The job queue will reconnect: %r", error)
            # Owners cut off by the same outage get time to renew their leases before we take their runs.
            await asyncio.sleep(max(_RECONNECT_SECONDS, self._runner.lease / 2))

    async def _serve_one_connection(self) -> None:
        connection = await self._db.connect()
        try:
            queuer = PgQueuer(AsyncpgDriver(connection))
            connection.add_termination_listener(lambda _: queuer.shutdown.set())
            await connection.add_listener(runs.STOP_CHANNEL, self._on_stop)
            queuer.entrypoint(runs.JOB)(self._on_run_due)
            queuer.schedule("chores", "* * * * *")(self._do_chores)
            for register in self._others:
                register(queuer)
            await claims.restore_lost_jobs(self._db)
            await queuer.run(
                dequeue_timeout=_POLL,
                batch_size=_BATCH,
                heartbeat_timeout=timedelta(seconds=self._runner.lease / 2),
                shutdown_on_listener_failure=True,
            )
        finally:
            connection.terminate()

    def _on_stop(self, connection: object, pid: int, channel: str, address: object) -> None:
        self._runner.stop(*runs.parse_address(str(address)))

    async def _on_run_due(self, job: Job) -> None:
        """Returns as soon as the run is claimed: from then on its new job is its safety net."""
        project, run_id = runs.parse_address((job.payload or b"").decode())
        if self._is_taking and self._runner.has_room(project):
            with suppress(Unavailable):
                await self._runner.take(project, run_id, job.id)
                return
        raise RetryRequested(_POLL)

    async def _do_chores(self, schedule: Schedule) -> None:
        for chore in _CHORES:
            await chore(self._db)
