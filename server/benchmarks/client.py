"""A lean HTTP client. The openai SDK would cost more CPU than the server that it measures."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import msgspec

from benchmarks.processes import BenchmarkError

KEY = "sk-benchmark"

Json = dict[str, Any]


class Client:
    def __init__(self, url: str) -> None:
        self.url = url
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {KEY}"},
            # A server may close a connection that has idled for five seconds just as it is used again.
            connector=aiohttp.TCPConnector(keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(sock_read=300),
        )

    async def aclose(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def request(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._session.request(method, self.url + path, **options) as response:
            if not response.ok:
                raise BenchmarkError(f"{method} {path}: {response.status} {await response.text()}")
            yield response

    async def get(self, path: str) -> Any:
        async with self.request("GET", path) as response:
            return msgspec.json.decode(await response.read())

    async def post(self, path: str, **body: Any) -> Any:
        async with self.request("POST", path, json=body) as response:
            return msgspec.json.decode(await response.read())

    async def delete(self, path: str) -> None:
        async with self.request("DELETE", path) as response:
            await response.read()

    async def stream(self, path: str, **body: Any) -> AsyncIterator[Any]:
        """The data of each server-sent event."""
        async with self.request("POST", path, json={**body, "stream": True}) as response:
            unfinished = b""
            async for received in response.content.iter_any():
                *lines, unfinished = (unfinished + received).split(b"\n")
                for line in lines:
                    if line.startswith((b"data: {", b"data: [{")):
                        yield msgspec.json.decode(line[5:])
