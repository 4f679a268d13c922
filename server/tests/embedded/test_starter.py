import asyncio
import os

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from locum.domain.errors import SetupError
from locum.embedded.programs import cache_dir
from locum.embedded.starter import starter_model
from tests.embedded.processes import alive, eventually, kill, python, with_argument

# The first test to run may have to download and convert the model.
pytestmark = [pytest.mark.usefixtures("children"), pytest.mark.timeout(900)]

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SERVE = """
import asyncio, sys
from locum.embedded.starter import starter_model
async def main():
    async with starter_model(sys.argv[1]) as starter:
        await starter.ready()
        print("ready", flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
"""


async def chat(starter, *turns, max_tokens=40):
    messages = [{"role": role, "content": content} for role, content in turns]
    body = {"model": starter.name, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
    async with aiohttp.request("POST", f"{starter.url}/chat/completions", json=body) as response:
        (choice,) = (await response.json())["choices"]
    return choice["message"]["content"], choice["finish_reason"]


async def speaks(starter):
    text, _ = await chat(starter, ("user", "Hello"), max_tokens=1)
    return bool(text)


async def test_it_holds_a_conversation_and_stays_loaded():
    async with starter_model(SMALL) as starter:
        await starter.ready()
        async with aiohttp.request("GET", starter.url.replace("/v1", "/api/ps")) as response:
            (loaded,) = (await response.json())["models"]
        assert starter.name == "smollm2-360m-instruct"
        assert loaded["context_length"] == starter.context_window == 8192
        assert loaded["expires_at"] > "2200"

        system = ("system", "Your name is Quill. You are a librarian.")
        text, _ = await chat(starter, system, ("user", "What is your name?"), max_tokens=12)
        assert "Quill" in text
        text, finish = await chat(
            starter,
            ("system", "Be brief."),
            ("user", "My dog is called Biscuit."),
            ("assistant", "Nice name!"),
            ("user", "What is my dog called?"),
        )
        assert "Biscuit" in text
        assert "<|" not in text
        assert finish == "stop"
    stored = (cache_dir() / "starters" / SMALL / "blobs").iterdir()
    assert sum(blob.stat().st_size for blob in stored) < 300e6


async def test_two_servers_share_the_cache_and_a_waiter_may_give_up(children):
    async with starter_model(SMALL) as first:
        impatient = asyncio.create_task(first.ready())
        await asyncio.sleep(0)
        impatient.cancel()
        async with starter_model(SMALL) as second:
            await asyncio.gather(first.ready(), second.ready())
            assert await speaks(second)
        assert await speaks(first)
        processes = children()
        assert with_argument("runner", processes)
    assert alive(processes) == []


async def test_a_dead_ollama_comes_back_without_its_old_runner(children):
    async with starter_model(SMALL) as starter:
        await starter.ready()
        old = children()
        (server,) = with_argument("serve", old)
        assert server.environ()["OLLAMA_NO_CLOUD"] == "1"
        server.kill()
        await eventually(lambda: not alive(old))
        await starter.ready()
        assert await speaks(starter)


async def test_nothing_is_left_when_locum_is_killed():
    async with python(SERVE, SMALL) as locum:
        assert await locum.stdout.readline()
        left = await kill(locum, watchdogs_too=False)
    assert len(left) >= 3, "Ollama, its runner and the watchdog"
    await eventually(lambda: not alive(left))


@pytest.fixture
async def own_cache(tmp_path, monkeypatch):
    """Has the prepared model, but no other server's Ollama."""
    async with starter_model(SMALL) as starter:
        await starter.ready()
    for name in ("programs", "starters"):
        (tmp_path / name).symlink_to(cache_dir() / name)
    monkeypatch.setenv("LOCUM_CACHE_DIR", str(tmp_path))
    return tmp_path


async def test_the_next_start_stops_an_ollama_left_behind(own_cache):
    async with python(SERVE, SMALL) as locum:
        assert await locum.stdout.readline()
        left = await kill(locum, watchdogs_too=True)
    assert with_argument("runner", alive(left))
    async with starter_model(SMALL) as starter:
        await starter.ready()
        assert alive(left) == []


async def test_a_failed_preparation_is_tried_again(own_cache):
    (own_cache / "ollama").touch()
    async with starter_model(SMALL) as starter:
        with pytest.raises(SetupError, match="set LOCUM_CACHE_DIR"):
            await starter.ready()
        (own_cache / "ollama").unlink()
        await starter.ready()
        assert await speaks(starter)


async def test_leaving_does_not_wait_for_the_preparation(children):
    async with starter_model(SMALL):
        await eventually(children, 600)
    assert children() == set()


@pytest.fixture
def broken_ollama(tmp_path, monkeypatch):
    (tmp_path / "ollama").write_text("#!/bin/sh\necho 'no such GPU'\nexit 1\n")
    (tmp_path / "ollama").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


async def test_an_ollama_on_the_path_is_used_and_its_failure_explained(cache, broken_ollama):
    (cache / "starters" / SMALL).mkdir(parents=True)
    async with starter_model(SMALL) as starter:
        with pytest.raises(SetupError, match=r"(?s)Ollama did not start.*no such GPU"):
            await starter.ready()


async def test_an_unknown_model_is_explained(cache, broken_ollama, monkeypatch):
    async with Server(web.Application()) as empty_hub:
        monkeypatch.setenv("HF_ENDPOINT", str(empty_hub.make_url("")))
        async with starter_model("owner/unknown") as starter:
            with pytest.raises(SetupError, match="has no model owner/unknown"):
                await starter.ready()
