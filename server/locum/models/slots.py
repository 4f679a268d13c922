"""Limits that are fair between projects."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager

from locum.telemetry.watches import waiting_for_model


class Shares:
    """A capacity of which a project may hold three times what is left, so that a flood never takes it all."""

    def __init__(self, capacity: int) -> None:
        self._left = capacity
        self._held: Counter[int] = Counter()

    def has_room(self, project: int, size: int = 1) -> bool:
        return size <= self._left and self._held[project] < 3 * self._left

    def held_by(self, project: int) -> int:
        return self._held[project]

    def take(self, project: int, size: int = 1) -> None:
        self._held[project] += size
        self._left -= size

    def give_back(self, project: int, size: int = 1) -> None:
        self.take(project, -size)


class FairSlots:
    """Freed slots go to the waiting projects in turn, and within a project to its oldest waiter."""

    def __init__(
        self, count: int, observe_wait: Callable[[], AbstractContextManager[None]] = waiting_for_model
    ) -> None:
        self._free = count
        self._observe_wait = observe_wait
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def take(self, project: int) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            with self._observe_wait():
                await self._wait(project)
        try:
            yield
        finally:
            self._pass_on()

    async def _wait(self, project: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(project, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._pass_on()
            raise

    def _pass_on(self) -> None:
        while self._waiting:
            project = next(iter(self._waiting))
            line = self._waiting.pop(project)
            while line and line[0].cancelled():
                line.popleft()
            if line:
                line.popleft().set_result(None)
                if line:
                    self._waiting[project] = line
                return
        self._free += 1
