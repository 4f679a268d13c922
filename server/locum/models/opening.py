"""Builds the catalog that the settings describe."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from locum.domain.projects import Profile
from locum.models.backend import Backend
from locum.models.catalog import Catalog
from locum.models.chat import OwnKey
from locum.models.providers import Provider
from locum.models.sources import Source
from locum.settings import Settings
from locum.settings_file import ENVIRONMENT_BACKEND, BackendEntry


def _unrestricted(project: int) -> Profile:
    return Profile(id=project, name="")


@asynccontextmanager
async def open_models(
    settings: Settings,
    starter_ready: Callable[[], Awaitable[None]] | None,
    profile: Callable[[int], Profile] = _unrestricted,
) -> AsyncIterator[Catalog]:
    def own_key(backend: str) -> OwnKey:
        return lambda project: profile(project).upstream_key(backend)

    async with AsyncExitStack() as stack:
        sources = []
        if settings.model_url:
            backend = Backend(
                settings.model_url,
                settings.model_api_key,
                own_key(ENVIRONMENT_BACKEND),
                concurrency=settings.model_concurrency,
                timeout=settings.model_timeout,
                ready=starter_ready,
            )
            stack.push_async_callback(backend.close)
            starter = settings.model if starter_ready else None
            sources.append(Source(ENVIRONMENT_BACKEND, backend, starter=starter))
        for name, entry in settings.file.backends.items():
            transport = _transport(name, entry, own_key(name), settings)
            stack.push_async_callback(transport.close)
            sources.append(Source(name, transport, discover=entry.discover))
        default = settings.model or settings.file.default_model
        yield Catalog(sources, settings.file.models, default, settings.context_window, profile)


def _transport(name: str, entry: BackendEntry, own_key: OwnKey, settings: Settings) -> Backend | Provider:
    key = os.environ[entry.api_key_env].strip() if entry.api_key_env else None
    concurrency = entry.concurrency or settings.model_concurrency
    timeout = entry.timeout or settings.model_timeout
    if entry.provider != "openai":
        return Provider(name, entry, key, own_key, concurrency=concurrency, timeout=timeout)
    assert entry.url
    return Backend(entry.url, key, own_key, concurrency=concurrency, timeout=timeout)
