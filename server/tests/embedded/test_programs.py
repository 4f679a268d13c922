import asyncio
import logging
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from locum.domain.errors import SetupError
from locum.embedded.programs import install
from tests.embedded.processes import alive, eventually, kill, python

INSTALL = """
import asyncio, sys
from locum.embedded.programs import install
asyncio.run(install("lz4", ["lz4-c"]))
print("rattler" in sys.modules)
"""


@pytest.fixture
async def cut_network(monkeypatch):
    async with Server(web.Application()) as refusing_proxy:

        def cut():
            for name in ("HTTPS_PROXY", "https_proxy"):
                monkeypatch.setenv(name, str(refusing_proxy.make_url("")))
            for name in ("NO_PROXY", "no_proxy"):
                monkeypatch.delenv(name, raising=False)

        yield cut


def runs(folder):
    return b"lz4" in subprocess.check_output([folder / "lz4", "--version"]).lower()


async def test_racing_callers_install_once_and_then_need_no_network(cache, caplog, cut_network, children):
    caplog.set_level(logging.INFO, "locum")
    first, second = await asyncio.gather(install("lz4", ["lz4-c"]), install("lz4", ["lz4-c"]))
    assert first == second
    assert runs(first)
    assert caplog.text.count("Installing lz4") == 1
    cut_network()
    async with python(INSTALL) as later:
        assert await later.stdout.read() == b"False\n"
        await later.wait()


async def test_a_killed_install_is_done_again(cache, children):
    async with python(INSTALL) as locum:
        await eventually(lambda: list(cache.glob("programs/lz4/*")))
        left = await kill(locum, watchdogs_too=False)
    await eventually(lambda: not alive(left))
    assert not (cache / "programs/lz4/.installed").exists()
    assert runs(await install("lz4", ["lz4-c"]))


async def test_no_network_is_explained(cache, cut_network, children):
    cut_network()
    with pytest.raises(SetupError, match=r"Could not install lz4 .* Check the network") as raised:
        await install("lz4", ["lz4-c"])
    assert "Traceback" not in str(raised.value)


async def test_an_unusable_cache_is_explained(cache):
    cache.touch()
    with pytest.raises(SetupError, match="set LOCUM_CACHE_DIR"):
        await install("lz4", ["lz4-c"])
