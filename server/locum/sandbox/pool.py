"""A bounded number of kernels: those at work, and idle ones that wait for their thread's next cell."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import Context
from typing import Generic, Protocol, TypeVar

from locum.embedded.supervisor import cancel

_REAP_SECONDS = 2


class Reusable(Protocol):
    @property
    def is_alive(self) -> bool: ...

    async def close(self) -> None: ...


K = TypeVar("K")
R = TypeVar("R", bound=Reusable)


class Pool(Generic[K, R]):
    def __init__(
        self,
        size: int,
        turn: Callable[[int], AbstractAsyncContextManager[None]],
        idle_seconds: float,
        start: Callable[[], Awaitable[R]],
        obsolete: Callable[[list[K]], Awaitable[Collection[K]]],
    ) -> None:
        """`turn` takes a project and admits `size` at once. `obsolete` picks keys whose thread is gone."""
        self._size = size
        self._idle_seconds = idle_seconds
        self._start = start
        self._obsolete = obsolete
        self._turn = turn
        self._busy = 0
        # Oldest first, each with the time that it was given back.
        self._idle: dict[K, tuple[R, float]] = {}
        self._reaper: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def lend(
        self, project: int, key: K | None = None, fits: Callable[[R], bool] = lambda _: True
    ) -> AsyncIterator[R]:
        """The key's kernel if it `fits`, or else a new one. Without a key, it is not kept afterwards.

        Waits while all are at work.
        """
        async with self._turn(project):
            self._busy += 1
            try:
                kernel = await self._find(key, fits)
                try:
                    yield kernel
                except BaseException:
                    await kernel.close()
                    raise
                if key is not None and key not in self._idle and kernel.is_alive:
                    self._keep(key, kernel)
                else:
                    await kernel.close()
            finally:
                self._busy -= 1

    async def close(self) -> None:
        if self._reaper:
            await cancel(self._reaper)
        await self._drop(list(self._idle))

    async def _find(self, key: K | None, fits: Callable[[R], bool]) -> R:
        if key is not None and key in self._idle:
            kernel, _ = self._idle.pop(key)
            if kernel.is_alive and fits(kernel):
                return kernel
            await kernel.close()
        while self._busy + len(self._idle) > self._size:
            await self._drop([next(iter(self._idle))])
        return await self._start()

    def _keep(self, key: K, kernel: R) -> None:
        self._idle[key] = kernel, time.monotonic()
        if self._reaper is None or self._reaper.done():
            # A context of its own, or it would keep alive that of the run which happened to come first.
            self._reaper = asyncio.create_task(self._reap(), context=Context())

    async def _reap(self) -> None:
        while self._idle:
            await asyncio.sleep(min(_REAP_SECONDS, self._idle_seconds))
            oldest = time.monotonic() - self._idle_seconds
            await self._drop(
                [key for key, (each, at) in self._idle.items() if at < oldest or not each.is_alive]
            )
            await self._drop(await self._obsolete(list(self._idle)))

    async def _drop(self, keys: Collection[K]) -> None:
        for key in keys:
            if found := self._idle.pop(key, None):
                await found[0].close()
