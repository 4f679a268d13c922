"""Reads a Chat Completions stream. Every token passes through `ReplyReader.feed`, so it does little."""

from typing import Any

import msgspec
from msgspec import Struct

from locum.domain.common import Usage
from locum.domain.runs import Invocation
from locum.models import failures
from locum.models.chat import Reply

# A model that never stops is cut here, as if it had run out of tokens.
MAX_REPLY_CHARACTERS = 2_000_000
_MAX_LINE_BYTES = 16 * 2**20


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct, gc=False):
    content: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Details(Struct, gc=False):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class ReportedUsage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: ReportedUsage | None = None
    error: Any = None


class _Call(Struct):
    index: int | None
    id: str | None
    name: str = ""
    arguments: list[str] = []


_NO_DELTA = _Delta()
_decode = msgspec.json.Decoder(_Chunk).decode


class ReplyReader:
    def __init__(self, pieces: list[str]) -> None:
        self.chunks = 0
        self.pieces = pieces
        self._characters = 0
        self._partial_line = b""
        self._calls: list[_Call] = []
        self._finish: str | None = None
        self._usage: ReportedUsage | None = None

    @property
    def is_full(self) -> bool:
        return self._characters > MAX_REPLY_CHARACTERS

    def feed(self, data: bytes) -> list[str]:
        """Returns the pieces of text in these bytes."""
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        if len(self._partial_line) > _MAX_LINE_BYTES:
            raise failures.not_chat_completions()
        pieces: list[str] = []
        for line in lines:
            if line.startswith(b"data:"):
                self._read(line[5:], pieces)
            elif line.startswith((b"error:", b'{"error"')):
                raise failures.refused(200, line.removeprefix(b"error:").decode(errors="replace").strip())
        self.pieces += pieces
        self._characters += sum(map(len, pieces))
        return pieces

    def reply(self) -> Reply:
        if self._finish is None and not self.is_full:
            raise failures.broke_off() if self.chunks else failures.not_chat_completions()
        calls = [Invocation(c.name, "".join(c.arguments).strip() or "{}") for c in self._calls if c.name]
        reply = Reply("".join(self.pieces), calls, "stop", usage_of(self._usage))
        if self._finish == "length" or self.is_full:
            reply.finish = "length"
        elif self._finish == "content_filter":
            reply.finish = "content_filter"
        return reply

    def _read(self, payload: bytes, pieces: list[str]) -> None:
        try:
            chunk = _decode(payload)
        except (msgspec.DecodeError, UnicodeDecodeError):
            if payload.strip() == b"[DONE]":
                self._finish = self._finish or "stop"
            elif payload.strip():
                raise failures.not_chat_completions() from None
            return
        self.chunks += 1
        if chunk.choices:
            choice = chunk.choices[0]
            delta = choice.delta or _NO_DELTA
            if delta.content:
                pieces.append(delta.content)
            elif thought := delta.reasoning or delta.reasoning_content:
                self._characters += len(str(thought))
            for call in delta.tool_calls or ():
                self._add(call)
            if choice.finish_reason:
                self._finish = choice.finish_reason
        self._usage = chunk.usage or self._usage
        if chunk.error:
            raise failures.refused(200, chunk.error)

    def _add(self, delta: _CallDelta) -> None:
        # Some back ends give no ids, some no indexes, and some the same index to every call.
        call = next(
            (
                call
                for call in reversed(self._calls)
                if (not delta.id or call.id == delta.id) and delta.index in (None, call.index)
            ),
            None,
        )
        if call is None or (not delta.id and _begins_another(call, delta.function)):
            call = _Call(delta.index, delta.id)
            self._calls.append(call)
        if function := delta.function:
            call.name = function.name or call.name
            arguments = function.arguments or ""
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
            call.arguments.append(text)
            self._characters += len(text)


def _begins_another(call: _Call, function: _Function | None) -> bool:
    if not (function and function.name and call.arguments and call.arguments[-1].endswith("}")):
        return False
    return isinstance(function.arguments, dict) or (function.arguments or "").startswith("{")


def usage_of(usage: ReportedUsage | None) -> Usage | None:
    if usage is None or not usage.prompt_tokens:
        return None
    return Usage.of(
        usage.prompt_tokens,
        usage.completion_tokens or 0,
        (usage.prompt_tokens_details or _Details()).cached_tokens or 0,
        (usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
    )
