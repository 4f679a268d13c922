"""`locum setup`: fetches now what a server with the same settings would fetch on first use."""

from contextlib import AsyncExitStack

from locum.domain.errors import SetupError
from locum.embedded.postgres import postgres_programs
from locum.embedded.programs import cache_dir
from locum.embedded.starter import with_models
from locum.models.tokens import vocabulary_folder
from locum.retrieval.opening import open_embedder
from locum.retrieval.workers import Workers
from locum.sandbox.bubblewrap import find_bubblewrap
from locum.sandbox.environment import prepare
from locum.settings import Settings

_READY = "ready."
_NOT_NEEDED = "not needed with these settings."


async def fetch_everything(settings: Settings) -> list[str]:
    """Returns what to tell the user. One part that fails does not keep the others from being fetched."""
    parts = {
        "Postgres": _postgres,
        "The token vocabulary": _vocabulary,
        "The embedder": _embedder,
        "The sandbox for code_interpreter": _sandbox,
        "Ollama and the starter model": _starter,
    }
    told, is_whole = [], True
    for title, fetch in parts.items():
        try:
            told.append(f"{title}: {await fetch(settings)}")
        except SetupError as error:
            told.append(f"{title}: failed. {error}")
            is_whole = False
    if not is_whole:
        raise SetupError("\n".join(["Not everything could be fetched.", *told]))
    return [*told, f"Everything is in {cache_dir()}."]


async def _postgres(settings: Settings) -> str:
    """With another database too, since `locum backup` and `locum restore` use its programs."""
    await postgres_programs()
    return _READY


async def _vocabulary(settings: Settings) -> str:
    await vocabulary_folder()
    return _READY


async def _embedder(settings: Settings) -> str:
    if settings.embedding_url:
        return _NOT_NEEDED
    # A query is embedded in this process, so no worker starts.
    async with open_embedder(settings, Workers(1)) as embedder:
        await embedder.embed_now(["A short trial."])
    return _READY


async def _sandbox(settings: Settings) -> str:
    try:
        await find_bubblewrap()
    except SetupError as reason:
        return f"not available, so runs that need it are refused. {reason}"
    await prepare()
    return _READY


async def _starter(settings: Settings) -> str:
    async with AsyncExitStack() as stack:
        _, starter = await with_models(settings, stack)
        if starter:
            await starter.ready()
    return _READY if starter else _NOT_NEEDED
