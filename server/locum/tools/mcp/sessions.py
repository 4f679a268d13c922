"""Connections to MCP servers, kept for a while after their last use."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from locum.tools.server_tool import ToolFailed

Connect = Callable[[], AbstractAsyncContextManager[Client]]

IDLE_SECONDS = 120.0
_CLOSING_SECONDS = 10


class _Session:
    """The SDK must be entered and left by one task, and a session outlasts the calls' tasks."""

    def __init__(self, connect: Connect) -> None:
        self.users = 0
        self.expiry: asyncio.TimerHandle | None = None
        self._client: Client | None = None
        self._failure: Exception = ToolFailed("The connection to the MCP server was closed.")
        self._settled, self._leaving = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._hold(connect))
        self.task.add_done_callback(lambda _: self._settled.set())

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._failure
        return self._client

    def close(self) -> None:
        if self.expiry:
            self.expiry.cancel()
        self._leaving.set()
        asyncio.get_running_loop().call_later(_CLOSING_SECONDS if self.is_connected else 0, self.task.cancel)

    async def _hold(self, connect: Connect) -> None:
        try:
            async with connect() as self._client:
                self._settled.set()
                await self._leaving.wait()
        except Exception as error:
            self._failure = error


class Sessions:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open: dict[Hashable, _Session] = {}  # the one used longest ago comes first
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def client(self, key: Hashable, connect: Connect) -> AsyncIterator[Client]:
        session = self._session(key, connect)
        session.users += 1
        if session.expiry:
            session.expiry.cancel()
        try:
            yield await session.client()
        except (ConnectionClosedError, SessionNotFoundError):
            self._forget(key, session)
            raise
        finally:
            session.users -= 1
            if not session.users:
                delay = IDLE_SECONDS if session.is_connected and self._open.get(key) is session else 0
                session.expiry = asyncio.get_running_loop().call_later(delay, self._end, key, session)

    async def close(self) -> None:
        for key, session in list(self._open.items()):
            self._end(key, session)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _session(self, key: Hashable, connect: Connect) -> _Session:
        session = self._open.pop(key, None)
        if session is None or session.task.done():
            self._make_room()
            session = _Session(connect)
            self._tasks.add(session.task)
            session.task.add_done_callback(self._tasks.discard)
        self._open[key] = session
        return session

    def _make_room(self) -> None:
        if len(self._open) >= self._limit:
            idle = next(((key, each) for key, each in self._open.items() if not each.users), None)
            if idle is None:
                raise ToolFailed(f"All {self._limit} MCP sessions are busy. Try again shortly.")
            self._end(*idle)

    def _forget(self, key: Hashable, session: _Session) -> None:
        if self._open.get(key) is session:
            del self._open[key]

    def _end(self, key: Hashable, session: _Session) -> None:
        self._forget(key, session)
        session.close()
