"""An OpenAI-compatible server: its connection and its concurrency limit.

Requests go through aiohttp itself. Even for raw bytes, the openai SDK adds layers to every turn and token.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from locum.domain.errors import RunFailed, SetupError
from locum.models import failures
from locum.models.chat import OwnKey, OwnKeyRefused, Reply, TextSink
from locum.models.slots import FairSlots
from locum.models.stream import ReplyReader

T = TypeVar("T")

_CONNECT_SECONDS = 10
_LISTING_SECONDS = 5
# Shorter than the five seconds after which many servers close an idle connection.
_KEEP_ALIVE_SECONDS = 4


class Answer(msgspec.Struct):
    status: int
    headers: Mapping[str, str]
    body: AsyncIterator[bytes]

    @property
    def is_error(self) -> bool:
        return self.status >= 400

    async def read(self) -> bytes:
        """The whole body, which can then be iterated again."""
        whole = b"".join([data async for data in self.body])
        self.body = _once(whole)
        return whole

    async def refusal(self) -> RunFailed:
        said = await self.read()
        try:
            body = msgspec.json.decode(said)
        except (msgspec.DecodeError, UnicodeDecodeError):
            body = said.decode(errors="replace")
        return failures.refused(self.status, body, self.headers.get("retry-after"))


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
        self._url = URL(url)
        self._chat_url = self._at("/chat/completions")
        self._api_key = api_key
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            # aiohttp would look this up for each request, in a thread.
            proxy=None if proxy_bypass(self._url.host or "") else getproxies().get(self._url.scheme),
        )

    async def close(self) -> None:
        await self._session.close()

    async def list_models(self) -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(_LISTING_SECONDS), await self._send(self._at("/models")) as response:
                if not response.ok:
                    raise await _answer(response).refusal()
                return msgspec.json.decode(await response.read(), type=_Listing).data or []
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unreachable(error) from None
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
        url = self._url.with_path(self._url.path.rstrip("/").removesuffix("/v1") + path).with_query(query)
        seconds = self.timeout if is_slow else _LISTING_SECONDS
        try:
            async with asyncio.timeout(seconds), await self._send(url, body) as response:
                return msgspec.json.decode(await response.read(), type=kind) if response.ok else None
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            return None

    async def until_ready(self) -> None:
        if self._ready:
            try:
                await self._ready()
            except SetupError as error:
                raise RunFailed(f"The starter model is not available. {error}") from None

    async def reply(self, body: dict[str, Any], project: int, on_text: TextSink, pieces: list[str]) -> Reply:
        reader = ReplyReader(pieces)
        async with self.chat(body, project) as answer:
            if answer.is_error:
                raise await answer.refusal()
            chunks, heard_at = 0, time.monotonic()
            async for data in answer.body:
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
    async def chat(self, body: dict[str, Any], project: int) -> AsyncIterator[Answer]:
        """The open response to a chat request, whatever its status. Leaving closes the request."""
        await self.until_ready()
        async with self._slots.take(project):
            key, response = self._own_key(project), None
            try:
                async with await self._send(self._chat_url, body, key) as response:
                    if key and response.status in (401, 403):
                        raise OwnKeyRefused(response.status)
                    yield _answer(response)
            except aiohttp.SocketTimeoutError:
                raise failures.silent(self.timeout) from None
            except aiohttp.ClientError as error:
                raise (_unreachable(error) if response is None else failures.broke_off()) from None

    def _at(self, path: str) -> URL:
        return self._url.with_path(self._url.path.rstrip("/") + path, keep_query=True)

    def _send(
        self, url: URL, body: object = None, key: str | None = None
    ) -> Awaitable[aiohttp.ClientResponse]:
        # Some servers want the header even when they take any key. A password in the URL stands in for it.
        headers = {} if url.user else {"Authorization": f"Bearer {key or self._api_key or 'none'}"}
        if body is None:
            return self._session.get(url, headers=headers)
        data = aiohttp.BytesPayload(msgspec.json.encode(body), content_type="application/json")
        return self._session.post(url, headers=headers, data=data)


class _Listing(msgspec.Struct):
    data: list[dict[str, Any]] | None


def _answer(response: aiohttp.ClientResponse) -> Answer:
    return Answer(response.status, response.headers, response.content.iter_any())


def _unreachable(error: Exception) -> RunFailed:
    """aiohttp's own words can hold the whole address, with its password."""
    cause = error.strerror if isinstance(error, OSError) else type(error).__name__
    return failures.unreachable(cause or "no answer")


async def _once(data: bytes) -> AsyncIterator[bytes]:
    yield data
