import asyncio
import gzip
import socket
import tracemalloc
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from locum.outbound import fetch
from locum.outbound.fetch import Fetched, Fetcher, FetchFailed, FetchRefused, Outgoing

BOMB = gzip.compress(bytes(50_000_000))


class Site:
    def __init__(self):
        self.seen = []
        self.server = RawTestServer(self.answer, host="127.0.0.1")

    @property
    def host(self):
        return f"127.0.0.1:{self.server.port}"

    async def answer(self, request):
        self.seen.append(request.headers)
        match request.path:
            case "/redirect":
                location = request.query.get("to", "/redirect")
                return web.Response(status=302, headers={"Location": location, "Set-Cookie": "a=b"})
            case "/bomb":
                return web.Response(body=BOMB, headers={"Content-Encoding": "gzip"})
            case "/missing":
                return web.Response(status=404)
            case "/stall":
                await asyncio.Event().wait()
            case "/drop":
                request.transport.close()
        return web.Response(text="hello")


@pytest.fixture
async def sites():
    async with AsyncExitStack() as stack:
        pair = Site(), Site()
        for site in pair:
            await stack.enter_async_context(site.server)
        yield pair


@pytest.fixture
def site(sites):
    return sites[0]


@asynccontextmanager
async def fetching(allow=("127.0.0.1",)):
    fetcher = Fetcher(allow)
    try:
        yield fetcher
    finally:
        await fetcher.close()


async def get(url, allow=("127.0.0.1",), max_bytes=5, headers=None):
    async with fetching(allow) as fetcher:
        return await fetcher.get(Outgoing(url, headers=headers or {}), max_bytes=max_bytes)


@pytest.fixture
async def lookups(monkeypatch):
    """Every name resolves to loopback."""
    names = []

    async def getaddrinfo(host, port, **_):
        names.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", getaddrinfo)
    return names


async def test_fetches_an_allowed_host_and_ignores_proxies(sites, monkeypatch):
    site, proxy = sites
    monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
    monkeypatch.setenv("no_proxy", "")
    fetched = await get(f"http://me:secret@{site.host}/redirect?to=/page")
    assert fetched == Fetched(f"http://{site.host}/page", "text/plain", b"hello", 200, "utf-8")
    assert proxy.seen == []


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "localhost", "wiki.test"])
async def test_refuses_loopback_before_any_request(site, host, lookups):
    with pytest.raises(FetchRefused, match="LOCUM_ALLOW_HOSTS"):
        await get(f"http://{host}:{site.server.port}/", allow=[])
    assert site.seen == []


@pytest.mark.parametrize("entry", ["wiki.test", "127.0.0.0/8"])
async def test_connects_to_the_one_answer_that_it_checked(site, lookups, entry):
    assert (await get(f"http://wiki.test:{site.server.port}/", allow=[entry])).body == b"hello"
    assert lookups == ["wiki.test"]


@pytest.mark.parametrize("host", ["127.0.0.1", "wiki.test"])
async def test_checks_each_redirect(sites, host, lookups):
    site, other = sites
    with pytest.raises(FetchRefused, match="LOCUM_ALLOW_HOSTS"):
        await get(f"http://{site.host}/redirect?to=http://{host}:{other.server.port}/", allow=[site.host])
    assert other.seen == []


@pytest.mark.parametrize("prefix", ["http://", "//"])
async def test_credentials_stay_with_their_origin(sites, prefix, lookups):
    site, other = sites
    first, second = (f"wiki.test:{each.server.port}" for each in sites)
    await get(f"http://me:secret@{first}/redirect?to=/redirect?to={prefix}{second}/", headers={"X-Key": "k"})
    names = {"Authorization", "X-Key", "Cookie"}
    assert [names & set(headers) for headers in site.seen] == [{"Authorization", "X-Key"}] * 2
    assert [names & set(headers) for headers in other.seen] == [set()]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/", "larger than 4 bytes"),
        ("/missing", "status 404"),
        ("/redirect", "redirected more than 5 times"),
        ("/drop", "cut short"),
    ],
)
async def test_failures_name_the_cause_and_no_secret(site, path, cause):
    with pytest.raises(FetchFailed, match=cause) as failure:
        await get(f"http://me:secret@{site.host}{path}?key=secret", max_bytes=4)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize(("method", "times"), [("GET", 2), ("PUT", 1), ("DELETE", 1), ("POST", 1)])
async def test_only_a_request_that_reads_is_sent_again_after_a_lost_connection(site, method, times):
    async with fetching() as fetcher:
        await fetcher.get(f"http://{site.host}/", max_bytes=5)
        with pytest.raises(FetchFailed, match="cut short"):
            await fetcher.send(Outgoing(f"http://{site.host}/drop", method), max_bytes=5)
    assert len(site.seen) == 1 + times


async def test_gives_up_on_a_stalled_server(site, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(FetchFailed, match="no complete answer"):
        await get(f"http://{site.host}/stall")


async def test_a_failed_handshake_is_explained(site):
    with pytest.raises(FetchFailed, match="TLS failed"):
        await get(f"https://{site.host}/")


async def test_a_compressed_answer_is_not_inflated_past_the_limit(site):
    tracemalloc.start()
    try:
        with pytest.raises(FetchFailed, match="larger than"):
            await get(f"http://{site.host}/bomb", max_bytes=100_000)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
