"""A model as its back end serves it: one request, repeated only if it is refused or lost."""

import asyncio
import random
from typing import Protocol

import msgspec

from locum.domain.tools import JsonFormat, SchemaFormat
from locum.models import failures
from locum.models.chat import Abilities, ChatRequest, Reply, TextSink, Window
from locum.models.dialect import Body, Dialect

_RETRY_DELAYS = (0.5, 1.0, 2.0)
_LONGEST_RETRY_WAIT = 30


class Transport(Protocol):
    async def reply(self, body: Body, project: int, on_text: TextSink, pieces: list[str]) -> Reply:
        """`body` is a Chat Completions request. `pieces` collects the text, and outlasts a failure."""


class BackendModel:
    """A `ChatModel` with no help."""

    def __init__(self, transport: Transport, name: str, window: Window, abilities: Abilities) -> None:
        self.name = name
        self.window = window
        self.abilities = abilities
        self._transport = transport
        self._dialect = Dialect()

    async def complete(self, request: ChatRequest, project: int, on_text: TextSink) -> Reply:
        body = self._body(request)
        delays = iter(_RETRY_DELAYS)
        pieces: list[str] = []
        while True:
            sent = self._dialect.spoken(body)
            try:
                return await self._transport.reply(sent, project, on_text, pieces)
            except failures.Refused as failure:
                if pieces:
                    raise
                self._dialect.learn(failure.said)
                if self._dialect.spoken(body) != sent:
                    continue
                delay = next(delays, None)
                if not isinstance(failure, failures.Transient) or delay is None:
                    raise
                if (failure.wait or 0) > _LONGEST_RETRY_WAIT:
                    raise
                await asyncio.sleep(failure.wait or delay * random.uniform(0.75, 1.25))

    def _body(self, request: ChatRequest) -> Body:
        body: Body = {
            "model": self.name,
            "messages": request.messages,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": request.temperature,
            "top_p": request.top_p,
        }
        if request.functions:
            body["tools"] = [
                {"type": "function", "function": {k: v for k, v in msgspec.structs.asdict(f).items() if v}}
                for f in request.functions
            ]
            if request.must_call:
                body["tool_choice"] = "required"
            if not request.parallel_calls:
                body["parallel_tool_calls"] = False
        if isinstance(request.response_format, JsonFormat | SchemaFormat):
            body["response_format"] = request.response_format
        if request.reasoning_effort:
            body["reasoning_effort"] = request.reasoning_effort
        if request.max_tokens:
            body["max_tokens"] = request.max_tokens
        return body
