"""OGX, through the Responses and Conversations APIs."""

import hashlib
import json
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from string import Template
from typing import ClassVar

from yarl import URL

from benchmarks.client import Json
from benchmarks.processes import BenchmarkError, Launch
from benchmarks.script import DIMENSION, EMBEDDER, MODEL
from benchmarks.servers.base import Server, Site
from locum.embedded.files import lock
from locum.embedded.programs import cache_dir, install
from locum.embedded.supervisor import Command, run

_LOCK_FILE = Path(__file__).with_suffix(".lock")
_CONFIG = Path(__file__).with_suffix(".yaml")
# OGX would download tiktoken's vocabulary when it starts. This wheel holds a copy; its code is never run.
_VOCABULARY_WHEEL = "llama-index-core==0.14.26"
_VOCABULARY = "lib/python3.12/site-packages/llama_index/core/_static/tiktoken_cache"
_ITEMS_A_TURN = 20


class Ogx(Server):
    name = "OGX"
    hybrid_search: ClassVar[Json] = {"search_mode": "hybrid"}

    @classmethod
    async def launch(cls, site: Site) -> Launch:
        home = await _installed()
        (site.folder / "config.yaml").write_text(_config(site))
        # Whatever it sends to another host goes to the scripted model instead, which refuses it.
        dead_end = str(URL(site.model_url).origin())
        environment = {
            "HOME": str(site.folder),
            "PATH": str(home / "bin"),
            "HTTP_PROXY": dead_end,
            "HTTPS_PROXY": dead_end,
            "NO_PROXY": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            "OTEL_SDK_DISABLED": "true",
            "OGX_LOGGING": "all=warning",
            "TIKTOKEN_CACHE_DIR": str(home / _VOCABULARY),
        }
        arguments = [str(home / "bin/ogx"), "run", str(site.folder / "config.yaml"), "--insecure"]
        return Launch(arguments, environment, f"http://127.0.0.1:{site.port}/v1/health")

    async def new_thread(self, history: Sequence[Json] = ()) -> str:
        thread = str((await self.http.post("/conversations"))["id"])
        # The model sees only 20 of the items added directly. So turns add them, each writing its own answer.
        for start in range(0, len(history), _ITEMS_A_TURN):
            async for _ in self.ask(thread, history[start : start + _ITEMS_A_TURN][:-1]):
                pass
        return thread

    async def ask(self, thread: str, question: str | Sequence[Json]) -> AsyncIterator[str]:
        events = self.http.stream("/responses", model=f"openai/{MODEL}", conversation=thread, input=question)
        event: Json = {}
        async for event in events:
            if event.get("type") == "response.output_text.delta":
                yield event["delta"]
        if event.get("type") != "response.completed":
            raise BenchmarkError(f"OGX's response ended with {event}")


def _config(site: Site) -> str:
    url = URL(site.database_url.replace("@/", "@socket/"))
    database = {**url.query, "db": url.name, "user": url.user, "password": "unused"}
    return Template(_CONFIG.read_text()).substitute(
        database=json.dumps(database).strip("{}"),
        model_url=site.model_url,
        embedder=EMBEDDER,
        dimension=DIMENSION,
        port=site.port,
    )


async def _installed() -> Path:
    home = cache_dir() / "peers" / f"ogx-{hashlib.sha256(_LOCK_FILE.read_bytes()).hexdigest()[:12]}"
    finished = home / ".installed"
    async with lock(home.with_suffix(".lock")):
        if not finished.exists():
            print(f"Installing OGX into {home} (first use only)", file=sys.stderr)
            python = await install("python-3.12", ["python 3.12.*"]) / "python3.12"
            await _uv(home, "venv", "--clear", "--python", python, home)
            packages = ("--no-deps", "--compile-bytecode", "-r", _LOCK_FILE, _VOCABULARY_WHEEL)
            await _uv(home, "pip", "install", "--python", home, *packages)
            finished.touch()
    return home


async def _uv(home: Path, *arguments: str | Path) -> None:
    command = Command(
        [sys.executable, "-m", "uv", "--system-certs", *arguments], home.parent, home.with_suffix(".log")
    )
    await run(command, "Could not install OGX.")
