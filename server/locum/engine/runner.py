"""The runs that this process owns: admits them, keeps their leases, and lets them go."""

import asyncio
import logging
from collections import Counter

from locum.agents.facilities import Facilities
from locum.domain.errors import Overloaded, Unavailable
from locum.domain.runs import Claim
from locum.engine.events import Feed
from locum.engine.execution import Execution
from locum.settings import Settings
from locum.store import claims

log = logging.getLogger("locum")

# A project may hold this many times the room that is left, so a flood never takes all of it.
_SHARE = 3
_HAND_OVER_SECONDS = 5
_RENEWALS_A_LEASE = 4


class Runner:
    def __init__(self, facilities: Facilities, settings: Settings) -> None:
        self.lease = settings.lease_seconds
        self.expiry = settings.run_expiry
        self._facilities = facilities
        self._capacity = settings.max_runs
        self._owned: dict[tuple[int, str], Execution] = {}
        self._tasks: dict[Execution, asyncio.Task[None]] = {}
        self._by_project: Counter[int] = Counter()
        self._is_closing = False

    def has_room(self, project: int) -> bool:
        return self._by_project[project] < _SHARE * (self._capacity - len(self._tasks))

    def admit(self, project: int) -> None:
        if not self.has_room(project):
            raise Overloaded(
                "Rate limit reached: too many runs are in progress on this server. Please try again in "
                "1 second, or raise LOCUM_MAX_RUNS.",
                code="rate_limit_exceeded",
            )

    def start(self, claim: Claim, feed: Feed | None = None) -> asyncio.Task[None]:
        """The run goes on whatever becomes of the request that started it."""
        execution = Execution(self._facilities, claim, feed, self.expiry)
        if self._is_closing:
            execution.stop("hand_over")
        self.stop(claim.project, claim.run.id)
        self._owned[claim.project, claim.run.id] = execution
        self._by_project[claim.project] += 1
        task = self._tasks[execution] = asyncio.create_task(execution.advance())
        task.add_done_callback(lambda _: self._forget(execution))
        return task

    def stop(self, project: int, run_id: str) -> asyncio.Task[None] | None:
        """For a run that has been cancelled, deleted or claimed again. Returns its task, if it is here."""
        execution = self._owned.get((project, run_id))
        if execution is None:
            return None
        execution.stop("cancel")
        return self._tasks[execution]

    async def take(self, project: int, run_id: str, job_id: int) -> asyncio.Task[None] | None:
        """Acts on a run's job. A job that is no longer the run's does nothing."""
        db = self._facilities.db
        here = self._owned.get((project, run_id))
        if (
            here
            and here.claim.run.status == "in_progress"
            and await claims.replace_job_if_owned(db, here.claim, job_id, self.lease)
        ):
            return None
        async with db.transaction() as transaction:
            claim = await claims.take_if_job_is_current(transaction, project, run_id, job_id, self.lease)
        return self.start(claim) if claim else None

    async def keep_leases(self) -> None:
        """Also catches a cancellation whose notification was missed."""
        while True:
            await asyncio.sleep(self.lease / _RENEWALS_A_LEASE)
            if not self._owned:
                continue
            held = [execution.claim for execution in self._owned.values()]
            try:
                lost = await claims.renew(self._facilities.db, held, self.lease, self.expiry)
            except Unavailable:
                continue
            except Exception:
                log.exception("Could not renew the leases of runs")
                continue
            for project, run_id, epoch in lost:
                if (execution := self._owned.get((project, run_id))) and execution.claim.epoch == epoch:
                    execution.stop("cancel")

    async def finish_current(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values())

    async def finish(self) -> None:
        """Returns once no run is left here."""
        while self._tasks:
            await self.finish_current()

    async def hand_over(self) -> None:
        """Gives up every run, now and from now on. Their jobs fall due at once."""
        self._is_closing = True
        for execution in self._tasks:
            execution.stop("hand_over")
        try:
            await asyncio.wait_for(self.finish(), _HAND_OVER_SECONDS)
        except TimeoutError:
            # The database is away. Their leases will run out instead.
            for task in self._tasks.values():
                task.cancel()
            await self.finish()

    def _forget(self, execution: Execution) -> None:
        claim = execution.claim
        del self._tasks[execution]
        self._by_project[claim.project] -= 1
        if self._owned.get((claim.project, claim.run.id)) is execution:
            del self._owned[claim.project, claim.run.id]
