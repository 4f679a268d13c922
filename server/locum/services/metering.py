"""Counts the usage of chat completions that are passed through to a back end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from locum.domain.common import Usage
from locum.domain.errors import Unavailable
from locum.models.backend import Answer, Backend
from locum.models.stream import ReportedUsage, usage_of
from locum.models.tokens import estimated_usage
from locum.store import usage
from locum.store.database import Database, patiently
from locum.telemetry.watches import CallWatch

log = logging.getLogger("locum")

_RECORD_SECONDS = 1
_TEXT_FIELDS = frozenset({"content", "text", "arguments", "reasoning", "reasoning_content"})

_recording: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class _Model:
    name: str


class _Part(msgspec.Struct):
    """A whole answer, or one chunk of a stream."""

    choices: list[Any] | None = None
    usage: ReportedUsage | None = None


@asynccontextmanager
async def metered_chat(
    db: Database, backend: Backend, body: dict[str, Any], project: int
) -> AsyncIterator[Answer]:
    """`Backend.chat`, with the answer recorded before its end is passed on, or once it is broken off."""
    asking = _asking_for_usage(body)
    with CallWatch(_Model(body["model"])) as call:
        for sent in filter(None, (asking, body)):
            async with backend.chat(sent, project) as response:
                if response.is_error:
                    if sent is asking and b"stream_options" in await response.read():
                        continue
                    call.has_failed = True
                    yield response
                    return
                meter = _Meter(db, project, body, call, hides_usage=sent is asking)
                try:
                    yield Answer(response.status, response.headers, meter.relay(response))
                finally:
                    await meter.record()
                return


def _asking_for_usage(body: dict[str, Any]) -> dict[str, Any] | None:
    """A stream tells its usage only on request. None if the body needs no change."""
    options = body.get("stream_options") or {}
    if body.get("stream") is not True or not isinstance(options, dict) or options.get("include_usage"):
        return None
    return {**body, "stream_options": {**options, "include_usage": True}}


class _Meter:
    def __init__(
        self, db: Database, project: int, body: dict[str, Any], call: CallWatch, *, hides_usage: bool
    ) -> None:
        self._db = db
        self._project = project
        self._body = body
        self._call = call
        self._hides_usage = hides_usage
        self._reported: Usage | None = None
        self._characters = 0

    async def relay(self, response: Answer) -> AsyncIterator[bytes]:
        unread = bytearray()
        if "text/event-stream" not in response.headers.get("content-type", ""):
            unread += await response.read()
            self._read(unread)
        else:
            async for data in response.body:
                finished, newline, rest = data.rpartition(b"\n")
                if newline:
                    lines = bytes(unread + finished + newline).splitlines(keepends=True)
                    unread.clear()
                    yield b"".join([line for line in lines if await self._passes(line)])
                unread += rest
        await self.record()
        yield bytes(unread)

    async def _passes(self, line: bytes) -> bool:
        if not line.startswith(b"data:"):
            return True
        if line[5:].strip() == b"[DONE]":
            await self.record()
        part = self._read(line[5:])
        # A client that did not ask for this chunk may take `choices[0]` from every one.
        return not (self._hides_usage and part.usage and not part.choices)

    def _read(self, payload: bytes | bytearray) -> _Part:
        part = _Part()
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            part = msgspec.json.decode(payload, type=_Part)
        self._reported = usage_of(part.usage) or self._reported
        self._characters += _text_length(part.choices)
        return part

    async def record(self) -> None:
        """Only the first call counts. The write outlives a client that leaves, and an outage."""
        if self._call.usage:
            return
        self._call.usage = self._reported or estimated_usage(
            _text_length(self._body["messages"]), self._characters
        )
        spent = self._call.usage
        task = asyncio.create_task(patiently(lambda: self._write(spent)))
        _recording.add(task)
        task.add_done_callback(_recording.discard)
        await asyncio.wait([task], timeout=_RECORD_SECONDS)

    async def _write(self, spent: Usage) -> None:
        try:
            await usage.record_chat_completion(self._db, self._project, self._body["model"], spent)
        except Unavailable as outage:
            if not outage.outcome_unknown:
                raise
            # A second try could count it twice.
            log.warning("The usage of a chat completion may be lost: the database went away.")


def _text_length(value: Any, field: str = "") -> int:
    """In characters, of messages or choices."""
    if isinstance(value, dict):
        return sum(_text_length(item, name) for name, item in value.items())
    if isinstance(value, list):
        return sum(map(_text_length, value))
    return len(value) if field in _TEXT_FIELDS and isinstance(value, str) else 0
