"""Lets a library that is built on httpx send its requests through the guard."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import httpx2
from yarl import URL

from locum.outbound.credentials import Credentials
from locum.outbound.fetch import Fetcher, FetchFailed, FetchRefused, Outgoing, pieces

# The fetcher frames and decompresses by itself.
_OF_THE_WIRE = {"host", "connection", "content-length", "accept-encoding", "content-encoding", "user-agent"}


class GuardedTransport(httpx2.AsyncBaseTransport):
    """The library never sees the credentials. Its errors have ours as their cause."""

    def __init__(self, fetcher: Fetcher, credentials: Credentials, max_bytes: int) -> None:
        self._fetcher = fetcher
        self._credentials = credentials
        self._max_bytes = max_bytes

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, body = URL(str(request.url), encoded=True), await request.aread() or None
        headers = {name: value for name, value in request.headers.items() if name not in _OF_THE_WIRE}
        exchange = AsyncExitStack()
        try:
            response = await exchange.enter_async_context(
                self._fetcher.open(Outgoing(url, request.method, headers, body, self._credentials))
            )
        except (FetchFailed, FetchRefused) as error:
            raise httpx2.ConnectError(str(error)) from error
        return httpx2.Response(
            response.status,
            headers=[pair for pair in response.raw_headers if pair[0].decode().lower() not in _OF_THE_WIRE],
            stream=_Body(pieces(response, self._max_bytes), exchange),
        )


class _Body(httpx2.AsyncByteStream):
    def __init__(self, content: AsyncIterator[bytes], exchange: AsyncExitStack) -> None:
        self._content = content
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for piece in self._content:
                yield piece
        except FetchFailed as error:
            raise httpx2.ReadError(str(error)) from error

    async def aclose(self) -> None:
        await self._exchange.aclose()
