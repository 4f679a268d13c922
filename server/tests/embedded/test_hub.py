import asyncio
import hashlib
import io
import logging
import random
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from rich.progress import Progress

from locum.domain.errors import SetupError
from locum.embedded import progress
from locum.embedded.hub import _matches, download
from tests.embedded.processes import eventually, python

REPO = "owner/model"
WEIGHTS = random.Random(0).randbytes(1_000_000)


class Hub:
    """Lists one file a page. Each entry of `cuts` ends one answer after that many bytes."""

    def __init__(self):
        self.files = {"config.json": b"{}", "empty.json": b"", "onnx/a b.bin": WEIGHTS, "onnx/x.json": b"1"}
        self.cuts = []
        self.stalls = False
        self.ranges = True
        self.damages = False
        self.starts = []
        self.app = web.Application()
        self.app.router.add_get(f"/api/models/{REPO}/tree/main", self.tree)
        self.app.router.add_get(f"/{REPO}/resolve/main/{{path:.+}}", self.redirect)
        self.app.router.add_get("/storage/{path:.+}", self.file)

    async def tree(self, request):
        page = int(request.query.get("cursor", 0))
        path, data = list(self.files.items())[page]
        oid = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
        entry = {"type": "file", "path": path, "size": len(data), "oid": oid}
        if path.endswith(".bin"):
            entry |= {"oid": "pointer", "lfs": {"oid": hashlib.sha256(data).hexdigest()}}
        link = f'<{request.url.update_query(cursor=page + 1)}>; rel="next"'
        return web.json_response([entry], headers={"Link": link} if page + 1 < len(self.files) else {})

    async def redirect(self, request):
        raise web.HTTPFound(f"/storage/{request.match_info['path']}")

    async def file(self, request):
        start = (request.http_range.start or 0) if self.ranges else 0
        self.starts.append(start)
        body = self.files[request.match_info["path"]][start:]
        response = web.StreamResponse(
            status=206 if start else 200, headers={"Content-Length": str(len(body))}
        )
        await response.prepare(request)
        cut = self.cuts.pop(0) if self.cuts else None
        await response.write((body[::-1] if self.damages else body)[:cut])
        if cut is not None:
            if self.stalls:
                await asyncio.Event().wait()
            request.transport.close()
        return response


@pytest.fixture
async def hub(cache, monkeypatch):
    hub = Hub()
    async with Server(hub.app) as hub.server:
        monkeypatch.setenv("HF_ENDPOINT", str(hub.server.make_url("")))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub


async def weights():
    return (await download(REPO, ["onnx/*.bin"]) / "onnx/a b.bin").read_bytes()


def kept(cache):
    return sum(part.stat().st_size for part in cache.glob("models/*/*.partial/*"))


async def test_matching_files_are_fetched_once_and_then_need_no_network(hub):
    patterns = ["*.json", "onnx/*.bin"]
    folder, same = await asyncio.gather(download(REPO, patterns), download(REPO, patterns))
    found = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
    assert found == {"config.json": b"{}", "empty.json": b"", "onnx/a b.bin": WEIGHTS}
    assert hub.starts == [0, 0]
    await hub.server.close()
    assert await download(REPO, patterns) == folder == same


async def test_dropped_connections_are_resumed(hub):
    hub.cuts = [400_000] * 2
    assert await weights() == WEIGHTS
    assert len(hub.starts) == 3
    assert hub.starts[-1] > 0


async def test_a_killed_download_resumes_where_it_stopped(hub, cache):
    hub.cuts, hub.stalls = [400_000], True
    code = "import asyncio, locum.embedded.hub as h; asyncio.run(h.download('owner/model', ['onnx/*.bin']))"
    async with python(code):
        await eventually(lambda: kept(cache) > 390_000)
    size = kept(cache)
    assert await weights() == WEIGHTS
    assert hub.starts == [0, size]
    assert kept(cache) == 0


@pytest.fixture
async def cancelled(hub, cache):
    hub.cuts, hub.stalls = [400_000], True
    stalled = asyncio.create_task(weights())
    await eventually(lambda: kept(cache) > 390_000)
    stalled.cancel()
    await asyncio.wait([stalled], timeout=2)
    assert stalled.cancelled()


async def test_a_cancelled_download_resumes(hub, cancelled):
    assert await weights() == WEIGHTS
    assert hub.starts == [0, 400_000]


async def test_a_hub_that_ignores_ranges_starts_the_file_again(hub, cancelled):
    hub.ranges = False
    assert await weights() == WEIGHTS


async def test_a_file_that_changed_meanwhile_is_not_resumed(hub, cancelled):
    hub.files["onnx/a b.bin"] = WEIGHTS[::-1]
    assert await weights() == WEIGHTS[::-1]


async def test_a_damaged_file_is_not_kept(hub):
    hub.damages = True
    with pytest.raises(SetupError, match="arrived damaged"):
        await weights()
    hub.damages = False
    assert await weights() == WEIGHTS


async def test_it_gives_up_when_tries_get_no_further(hub):
    hub.cuts = [0] * 10
    with pytest.raises(SetupError, match="try again: the download will resume"):
        await weights()


@pytest.mark.parametrize(
    ("repo", "pattern", "message"),
    [
        ("owner/unknown", "*", "has no model owner/unknown"),
        (REPO, "*.safetensors", r"has no file named \*.safetensors"),
        ("../model", "*", "looks like owner/model"),
        ("llama3:8b", "*", "looks like owner/model"),
    ],
)
async def test_a_wrong_name_is_explained(hub, repo, pattern, message):
    with pytest.raises(SetupError, match=message):
        await download(repo, [pattern])


async def test_a_hub_that_is_down_is_explained(hub):
    await hub.server.close()
    with pytest.raises(SetupError, match="Check the network connection"):
        await weights()


async def test_too_little_space_is_refused_before_the_download(hub, cache, monkeypatch):
    nearly_full = shutil.disk_usage(cache.parent)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(SetupError, match=r"needs 1 MB.*Free some space"):
        await weights()
    assert hub.starts == []


async def test_progress_is_plain_lines_without_a_terminal(hub, caplog, monkeypatch):
    monkeypatch.setattr(progress, "_bars", Progress(console=Console(force_interactive=False)))
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    caplog.set_level(logging.INFO, "locum")
    await weights()
    assert "Downloading owner/model (1 MB): 100%" in caplog.messages


async def test_progress_is_a_bar_on_a_terminal(hub, monkeypatch):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, _environ={})
    monkeypatch.setattr(progress, "_bars", Progress(console=console))
    await weights()
    assert "━" in screen.getvalue()
    assert not progress._bars.live.is_started


@given(st.lists(st.sampled_from(["..", ".", "", "a", "b.json"]), min_size=1, max_size=4))
def test_only_paths_inside_the_folder_match(names):
    assert _matches("/".join(names), "/".join("*" * len(names))) == (set(names) <= {"a", "b.json"})
