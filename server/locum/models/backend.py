"""An OpenAI-compatible server: its connection, its concurrency limit and its retries."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import httpx2
import msgspec
import openai

from locum.domain.errors import RunFailed, SetupError
from locum.domain.tools import JsonFormat, SchemaFormat
from locum.models import failures
from locum.models.chat import ChatRequest, Reply, TextSink, Window
from locum.models.slots import FairSlots
from locum.models.stream import ReplyReader

_CONNECT_SECONDS = 10
_LISTING_SECONDS = 5
_RETRY_DELAYS = (0.5, 1.0, 2.0)
_LONGEST_RETRY_WAIT = 30


class Backend:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        *,
        concurrency: int,
        timeout: float,
        ready: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.timeout = timeout
        self._ready = ready
        self._slots = FairSlots(concurrency)
        self._client = openai.AsyncOpenAI(
            base_url=url,
            # Left unset, the SDK would send the OpenAI credentials in our environment to this server.
            api_key=api_key or "none",
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            max_retries=0,
            timeout=httpx2.Timeout(timeout, connect=_CONNECT_SECONDS, pool=None),
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=concurrency + 1, keepalive_expiry=4)
            ),
        )

    async def close(self) -> None:
        await self._client.close()

    async def list_models(self) -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(_LISTING_SECONDS):
                response = await self._client.get("/models", cast_to=httpx2.Response)
            return msgspec.json.decode(response.content, type=_Listing).data or []
        except openai.APIStatusError as error:
            raise failures.refused(error.status_code, error.body) from None
        except (openai.APIError, aiohttp.ClientError, TimeoutError) as error:
            raise failures.unreachable(str(error.__cause__ or error) or "no answer") from None
        except msgspec.DecodeError:
            raise failures.not_chat_completions() from None

    @asynccontextmanager
    async def chat(self, body: dict[str, Any], project: int) -> AsyncIterator[httpx2.Response]:
        """The open response to a chat request, whatever its status. Leaving closes the request."""
        if self._ready:
            try:
                await self._ready()
            except SetupError as error:
                raise RunFailed(f"The starter model is not available. {error}") from None
        async with self._slots.take(project):
            try:
                response = await self._post(msgspec.json.encode(body))
                try:
                    yield response
                finally:
                    await response.aclose()
            except (openai.APIConnectionError, httpx2.TransportError, aiohttp.ClientError) as error:
                raise self._explain(error) from None

    async def _post(self, body: bytes) -> httpx2.Response:
        try:
            # As raw bytes both ways: the SDK's typed objects cost more than the rest of a turn.
            return await self._client.post(
                "/chat/completions", cast_to=httpx2.Response, content=body, stream=True
            )
        except openai.APIStatusError as error:
            return error.response

    def _explain(self, error: BaseException) -> RunFailed:
        cause = error.__cause__ if isinstance(error, openai.APIError) and error.__cause__ else error
        if isinstance(cause, httpx2.ReadTimeout):
            return failures.silent(self.timeout)
        if isinstance(error, openai.APIError):
            return failures.unreachable(str(cause) or "no answer")
        return failures.broke_off()


class _Listing(msgspec.Struct):
    data: list[dict[str, Any]] | None


class BackendModel:
    """A `ChatModel` served by a `Backend`."""

    def __init__(self, backend: Backend, name: str, window: Window) -> None:
        self.backend = backend
        self.name = name
        self.window = window

    async def complete(self, request: ChatRequest, project: int, on_text: TextSink) -> Reply:
        body = self._body(request)
        delays = iter(_RETRY_DELAYS)
        while True:
            reader = ReplyReader()
            try:
                return await self._read(body, project, reader, on_text)
            except failures.Transient as failure:
                delay = next(delays, None)
                if delay is None or reader.pieces or (failure.wait or 0) > _LONGEST_RETRY_WAIT:
                    raise
                await asyncio.sleep(failure.wait or delay * random.uniform(0.75, 1.25))

    async def _read(
        self, body: dict[str, Any], project: int, reader: ReplyReader, on_text: TextSink
    ) -> Reply:
        async with self.backend.chat(body, project) as response:
            if response.is_error:
                raise failures.refused(
                    response.status_code, _json_or_text(response), response.headers.get("retry-after")
                )
            chunks, heard_at = 0, time.monotonic()
            async for data in response.aiter_bytes():
                if pieces := reader.feed(data):
                    await on_text(pieces)
                if reader.is_full:
                    return reader.reply()
                # The socket's own timeout misses a server that sends nothing but keep-alives.
                if reader.chunks > chunks:
                    chunks, heard_at = reader.chunks, time.monotonic()
                elif time.monotonic() - heard_at > self.backend.timeout:
                    raise failures.silent(self.backend.timeout)
        if pieces := reader.feed(b"\n"):
            await on_text(pieces)
        return reader.reply()

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        body: dict[str, Any] = {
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


def _json_or_text(response: httpx2.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return response.text
