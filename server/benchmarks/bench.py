"""What a measure works with: the sizes, the scripted models, and servers that start afresh."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from benchmarks.client import Client
from benchmarks.processes import Tree, free_port, module_launch, running
from benchmarks.script import Language
from benchmarks.servers.base import Server, Site
from benchmarks.servers.locum import Locum
from locum.embedded.postgres import embedded_postgres

S = TypeVar("S", bound=Server)
T = TypeVar("T")


def _size(default: float, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Sizes:
    rounds: int = _size(3, "rounds after the warm-up")
    seconds: float = _size(3.0, "length of a round under load")
    at_once: int = _size(16, "clients under load")
    samples: int = _size(60, "timed requests in a round")
    history: int = _size(200, "earlier messages for the first token")
    long_thread: int = _size(10_000, "messages in the long thread")
    listed: int = _size(1_000_000, "messages in the long list; a tenth as many threads")
    stored_turns: int = _size(100, "turns whose storage is measured; Locum also takes ten times as many")
    chunks: int = _size(5000, "chunks in the small store")
    many_chunks: int = _size(100_000, "chunks in the large store")
    pdfs: int = _size(2000, "PDFs to load during chat")
    imported: int = _size(100_000, "messages to import and export; a tenth as many go first")
    file_mb: int = _size(512, "size of the large file")


@dataclass(frozen=True)
class Bench:
    sizes: Sizes
    peers: Sequence[type[Server]]
    language: Language
    model: Client

    @property
    def kinds(self) -> list[type[Server]]:
        return [Locum, *self.peers]

    @asynccontextmanager
    async def site(self, name: str, *, own_embedder: bool = False) -> AsyncIterator[tuple[Site, Tree]]:
        """Every server gets the same: a new Postgres of its own, with fsync on, on a Unix socket."""
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-") as temporary:
            folder = Path(temporary)
            async with embedded_postgres(folder) as url:
                pid = int((folder / "postgres/data/postmaster.pid").read_text().split()[0])
                embedding_url = None if own_embedder else self.model.url
                yield Site(folder, free_port(), url, self.model.url, embedding_url), Tree(pid)

    @asynccontextmanager
    async def start(self, kind: type[S], site: Site, database: Tree) -> AsyncIterator[S]:
        async with (
            running(await kind.launch(site), site.folder) as (process, seconds),
            aclosing(Client(f"http://127.0.0.1:{site.port}{kind.base_path}")) as http,
        ):
            yield kind(site, http, self.language, process, database, seconds)

    @asynccontextmanager
    async def fresh(self, kind: type[S], *, own_embedder: bool = False) -> AsyncIterator[S]:
        async with (
            self.site(kind.name, own_embedder=own_embedder) as place,
            self.start(kind, *place) as server,
        ):
            yield server

    @asynccontextmanager
    async def side_by_side(self, able: Callable[..., S]) -> AsyncIterator[list[S]]:
        """The servers that are of this class."""
        kinds: list[Any] = [kind for kind in self.kinds if able in kind.__mro__]
        async with AsyncExitStack() as stack:
            yield [await stack.enter_async_context(self.fresh(kind)) for kind in kinds]

    async def rounds(self, trials: Mapping[str, Callable[[], Awaitable[T]]]) -> dict[str, list[T]]:
        """The trials take turns, so that a busy spell hits all alike. The first round only warms up."""
        results: dict[str, list[T]] = {name: [] for name in trials}
        for _ in range(1 + self.sizes.rounds):
            for name, trial in trials.items():
                results[name].append(await trial())
        return {name: found[1:] for name, found in results.items()}


def medians(results: dict[str, list[T]], figure: Callable[[T], float]) -> dict[str, float]:
    return {name: median(map(figure, found)) for name, found in results.items()}


async def in_lanes(count: int, lane: Callable[[], Coroutine[None, None, T]]) -> list[T]:
    async with asyncio.TaskGroup() as group:
        lanes = [group.create_task(lane()) for _ in range(count)]
    return [task.result() for task in lanes]


@asynccontextmanager
async def open_bench(sizes: Sizes, peers: Sequence[type[Server]]) -> AsyncIterator[Bench]:
    language, port = await Language.load(), free_port()
    url = f"http://127.0.0.1:{port}/v1"
    launch = module_launch("benchmarks.model", [str(port)], port)
    with tempfile.TemporaryDirectory(prefix="bench-model-") as folder:
        async with running(launch, Path(folder)), aclosing(Client(url)) as model:
            yield Bench(sizes, peers, language, model)
