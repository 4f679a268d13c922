"""One real Postgres for a test run, and a migrated database of its own for whoever asks."""

import asyncio
import itertools
from contextlib import contextmanager
from urllib.parse import urlsplit

import asyncpg
from anyio.from_thread import start_blocking_portal

from locum.embedded.postgres import embedded_postgres
from locum.store.migrate import migrate


class Cluster:
    def __init__(self, url, portal):
        self.url = url
        self._portal = portal
        self._numbers = itertools.count()

    def url_of(self, database):
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}/{database}?{parts.query}"

    def fetch(self, url, query, *args):
        async def run():
            connection = await asyncpg.connect(url)
            try:
                return await connection.fetch(query, *args)
            finally:
                await connection.close()

        return self._portal.call(run)

    def empty_database(self):
        name = f"test_{next(self._numbers)}"
        self.fetch(self.url, f"CREATE DATABASE {name}")
        return self.url_of(name)

    def migrated_database(self):
        url = self.empty_database()
        self._portal.call(migrate, url)
        return url


@contextmanager
def running_cluster(folder):
    with (
        start_blocking_portal(backend_options={"loop_factory": asyncio.new_event_loop}) as portal,
        portal.wrap_async_context_manager(embedded_postgres(folder)) as url,
    ):
        yield Cluster(url, portal)
