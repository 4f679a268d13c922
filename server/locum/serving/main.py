"""`locum serve`: brings up what the settings do not name, then serves."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack, suppress
from functools import partial

from msgspec.structs import replace

from locum.app import App, running_app
from locum.domain.errors import RunFailed, SetupError
from locum.domain.projects import new_secret
from locum.embedded.data_folder import claim_data_folder, kept_secret
from locum.embedded.postgres import embedded_postgres
from locum.embedded.secret_key import with_secret_key
from locum.embedded.starter import Starter, with_models
from locum.serving import http
from locum.serving.banner import banner
from locum.serving.workers import keep_worker
from locum.settings import Settings
from locum.store.migrate import migrate

log = logging.getLogger("locum")


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    with http.listen(host, port) as listener:
        http.run(partial(_serve, settings, host, listener, workers))


async def _serve(
    given: Settings, host: str, listener: socket.socket, workers: int, stopping: http.Stopping
) -> None:
    async with AsyncExitStack() as stack:
        settings = await _with_storage(given, stack)
        settings, starter = await with_models(settings, stack)
        app = await stack.enter_async_context(running_app(settings, starter.ready if starter else None))

        key = None if given.api_key else settings.api_key
        port = listener.getsockname()[1]
        model = await _default_model(app)
        print(banner(host, port, key, model, is_starter=bool(starter), prefix=settings.prefix), flush=True)

        fellows = asyncio.create_task(_keep_workers(workers - 1, settings, listener, stopping, starter))
        await http.serve(app, listener, stopping, settings.drain_seconds)
        await fellows


async def _with_storage(settings: Settings, stack: AsyncExitStack) -> Settings:
    folder, url = settings.data_folder, settings.database_url
    if url is None:
        stack.enter_context(claim_data_folder(folder))
        url = await stack.enter_async_context(embedded_postgres(folder))
        settings = with_secret_key(settings)
    await migrate(url)
    key = settings.api_key or kept_secret(folder, "api-key", new_secret)
    return replace(settings, database_url=url, api_key=key)


async def _default_model(app: App) -> str | None:
    """A back end that is not up yet is no reason not to start."""
    models = app.services.models
    await models.names()
    problems = [source.problem for source in models.sources if source.problem]
    for problem in problems:
        log.warning("%s", str(problem).replace(", then create the run again", ""))
    try:
        return await models.default_name()
    except RunFailed as failure:
        if not problems:
            log.warning("%s", failure)
        return None


async def _keep_workers(
    count: int, settings: Settings, listener: socket.socket, stopping: http.Stopping, starter: Starter | None
) -> None:
    if count and starter:
        # Only this process can make a run wait for the starter model, so it serves alone until then.
        await http.first_of(stopping.asked.wait(), _until_ready(starter))
    await asyncio.gather(*(keep_worker(settings, listener, stopping) for _ in range(count)))


async def _until_ready(starter: Starter) -> None:
    while True:
        with suppress(SetupError):
            return await starter.ready()
        await asyncio.sleep(60)
