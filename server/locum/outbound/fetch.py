"""The one way to request a URL that a client or a model chose."""

import asyncio
import codecs
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from locum.domain.errors import LocumError
from locum.outbound.credentials import NO_CREDENTIALS, Credentials
from locum.outbound.rules import (
    Allowance,
    FetchRefused,
    checked_url,
    is_within,
    may_connect,
    parse_allowance,
    same_origin,
)

__all__ = ["FetchFailed", "FetchRefused", "Fetched", "Fetcher", "Outgoing", "pieces"]

TIMEOUT_SECONDS = 30.0
MAX_REDIRECTS = 5
READING_METHODS = ("GET", "HEAD", "OPTIONS")
_REDIRECTS = (301, 302, 303, 307, 308)
# Python knows these, but no browser does. They are slow, or yield half characters.
_NOT_CHARSETS = ("punycode", "idna", "utf-7", "unicode-escape", "raw-unicode-escape")


class FetchFailed(LocumError):
    """The URL was allowed, but gave no usable answer."""


@dataclass(frozen=True)
class Outgoing:
    url: str | URL  # a `URL` is sent as it is spelled
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)  # for the URL's own origin only
    body: bytes | None = None
    credentials: Credentials = NO_CREDENTIALS
    domains: Sequence[str] = ()  # if there are any, no other host is asked
    has_strayed: bool = False  # whether a redirect has led to another origin


@dataclass(frozen=True)
class Fetched:
    url: str  # after redirects, without user name and password
    content_type: str  # lower case, without parameters
    body: bytes
    status: int = 200
    charset: str | None = None

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        with suppress(LookupError, ValueError):
            if self.charset and codecs.lookup(self.charset).name not in _NOT_CHARSETS:
                return self.body.decode(self.charset, "replace").removeprefix("\ufeff")
        return self.body.decode("utf-8-sig", "replace")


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

    def check(self, url: str | URL) -> URL:
        """Raise `FetchRefused` for what can be refused without DNS or the network."""
        return checked_url(url, self._allowances)

    async def get(self, request: str | Outgoing, *, max_bytes: int) -> Fetched:
        """Any status but success is a failure."""
        request = Outgoing(request) if isinstance(request, str) else request
        fetched = await self.send(request, max_bytes=max_bytes, seconds=TIMEOUT_SECONDS)
        if not fetched.is_success:
            raise _failure(URL(fetched.url), f"it answered with status {fetched.status}")
        return fetched

    async def send(self, request: Outgoing, *, max_bytes: int, seconds: float | None = None) -> Fetched:
        """Follows redirects, and returns any status. `max_bytes` counts decompressed bytes."""
        first = self.check(request.url)
        try:
            async with asyncio.timeout(seconds):
                return await self._follow(replace(request, url=first), max_bytes)
        except TimeoutError:
            raise _failure(first, f"no complete answer in {seconds:g} seconds") from None

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[aiohttp.ClientResponse]:
        """One exchange, with no limit on its time. Read the answer with `pieces`."""
        url, headers, credentials = self.check(request.url), request.headers, request.credentials
        if not is_within(url, request.domains):
            raise FetchRefused(
                f"'{url.host}' is not among the allowed domains: {', '.join(request.domains)}."
            )
        if credentials.are_for(url) and not request.has_strayed:
            taken = {name.lower() for name in credentials.headers}
            headers = {n: v for n, v in headers.items() if n.lower() not in taken} | dict(credentials.headers)
            url = url.extend_query({n: v for n, v in credentials.query.items() if url.query.get(n) != v})
        elif credentials.redact(str(url)) != str(url):
            raise FetchRefused(f"The URL would take a credential for {credentials.origin} to another origin.")
        try:
            response = await self._client().request(
                request.method, url, headers=headers, data=request.body, allow_redirects=False
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise _failure(url, _cause(error)) from None
        async with response:
            yield response

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _follow(self, request: Outgoing, max_bytes: int) -> Fetched:
        for _ in range(MAX_REDIRECTS + 1):
            url = URL(request.url)
            async with self.open(request) as response:
                status, location = response.status, response.headers.get("Location")
                if status not in _REDIRECTS or not location:
                    body = b"".join([piece async for piece in pieces(response, max_bytes)])
                    return Fetched(
                        str(url.with_user(None)), response.content_type, body, status, response.charset
                    )
            try:
                request = _redirected(request, status, self.check(urljoin(str(url), location)))
            except FetchRefused as refusal:
                raise FetchRefused(f"A redirect from {url.origin()} was refused. {refusal}") from None
            except ValueError as error:
                raise _failure(url, _cause(error)) from None
        raise _failure(url, f"it redirected more than {MAX_REDIRECTS} times")

    def _client(self) -> aiohttp.ClientSession:
        # Made on first use, because a session needs a running event loop.
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # With a limit, calls that wait on one slow service would hold up all others.
                connector=aiohttp.TCPConnector(resolver=_GuardedResolver(self._allowances), limit=0),
                timeout=aiohttp.ClientTimeout(),  # callers set their own
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Locum"},
                middlewares=[_never_twice],
                trust_env=False,  # a proxy would resolve names itself, past the guard
            )
        return self._session


async def _never_twice(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After these errors aiohttp would repeat a PUT or a DELETE, which the service may have acted on."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method in READING_METHODS:
            raise
        raise _failure(request.url, _cause(error)) from None


async def pieces(response: aiohttp.ClientResponse, max_bytes: int) -> AsyncIterator[bytes]:
    size = 0
    try:
        async for piece in response.content.iter_any():
            size += len(piece)
            if size > max_bytes:
                raise _failure(response.url, f"the content is larger than {max_bytes:,} bytes")
            yield piece
    except aiohttp.ClientError as error:
        raise _failure(response.url, _cause(error)) from None


def _redirected(request: Outgoing, status: int, following: URL) -> Outgoing:
    if (status == 303 and request.method != "HEAD") or (status < 303 and request.method == "POST"):
        request = replace(request, method="GET", body=None)
    if not same_origin(URL(request.url), following):
        kept = {name: value for name, value in request.headers.items() if name.lower() == "content-type"}
        # Another origin must not be able to aim the credentials by redirecting back.
        request = replace(request, headers=kept, has_strayed=True)
    return replace(request, url=following)


def _failure(url: URL, cause: str) -> FetchFailed:
    # It names the origin alone: user info, paths and queries often hold secrets.
    return FetchFailed(f"Could not fetch from {url.origin()}: {cause}.")


def _cause(error: Exception) -> str:
    match error:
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
