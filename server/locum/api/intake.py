"""Bounds the requests that a process holds at once, and the bytes of their bodies."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from litestar.types import ASGIApp, HTTPDisconnectEvent, Message, Receive, ReceiveMessage, Scope, Send

from locum.api.call import MAX_BODY_BYTES
from locum.api.errors import error_body
from locum.models.slots import Shares

# Requests whose response has not begun. Relayed ones wait for a model, so they get a count of their own.
MAX_REQUESTS = 4096
MAX_RELAYED = 1024
BODY_BUDGET_BYTES = 4 * MAX_BODY_BYTES

_RELAYED_PATH = "/chat/completions"
_SMALL_BODY_BYTES = 32 * 2**10
_UPLOAD_PATH = re.compile(r"/v1/(files|uploads/[^/]+/parts)/?")
# An upload is written away as it arrives.
_UPLOAD_BYTES = 2**20
_MAX_WAITING = 256
_WAIT_SECONDS = 10
_STALL_SECONDS = 60


class Intake:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests = Shares(MAX_REQUESTS)
        self._relayed = Shares(MAX_RELAYED)
        self._bytes = Shares(BODY_BUDGET_BYTES)
        self._waiting = Shares(_MAX_WAITING)
        self._bytes_freed = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        project, size = scope["auth"].project, _announced_size(scope)
        if size <= _SMALL_BODY_BYTES:
            return await self._count(project, scope, receive, send)
        body = _Body(receive)
        # Some clients announce no size, however little they send.
        if await body.is_small():
            return await self._count(project, scope, body.receive, send)
        size = min(size, _UPLOAD_BYTES if _UPLOAD_PATH.fullmatch(scope["path"]) else MAX_BODY_BYTES)
        if not await self._wait_for_room(project, size):
            return await _overloaded(body.receive, send, "too many large requests are")
        self._bytes.take(project, size)

        def keep_only(needed: int) -> None:
            nonlocal size
            self._bytes.give_back(project, max(size - needed, 0))
            size = min(size, needed)
            self._bytes_freed.set()
            self._bytes_freed.clear()

        body.on_end = keep_only
        try:
            return await self._count(project, scope, body.receive, send)
        finally:
            keep_only(0)

    async def _count(self, project: int, scope: Scope, receive: Receive, send: Send) -> None:
        places = self._relayed if scope["path"].endswith(_RELAYED_PATH) else self._requests
        if not places.has_room(project):
            return await _overloaded(receive, send, "too many requests are")
        places.take(project)
        held = 1

        async def send_and_leave(message: Message) -> None:
            nonlocal held
            if held:
                places.give_back(project)
                held = 0
            await send(message)

        try:
            return await self._app(scope, receive, send_and_leave)
        finally:
            places.give_back(project, held)

    async def _wait_for_room(self, project: int, size: int) -> bool:
        """Meanwhile the body stays in the client's socket."""
        if not self._bytes.has_room(project, size) and self._waiting.has_room(project):
            self._waiting.take(project)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_WAIT_SECONDS):
                        while not self._bytes.has_room(project, size):
                            await self._bytes_freed.wait()
            finally:
                self._waiting.give_back(project)
        return self._bytes.has_room(project, size)


def _announced_size(scope: Scope) -> int:
    for name, value in scope["headers"]:
        if name == b"content-length":
            return int(value)
        if name == b"transfer-encoding":
            return MAX_BODY_BYTES
    return 0


class _Body:
    """A body that may be large. One that stops arriving counts as a disconnection, to free its room."""

    def __init__(self, receive: Receive) -> None:
        self.on_end: Callable[[int], None] = lambda size: None
        self._receive = receive
        self._read_ahead: deque[ReceiveMessage] = deque()
        self._size = 0
        self._is_arriving = True

    async def is_small(self) -> bool:
        while self._is_arriving and self._size <= _SMALL_BODY_BYTES:
            self._read_ahead.append(await self._next())
        return self._size <= _SMALL_BODY_BYTES

    async def receive(self) -> ReceiveMessage:
        message = self._read_ahead.popleft() if self._read_ahead else await self._next()
        if not self._is_arriving:
            self.on_end(self._size)
        return message

    async def _next(self) -> ReceiveMessage:
        try:
            async with asyncio.timeout(_STALL_SECONDS if self._is_arriving else None):
                message = await self._receive()
        except TimeoutError:
            message = HTTPDisconnectEvent(type="http.disconnect")
        self._is_arriving = bool(message.get("more_body"))
        if message["type"] == "http.request":
            self._size += len(message["body"])
        return message


async def discard_body(receive: Receive) -> None:
    """Most clients read no answer until they have sent everything."""
    while (await receive()).get("more_body"):
        pass


async def _overloaded(receive: Receive, send: Send, what: str) -> None:
    await discard_body(receive)
    message = f"Rate limit reached: {what} in progress on this server. Please try again in 1 second."
    await refuse(send, 429, message, "rate_limit_exceeded", (b"retry-after", b"1"))


async def refuse(
    send: Send, status: int, message: str, code: str | None, *headers: tuple[bytes, bytes]
) -> None:
    body = error_body(message, status, code=code)
    content = (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*content, *headers]})
    await send({"type": "http.response.body", "body": body, "more_body": False})
