"""An OpenAI-compatible server: its connection and its concurrency limit."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import aiohttp
import httpx2
import msgspec
import openai

from locum.domain.errors import RunFailed, SetupError
from locum.models import failures
from locum.models.chat import OwnKey, OwnKeyRefused, Reply, TextSink
from locum.models.slots import FairSlots
from locum.models.stream import ReplyReader

T = TypeVar("T")

_CONNECT_SECONDS = 10
_LISTING_SECONDS = 5


class Backend:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        own_key: OwnKey,
        *,
        concurrency: int,
        timeout: float,
        ready: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.timeout = timeout
        self._own_key = own_key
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

    async def beside(
        self,
        path: str,
        kind: type[T],
        *,
        body: object = None,
        query: dict[str, str] | None = None,
        is_slow: bool = False,
    ) -> T | None:
        """Asks the server's own API, next to /v1. None if there is no such answer."""
        url = str(self._client.base_url).rstrip("/").removesuffix("/v1") + path
        try:
            async with asyncio.timeout(self.timeout if is_slow else _LISTING_SECONDS):
                if body is None:
                    response = await self._client.get(
                        url, cast_to=httpx2.Response, options={"params": query or {}}
                    )
                else:
                    response = await self._client.post(url, cast_to=httpx2.Response, body=body)
            return msgspec.json.decode(response.content, type=kind)
        except (openai.APIError, aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            return None

    async def until_ready(self) -> None:
        if self._ready:
            try:
                await self._ready()
            except SetupError as error:
                raise RunFailed(f"The starter model is not available. {error}") from None

    async def reply(self, body: dict[str, Any], project: int, on_text: TextSink, pieces: list[str]) -> Reply:
        reader = ReplyReader(pieces)
        async with self.chat(body, project) as response:
            if response.is_error:
                raise failures.refused(
                    response.status_code, _json_or_text(response), response.headers.get("retry-after")
                )
            chunks, heard_at = 0, time.monotonic()
            async for data in response.aiter_bytes():
                if new := reader.feed(data):
                    await on_text(new)
                if reader.is_full:
                    return reader.reply()
                # The socket's own timeout misses a server that sends nothing but keep-alives.
                if reader.chunks > chunks:
                    chunks, heard_at = reader.chunks, time.monotonic()
                elif time.monotonic() - heard_at > self.timeout:
                    raise failures.silent(self.timeout)
        if new := reader.feed(b"\n"):
            await on_text(new)
        return reader.reply()

    @asynccontextmanager
    async def chat(self, body: dict[str, Any], project: int) -> AsyncIterator[httpx2.Response]:
        """The open response to a chat request, whatever its status. Leaving closes the request."""
        await self.until_ready()
        async with self._slots.take(project):
            try:
                key = self._own_key(project)
                response = await self._post(msgspec.json.encode(body), key)
                try:
                    if key and response.status_code in (401, 403):
                        raise OwnKeyRefused(response.status_code)
                    yield response
                finally:
                    await response.aclose()
            except (openai.APIConnectionError, httpx2.TransportError, aiohttp.ClientError) as error:
                raise self._explain(error) from None

    async def _post(self, body: bytes, key: str | None) -> httpx2.Response:
        options: openai.RequestOptions = {"headers": {"Authorization": f"Bearer {key}"}} if key else {}
        try:
            # As raw bytes both ways: the SDK's typed objects cost more than the rest of a turn.
            return await self._client.post(
                "/chat/completions", cast_to=httpx2.Response, content=body, options=options, stream=True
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


def _json_or_text(response: httpx2.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return response.text
