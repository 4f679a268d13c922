"""The model that answers when no back end is configured, prepared in the background."""

import asyncio
import logging
import shutil
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from locum.domain.errors import SetupError
from locum.embedded import hub, ollama
from locum.embedded.files import lock, make_empty, require_space, writing_to
from locum.embedded.programs import cache_dir
from locum.embedded.progress import progress
from locum.embedded.supervisor import cancel
from locum.settings import Settings

logger = logging.getLogger("locum")

_FILES = ("*.safetensors", "*.json", "tokenizer*")
# At its peak an import holds the converted weights and the quantised ones.
_IMPORT_SPACE_FACTOR = 2
_RESTART_SECONDS = 30


class Starter:
    context_window = ollama.CONTEXT_WINDOW
    concurrency = ollama.CONCURRENCY

    def __init__(self, repo: str, server: ollama.Ollama, running: AsyncExitStack) -> None:
        self.url = f"{server.url}/v1"
        self.name = repo.rpartition("/")[2].lower()
        self._repo = hub.checked_name(repo)
        self._server = server
        self._running = running
        self._attempt = asyncio.create_task(self._try_to_prepare())
        running.push_async_callback(lambda: cancel(self._attempt))

    async def ready(self) -> None:
        """Waits until the model can answer. After a `SetupError`, the next call tries again."""
        if self._attempt.done() and isinstance(self._attempt.result(), SetupError):
            self._attempt = asyncio.create_task(self._try_to_prepare())
        outcome = await asyncio.shield(self._attempt)
        if isinstance(outcome, SetupError):
            raise SetupError(str(outcome)) from outcome
        try:
            async with asyncio.timeout(_RESTART_SECONDS):
                await outcome.wait()
        except TimeoutError:
            raise SetupError("Ollama stopped and does not start again. Locum's log says why.") from None

    async def _try_to_prepare(self) -> asyncio.Event | SetupError:
        """Returns its error, because there may be nobody waiting to catch it."""
        try:
            with writing_to(cache_dir(), "LOCUM_CACHE_DIR"):
                up = await self._prepare()
        except SetupError as error:
            logger.error("The starter model is not available; the next run tries again. %s", error)
            return error
        logger.info("The starter model %s is ready", self.name)
        return up

    async def _prepare(self) -> asyncio.Event:
        store = cache_dir() / "starters" / self._repo
        program = await ollama.find_program()
        if not store.exists():
            async with lock(Path(f"{store}.lock")):
                if not store.exists():
                    await self._import(program, store)
        async with AsyncExitStack() as stack:
            up = await stack.enter_async_context(self._server.serving(program, store))
            await self._server.load(self.name)
            self._running.push_async_exit(stack.pop_all())
        return up

    async def _import(self, program: Path, store: Path) -> None:
        weights = await hub.download(self._repo, _FILES)
        files = sorted(weights.iterdir())
        title = f"Converting {self.name} (first start only)"
        draft = Path(f"{store}.partial")
        await asyncio.to_thread(make_empty, draft)
        try:
            require_space(draft, _IMPORT_SPACE_FACTOR * sum(file.stat().st_size for file in files), title)
            with progress(title) as report:
                digests = await ollama.stage(files, draft)
                async with self._server.serving(program, draft):
                    await self._server.create(self.name, digests, report)
                await asyncio.to_thread(ollama.tidy, draft)
            await asyncio.to_thread(draft.rename, store)
        finally:
            await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
        await asyncio.to_thread(shutil.rmtree, weights)


@asynccontextmanager
async def starter_model(repo: str) -> AsyncIterator[Starter]:
    """Enters at once. `repo` names a chat model with safetensors weights on the Hugging Face hub."""
    async with AsyncExitStack() as running:
        yield Starter(repo, ollama.Ollama(running.enter_context(socket.socket())), running)


async def with_models(settings: Settings, stack: AsyncExitStack) -> tuple[Settings, Starter | None]:
    """Settings that name a back end: the starter model's, begun here, if they named none."""
    if settings.model_url or settings.file.backends:
        return settings, None
    starter = await stack.enter_async_context(starter_model(settings.starter_model))
    if settings.model not in (None, starter.name):
        raise SetupError(
            f"LOCUM_MODEL names '{settings.model}', but no back end serves it. Set LOCUM_MODEL_URL too, "
            "or choose another starter model with LOCUM_STARTER_MODEL."
        )
    settings = replace(
        settings,
        model_url=starter.url,
        model_api_key=None,
        model=starter.name,
        model_concurrency=starter.concurrency,
        context_window=min(settings.context_window or starter.context_window, starter.context_window),
    )
    return settings, starter
