"""How a command gets to the database, whether or not a server is running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from locum.embedded.postgres import reached_postgres
from locum.settings import Settings
from locum.store.database import Database
from locum.store.migrate import migrate


@asynccontextmanager
async def reached_url(settings: Settings) -> AsyncIterator[str]:
    """The database as it is, without migrating it."""
    if settings.database_url:
        yield settings.database_url
    else:
        async with reached_postgres(settings.data_folder) as url:
            yield url


@asynccontextmanager
async def reached_database(settings: Settings) -> AsyncIterator[Database]:
    async with reached_url(settings) as url:
        await migrate(url)
        async with Database.open(url, settings.database_connections) as db:
            yield db
