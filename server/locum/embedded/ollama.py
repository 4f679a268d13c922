"""A private Ollama on loopback: running it, and importing a model into it."""

import asyncio
import itertools
import os
import shutil
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import aiohttp
import msgspec

from locum.domain.errors import SetupError
from locum.embedded.files import checksum, sync, try_lock
from locum.embedded.programs import cache_dir, install
from locum.embedded.supervisor import Command, Service, supervised

CONTEXT_WINDOW = 8192
# Each parallel request costs a whole window of memory, and on a CPU gains little.
CONCURRENCY = 1
OWN_MODEL = "set LOCUM_MODEL_URL to an OpenAI-compatible server"
_NO_TEMPLATE = "{{ .Prompt }}"


class _Reply(msgspec.Struct):
    """The fields that we read from Ollama's own API."""

    error: str = ""
    completed: int = 0
    total: int = 0
    template: str = ""


class Ollama:
    """Its address is fixed from the start, and held until the program can take it."""

    def __init__(self, reserved: socket.socket) -> None:
        reserved.bind(("127.0.0.1", 0))
        self._reserved = reserved
        self.url = f"http://127.0.0.1:{reserved.getsockname()[1]}"

    @asynccontextmanager
    async def serving(self, program: Path, store: Path) -> AsyncIterator[asyncio.Event]:
        """Serves the models in `store`. The event is set while Ollama is up."""
        with _free_folder() as folder:
            service = Service(
                title="Ollama",
                program="ollama",
                command=Command(
                    [program, "serve"], folder, folder / "ollama.log", self._environment(folder, store)
                ),
                is_ready=self._answers,
                advice=f"See the log below, or {OWN_MODEL}.",
                before_start=self._reserved.close,
            )
            async with supervised(service) as up:
                yield up

    async def create(self, name: str, files: dict[str, str], report: Callable[[float], None]) -> None:
        """Converts and quantises the files that `stage` put into the store."""
        async for reply in self._ask("create", "import", name, files=files, quantize="q4_K_M"):
            if reply.total:
                report(reply.completed / reply.total)
        (shown,) = [reply async for reply in self._ask("show", "describe", name)]
        if shown.template in ("", _NO_TEMPLATE):
            raise SetupError(
                f"{name} has no chat template that Ollama knows. "
                f"Set LOCUM_STARTER_MODEL to a chat model, or {OWN_MODEL}."
            )

    async def load(self, name: str) -> None:
        async for _ in self._ask("generate", "load", name):
            pass

    async def _ask(self, route: str, verb: str, name: str, **fields: object) -> AsyncIterator[_Reply]:
        failure = f"Ollama could not {verb} {name}"
        advice = f"Check the free memory and disk space, choose another LOCUM_STARTER_MODEL, or {OWN_MODEL}."
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), read_bufsize=2**22) as session,
                session.post(f"{self.url}/api/{route}", json={"model": name, **fields}) as response,
            ):
                async for line in response.content:
                    reply = msgspec.json.decode(line, type=_Reply)
                    if reply.error:
                        raise SetupError(f"{failure}: {reply.error}. {advice}")
                    yield reply
                response.raise_for_status()
        except (aiohttp.ClientError, msgspec.DecodeError) as error:
            raise SetupError(f"{failure}: {error}. {advice}") from error

    async def _answers(self) -> bool:
        try:
            async with aiohttp.request("GET", self.url, timeout=aiohttp.ClientTimeout(1)) as response:
                return response.ok
        except (aiohttp.ClientError, TimeoutError):
            return False

    def _environment(self, folder: Path, store: Path) -> dict[str, str]:
        """Keeps the user's GPU settings, but not those of their own Ollama, nor Locum's keys."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OLLAMA_", "LOCUM_", "HF_"))}
        return inherited | {
            "HOME": str(folder),
            "OLLAMA_HOST": self.url,
            "OLLAMA_MODELS": str(store),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_CONTEXT_LENGTH": str(CONTEXT_WINDOW),
            "OLLAMA_NUM_PARALLEL": str(CONCURRENCY),
        }


async def find_program() -> Path:
    if on_path := shutil.which("ollama"):
        return Path.cwd() / on_path
    return await install("ollama-0.24", ["ollama 0.24.* cpu*"]) / "ollama"


async def stage(files: list[Path], store: Path) -> dict[str, str]:
    """Links files into a store, where uploading them would copy gigabytes. Returns their digests by name."""
    (store / "blobs").mkdir()
    digests = {file: await checksum(file) for file in files}
    for digest, file in {digest: file for file, digest in digests.items()}.items():
        (store / "blobs" / f"sha256-{digest}").hardlink_to(file)
    return {file.name: f"sha256:{digest}" for file, digest in digests.items()}


def tidy(store: Path) -> None:
    """Drops the inputs and by-products of an import, and makes the rest durable."""
    manifests = [path for path in (store / "manifests").rglob("*") if path.is_file()]
    used = "".join(manifest.read_text() for manifest in manifests)
    for blob in (store / "blobs").glob("sha256-*"):
        if blob.name.replace("-", ":") not in used:
            blob.unlink()
    for path in store.rglob("*"):
        sync(path)


@contextmanager
def _free_folder() -> Iterator[Path]:
    """Servers that share the cache each get a folder, and the next one there clears up after a killed one."""
    for number in itertools.count(1):
        folder = cache_dir() / "ollama" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        with try_lock(folder / "lock") as taken:
            if taken:
                yield folder
                return
