"""The runs that this process owns: admits them, keeps their leases, and lets them go."""

import asyncio
import logging
import time
from collections import Counter
from typing import Any

from locum.agents.facilities import Facilities
from locum.domain.errors import Overloaded, Unavailable
from locum.domain.runs import Claim
from locum.engine.events import Feed
from locum.engine.execution import MAX_CRASHES, Execution
from locum.models.slots import Shares
from locum.settings import Settings
from locum.store import claims
from locum.store.directory import Directory

log = logging.getLogger("locum")

_HAND_OVER_SECONDS = 5
_RENEWALS_A_LEASE = 4
_LATELY_SECONDS = 2
# How many runs may be here at once that have seen so many crashes. A run that kills its process is thus
# parted from those that only shared the process with it, and has its last try without them.
_SUSPECTS = {MAX_CRASHES - 3: 64, MAX_CRASHES - 2: 8, MAX_CRASHES - 1: 1}


class Runner:
    def __init__(self, facilities: Facilities, settings: Settings, directory: Directory) -> None:
        self.lease = settings.lease_seconds
        self.expiry = settings.run_expiry
        self._facilities = facilities
        self._directory = directory
        self._room = Shares(settings.max_runs)
        self._admitted: dict[asyncio.Task[Any] | None, int] = {}
        self._owned: dict[tuple[int, str], Execution] = {}
        self._tasks: dict[Execution, asyncio.Task[None]] = {}
        self._by_crashes: Counter[int] = Counter()
        self._renewed_at = time.monotonic()
        self._in_touch_since = self._renewed_at - self.lease
        self._last_start = float("-inf")
        self._is_closing = False

    def was_busy_lately(self) -> bool:
        return time.monotonic() - self._last_start < _LATELY_SECONDS

    def admit(self, project: int) -> None:
        """Holds a place until the calling task starts its run or ends, so a burst cannot slip in together."""
        caller = asyncio.current_task()
        assert caller
        self._give_up_place(caller)
        limit = self._directory.project(project).concurrent_runs
        if limit and self._room.held_by(project) >= limit:
            raise Overloaded(
                f"Rate limit reached: this project's limit on runs in progress is {limit}. "
                "Please try again in 1 second.",
                code="rate_limit_exceeded",
            )
        if not self._room.has_room(project):
            raise Overloaded(
                "Rate limit reached: too many runs are in progress on this server. Please try again in "
                "1 second, or raise LOCUM_MAX_RUNS.",
                code="rate_limit_exceeded",
            )
        self._room.take(project)
        self._admitted[caller] = project
        caller.add_done_callback(self._give_up_place)

    def start(self, claim: Claim, feed: Feed | None = None) -> asyncio.Task[None]:
        """The run goes on whatever becomes of the request that started it."""
        self._last_start = time.monotonic()
        execution = Execution(self._facilities, claim, feed, self.expiry)
        if self._is_closing:
            execution.stop("hand_over")
        self.stop(claim.project, claim.run.id)
        self._owned[claim.project, claim.run.id] = execution
        self._give_up_place(asyncio.current_task())
        self._room.take(claim.project)
        self._by_crashes[claim.crashes] += 1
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
        """Claims a run and starts it. A job that is no longer the run's does nothing."""
        await self._directory.include(project)
        async with self._facilities.db.transaction() as transaction:
            claim = await claims.take_if_job_is_current(transaction, project, run_id, job_id, self.lease)
        return self.start(claim) if claim else None

    async def take_if_room(self, project: int, run_id: str, job_id: int) -> bool:
        """Acts on a job that has fallen due. False if it must wait, or go to another process."""
        crashes = await claims.crashes_if_resumed(self._facilities.db, project, run_id, job_id)
        if crashes is None:
            await self.take(project, run_id, job_id)
            return True
        await self._let_owners_renew()
        is_crowded = crashes in _SUSPECTS and self._by_crashes[crashes] >= _SUSPECTS[crashes]
        if is_crowded or not self._room.has_room(project):
            return False
        self._room.take(project)
        self._by_crashes[crashes] += 1
        try:
            await self.take(project, run_id, job_id)
        finally:
            self._room.give_back(project)
            self._by_crashes[crashes] -= 1
        return True

    async def keep_leases(self) -> None:
        """Also catches a cancellation whose notification was missed."""
        while True:
            await asyncio.sleep(self.lease / _RENEWALS_A_LEASE)
            held = [execution.claim for execution in self._owned.values()]
            try:
                lost = await claims.renew(self._facilities.db.reserved, held, self.lease, self.expiry)
            except Unavailable:
                continue
            except Exception:
                log.exception("Could not renew the leases of runs")
                continue
            at = time.monotonic()
            if at - self._renewed_at > self.lease / 2:
                self._in_touch_since = at
            self._renewed_at = at
            for project, run_id, epoch in lost:
                if (execution := self._owned.get((project, run_id))) and execution.claim.epoch == epoch:
                    execution.stop("cancel")

    async def _let_owners_renew(self) -> None:
        """If we could not renew leases lately, perhaps nobody could, and theirs ran out while they live."""
        for _ in range(2 * _RENEWALS_A_LEASE):
            if self._in_touch_since <= time.monotonic() - self.lease / 2 <= self._renewed_at:
                return
            await asyncio.sleep(self.lease / _RENEWALS_A_LEASE)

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

    def _give_up_place(self, caller: asyncio.Task[Any] | None) -> None:
        if caller in self._admitted:
            self._room.give_back(self._admitted.pop(caller))

    def _forget(self, execution: Execution) -> None:
        claim = execution.claim
        del self._tasks[execution]
        self._room.give_back(claim.project)
        self._by_crashes[claim.crashes] -= 1
        if self._owned.get((claim.project, claim.run.id)) is execution:
            del self._owned[claim.project, claim.run.id]
