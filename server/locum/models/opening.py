"""Builds the catalog that the settings describe."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from locum.models.backend import Backend
from locum.models.catalog import Catalog
from locum.settings import Settings


@asynccontextmanager
async def open_models(
    settings: Settings, starter_ready: Callable[[], Awaitable[None]] | None
) -> AsyncIterator[Catalog]:
    assert settings.model_url
    backend = Backend(
        settings.model_url,
        settings.model_api_key,
        concurrency=settings.model_concurrency,
        timeout=settings.model_timeout,
        ready=starter_ready,
    )
    try:
        yield Catalog(backend, settings.model, settings.context_window, fixed=starter_ready is not None)
    finally:
        await backend.close()
