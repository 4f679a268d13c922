"""Bounds the requests that a process holds at once, and the bytes of their bodies."""

import asyncio
from contextlib import suppress

from litestar.types import ASGIApp, Message, Receive, ReceiveMessage, Scope, Send

from locum.api.call import MAX_BODY_BYTES
from locum.api.errors import error_body
from locum.models.slots import Shares

# Requests whose response has not begun. Relayed ones wait for a model, so they get a count of their own.
MAX_REQUESTS = 4096
MAX_RELAYED = 1024
BODY_BUDGET_BYTES = 4 * MAX_BODY_BYTES

_RELAYED_PATHS = ("/chat/completions", "/embeddings")
_SMALL_BODY_BYTES = 32 * 2**10
_UPLOAD_PATH = "/v1/files"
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
        project, size = scope["auth"].project, _weight(scope)
        if not size:
            return await self._count(project, scope, receive, send)
        receive = _impatient(receive)
        if not await self._wait_for_room(project, size):
            return await _overloaded(receive, send, "too many large requests are")
        self._bytes.take(project, size)
        try:
            return await self._count(project, scope, receive, send)
        finally:
            self._bytes.give_back(project, size)
            self._bytes_freed.set()
            self._bytes_freed.clear()

    async def _count(self, project: int, scope: Scope, receive: Receive, send: Send) -> None:
        places = self._relayed if scope["path"].endswith(_RELAYED_PATHS) else self._requests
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


def _weight(scope: Scope) -> int:
    """The bytes of the body that may be in memory at once; 0 if they are too few to count."""
    size = 0
    for name, value in scope["headers"]:
        if name == b"content-length":
            size = int(value)
        elif name == b"transfer-encoding":
            size = MAX_BODY_BYTES
    if size <= _SMALL_BODY_BYTES:
        return 0
    return min(size, _UPLOAD_BYTES if scope["path"] == _UPLOAD_PATH else MAX_BODY_BYTES)


def _impatient(receive: Receive) -> Receive:
    """A body that stops arriving must not keep its room."""
    is_arriving = True

    async def next_message() -> ReceiveMessage:
        nonlocal is_arriving
        try:
            async with asyncio.timeout(_STALL_SECONDS if is_arriving else None):
                message = await receive()
        except TimeoutError:
            return {"type": "http.disconnect"}
        is_arriving = bool(message.get("more_body"))
        return message

    return next_message


async def _overloaded(receive: Receive, send: Send, what: str) -> None:
    # Most clients read no answer until they have sent everything.
    while (await receive()).get("more_body"):
        pass
    message = f"Rate limit reached: {what} in progress on this server. Please try again in 1 second."
    await refuse(send, 429, message, "rate_limit_exceeded", (b"retry-after", b"1"))


async def refuse(send: Send, status: int, message: str, code: str, *headers: tuple[bytes, bytes]) -> None:
    body = error_body(message, status, code=code)
    content = (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*content, *headers]})
    await send({"type": "http.response.body", "body": body, "more_body": False})
