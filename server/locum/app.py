"""The one place where Locum's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache

from litestar.types import ASGIApp

from locum.agents.facilities import Facilities
from locum.api import application
from locum.api.call import Services
from locum.api.gateway import guarded
from locum.api.observing import Observed
from locum.embedded.supervisor import cancel
from locum.engine.background import Background
from locum.engine.queue import Queue
from locum.engine.runner import Runner
from locum.models.opening import open_models
from locum.models.slots import FairSlots
from locum.models.tokens import TokenCounter
from locum.outbound.fetch import Fetcher
from locum.retrieval.extraction import Extractor
from locum.retrieval.index import SearchIndexes
from locum.retrieval.library import Library
from locum.retrieval.opening import open_indexes
from locum.services.assistants import Assistants
from locum.services.files import Files
from locum.services.flow_drafts import Drafts
from locum.services.flow_runs import FlowRuns
from locum.services.flow_sources import SourceReader
from locum.services.flows import Flows
from locum.services.passthrough import Passthrough
from locum.services.projects import Projects
from locum.services.resources import Resources
from locum.services.retention import Retention
from locum.services.runs import Runs
from locum.services.store_files import StoreFiles
from locum.services.threads import Threads
from locum.services.uploads import Uploads
from locum.services.vector_stores import VectorStores
from locum.settings import Settings
from locum.store.database import Database
from locum.store.directory import Directory
from locum.telemetry import traces
from locum.tools.code_interpreter import Interpreter
from locum.tools.toolbox import Toolbox
from locum.vault import Vault


@dataclass(frozen=True)
class App:
    asgi: ASGIApp
    services: Services
    runner: Runner
    queue: Queue

    def begin_draining(self) -> None:
        self.services.is_draining = True
        self.queue.stop_taking()


@asynccontextmanager
async def running_app(
    settings: Settings,
    starter_ready: Callable[[], Awaitable[None]] | None = None,
    *,
    only_indexing: bool = False,
) -> AsyncIterator[App]:
    """`settings` must name a migrated database and a key.

    With `only_indexing` it takes no other jobs, and so leaves alone what a server with other settings did.
    """
    assert settings.database_url
    assert settings.api_key
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(traces.exporting())
        fetcher = Fetcher(settings.allowed_hosts)
        stack.push_async_callback(fetcher.close)
        db = await stack.enter_async_context(
            Database.open(settings.database_url, settings.database_connections)
        )
        vault = Vault(settings.secret_key)
        directory = await stack.enter_async_context(Directory.open(db, vault))
        models = await stack.enter_async_context(open_models(settings, starter_ready, directory.project))
        indexes = await stack.enter_async_context(open_indexes(settings, db))

        interpreter = Interpreter(db, settings)
        stack.push_async_callback(interpreter.close)

        toolbox = Toolbox(settings, db, fetcher, vault, directory.project)
        stack.push_async_callback(toolbox.close)
        facilities = Facilities(
            db,
            models,
            TokenCounter(),
            fetcher,
            Library(db, indexes),
            toolbox,
            interpreter,
            _prompt_slots(settings),
        )
        runner = Runner(facilities, settings, directory)
        reader = SourceReader(facilities, Extractor(1))
        stack.push_async_callback(reader.close)
        projects, flows = Projects(db, vault, settings), Flows(db, settings.max_loop_iterations)
        services = _services(facilities, indexes, runner, directory, projects, flows, reader)
        sweeps = (
            services.files.delete_expired,
            services.uploads.delete_expired,
            services.vector_stores.empty_expired,
            Retention(db, services.vector_stores).sweep,
        )
        background = Background(db, indexes, sweeps, settings.lease_seconds, runner.was_busy_lately)
        queue = Queue(db, runner, [background.register])
        duties = (runner.keep_leases, queue.serve, background.serve)
        for duty in (background.serve_indexing,) if only_indexing else duties:
            stack.push_async_callback(cancel, asyncio.create_task(duty()))
        stack.push_async_callback(runner.hand_over)
        asgi = Observed(guarded(application.create(services), directory, settings))
        yield App(asgi, services, runner, queue)


def _prompt_slots(settings: Settings) -> Callable[[str], FairSlots]:
    limits = [
        settings.model_concurrency,
        *(each.concurrency or 0 for each in settings.file.backends.values()),
    ]
    return lru_cache(256)(lambda _: FairSlots(2 * max(limits)))


def _services(
    facilities: Facilities,
    indexes: SearchIndexes,
    runner: Runner,
    directory: Directory,
    projects: Projects,
    flows: Flows,
    reader: SourceReader,
) -> Services:
    db, models = facilities.db, facilities.models
    store_files = StoreFiles(db, indexes)
    vector_stores = VectorStores(db, indexes, facilities.library, store_files)
    files = Files(db, store_files)
    resources = Resources(vector_stores, store_files)
    threads = Threads(db, facilities.fetcher, resources)
    runs = Runs(facilities, runner, threads, resources, flows)
    return Services(
        db=db,
        models=models,
        directory=directory,
        projects=projects,
        assistants=Assistants(db, models, resources, facilities.toolbox, flows),
        threads=threads,
        runs=runs,
        passthrough=Passthrough(models, facilities.fetcher, db),
        files=files,
        uploads=Uploads(db, files),
        vector_stores=vector_stores,
        store_files=store_files,
        flows=flows,
        flow_runs=FlowRuns(db, flows, runs, reader, runner.expiry),
        drafts=Drafts(db, models, flows),
    )
