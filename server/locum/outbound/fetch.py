"""The one way to request a URL that a client or a model chose."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from locum.domain.errors import LocumError
from locum.outbound.rules import (
    Allowance,
    FetchRefused,
    checked_url,
    may_connect,
    parse_allowance,
    same_origin,
)

__all__ = ["FetchFailed", "FetchRefused", "Fetched", "Fetcher"]

TIMEOUT_SECONDS = 30.0
MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class FetchFailed(LocumError):
    """The URL was allowed, but gave no usable answer."""


@dataclass(frozen=True)
class Fetched:
    url: str  # after redirects, without user name and password
    content_type: str  # lower case, without parameters
    body: bytes


class _GuardedResolver(aiohttp.ThreadedResolver):
    """The connector dials only what this returns, so DNS cannot change its answer after the check."""

    def __init__(self, allowances: Sequence[Allowance]) -> None:
        super().__init__()
        self._allowances = allowances

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answers = await super().resolve(host, port, family)
        allowed = [a for a in answers if may_connect(host, ip_address(a["host"]), port, self._allowances)]
        if not allowed:
            raise FetchRefused.not_public(host, port)
        return allowed


class Fetcher:
    def __init__(self, allow_hosts: Sequence[str]) -> None:
        self._allowances = [parse_allowance(entry) for entry in allow_hosts]
        self._session: aiohttp.ClientSession | None = None

    def check(self, url: str) -> None:
        """Raise `FetchRefused` for what can be refused without DNS or the network."""
        checked_url(url, self._allowances)

    async def get(self, url: str, *, max_bytes: int, headers: Mapping[str, str] | None = None) -> Fetched:
        """`max_bytes` counts decompressed bytes. `headers` go to the URL's own origin only."""
        target = checked_url(url, self._allowances)
        # Errors name the origin alone: user info, paths and queries often hold secrets.
        failure = f"Could not fetch from {target.origin()}"
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await self._follow(target, headers, max_bytes)
        except TimeoutError:
            raise FetchFailed(f"{failure}: no complete answer in {TIMEOUT_SECONDS:g} seconds.") from None
        except (FetchFailed, aiohttp.ClientError, ValueError) as error:
            raise FetchFailed(f"{failure}: {_cause(error)}.") from error

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _follow(self, url: URL, headers: Mapping[str, str] | None, max_bytes: int) -> Fetched:
        for _ in range(MAX_REDIRECTS + 1):
            async with self._client().get(url, headers=headers, allow_redirects=False) as response:
                location = response.headers.get("Location")
                if response.status not in _REDIRECTS or not location:
                    body = await _read(response, max_bytes)
                    return Fetched(str(url.with_user(None)), response.content_type, body)
            try:
                following = checked_url(urljoin(str(url), location), self._allowances)
            except FetchRefused as refusal:
                raise FetchRefused(f"A redirect from {url.origin()} was refused. {refusal}") from None
            if not same_origin(url, following):
                headers = None
            url = following
        raise FetchFailed(f"it redirected more than {MAX_REDIRECTS} times")

    def _client(self) -> aiohttp.ClientSession:
        # Made on first use, because a session needs a running event loop.
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=_GuardedResolver(self._allowances)),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Locum"},
                trust_env=False,  # a proxy would resolve names itself, past the guard
            )
        return self._session


async def _read(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if not 200 <= response.status < 300:
        raise FetchFailed(f"it answered with status {response.status}")
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        if len(body) > max_bytes:
            raise FetchFailed(f"the content is larger than {max_bytes:,} bytes")
    return bytes(body)


def _cause(error: Exception) -> str:
    match error:
        case FetchFailed():
            return str(error)
        case aiohttp.ClientConnectorDNSError():
            return f"the name '{error.host}' was not found"
        case aiohttp.ClientSSLError():
            return f"TLS failed ({error.os_error})"
        case aiohttp.ClientConnectorError():
            return "the connection was refused or the host is unreachable"
        case ValueError():
            return "a header, a credential or a redirect is malformed"
        case _:
            return "the answer was cut short or is not valid HTTP"
