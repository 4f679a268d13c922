"""The one place where Locum's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from litestar.types import ASGIApp

from locum.agents.facilities import Facilities
from locum.api import application
from locum.api.call import Services
from locum.api.gateway import Gateway
from locum.embedded.supervisor import cancel
from locum.engine.queue import Queue
from locum.engine.runner import Runner
from locum.models.opening import open_models
from locum.models.tokens import TokenCounter
from locum.outbound.fetch import Fetcher
from locum.services.assistants import Assistants
from locum.services.passthrough import Passthrough
from locum.services.runs import Runs
from locum.services.threads import Threads
from locum.settings import Settings
from locum.store.database import Database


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
    settings: Settings, starter_ready: Callable[[], Awaitable[None]] | None = None
) -> AsyncIterator[App]:
    """`settings` must name a migrated database and a key."""
    assert settings.database_url
    assert settings.api_key
    async with AsyncExitStack() as stack:
        fetcher = Fetcher(settings.allowed_hosts)
        stack.push_async_callback(fetcher.close)
        db = await stack.enter_async_context(
            Database.open(settings.database_url, settings.database_connections)
        )
        models = await stack.enter_async_context(open_models(settings, starter_ready))

        runner = Runner(Facilities(db, models, TokenCounter(), fetcher), settings)
        queue = Queue(db, runner, [])
        for duty in (runner.keep_leases, queue.serve):
            stack.push_async_callback(cancel, asyncio.create_task(duty()))
        stack.push_async_callback(runner.hand_over)

        threads = Threads(db, fetcher)
        services = Services(
            db=db,
            models=models,
            assistants=Assistants(db, models),
            threads=threads,
            runs=Runs(db, runner, models, threads),
            passthrough=Passthrough(models, fetcher),
        )
        yield App(Gateway(application.create(services), settings.api_key), services, runner, queue)
