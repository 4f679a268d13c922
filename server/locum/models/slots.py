"""A concurrency limit that is fair between projects."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairSlots:
    """Freed slots go to the waiting projects in turn, and within a project to its oldest waiter."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def take(self, project: int) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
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
