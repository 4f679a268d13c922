"""Real Ollama, real llama-server and a real Locum, each on loopback."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from locum.embedded.programs import cache_dir, install
from locum.embedded.starter import starter_model
from locum.embedded.supervisor import Command, Service, supervised

KEY = "sk-eval"
_SETTINGS = """
[backends.local]
url = "{url}"
timeout = 1200

[models.on]
id = "{id}"

[models.off]
id = "{id}"
help = false
"""


@asynccontextmanager
async def ollama(repo: str, folder: Path) -> AsyncIterator[tuple[str, str]]:
    """Yields its address and the model's id."""
    async with starter_model(repo) as starter:
        await starter.ready()
        yield starter.url, starter.name


@asynccontextmanager
async def llama_server(repo: str, folder: Path) -> AsyncIterator[tuple[str, str]]:
    """Serves the very weights that Ollama made."""
    store = cache_dir() / "starters" / repo
    if not store.exists():
        async with ollama(repo, folder):
            pass
    weights = max((store / "blobs").iterdir(), key=lambda blob: blob.stat().st_size)
    program = shutil.which("llama-server") or (
        await install("llama.cpp-9222", ["llama.cpp 9222.* cpu*"]) / "llama-server"
    )
    arguments = [program, "--model", weights, "--alias", "model", "--ctx-size", "4096", "--parallel", "1"]
    async with _serving("llama-server", arguments, "/health", folder, dict(os.environ)) as url:
        yield url, "model"


@asynccontextmanager
async def locum(model_url: str, id: str, folder: Path) -> AsyncIterator[str]:
    """Its models are `on` and `off`: the same one, with the help and without."""
    settings = folder / "locum.toml"
    settings.write_text(_SETTINGS.format(url=model_url, id=id))
    environment = {
        n: v for n, v in os.environ.items() if not n.startswith("LOCUM_") or n == "LOCUM_CACHE_DIR"
    }
    environment |= {
        "LOCUM_CONFIG": str(settings),
        "LOCUM_DATA_DIR": str(folder / "data"),
        "LOCUM_API_KEY": KEY,
    }
    async with _serving(
        "locum", [sys.executable, "-m", "locum", "serve"], "/readyz", folder, environment
    ) as url:
        yield url


@asynccontextmanager
async def _serving(
    name: str, arguments: list[str | Path], health: str, folder: Path, environment: dict[str, str]
) -> AsyncIterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]

    async def is_ready() -> bool:
        try:
            async with (
                asyncio.timeout(2),
                aiohttp.request("GET", f"http://127.0.0.1:{port}{health}") as response,
            ):
                return response.ok
        except (aiohttp.ClientError, TimeoutError):
            return False

    home = folder / name
    home.mkdir(exist_ok=True)
    command = Command([*arguments, "--port", str(port)], home, home / "log", environment)
    service = Service(
        title=name, program=name, command=command, is_ready=is_ready, advice="See the log below."
    )
    async with supervised(service):
        yield f"http://127.0.0.1:{port}/v1"
