"""The connection pool, and what an outage looks like to the rest of Locum."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol, TypeVar

import asyncpg
import msgspec
from pgvector import HalfVector

from locum.domain.errors import Unavailable

T = TypeVar("T")

CONNECT_SECONDS = 5
_UNREACHABLE = "The database is not reachable. Try again shortly."
OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InternalClientError,
)


class Executor(Protocol):
    """The pool, where each statement commits alone, or a connection inside the caller's transaction."""

    async def fetch(self, query: str, /, *args: object) -> list[asyncpg.Record]: ...

    async def fetchrow(self, query: str, /, *args: object) -> asyncpg.Record | None: ...

    async def fetchval(self, query: str, /, *args: object) -> Any: ...

    async def execute(self, query: str, /, *args: object) -> str: ...


class Database:
    """An `Executor` that raises `Unavailable` while Postgres is away, and reconnects once it is back."""

    def __init__(self, url: str, pool: asyncpg.Pool) -> None:
        self.url = url
        self._pool = pool

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, size: int = 10) -> AsyncIterator["Database"]:
        pool = await asyncpg.create_pool(
            url,
            min_size=1,
            max_size=size,
            timeout=CONNECT_SECONDS,
            init=_install_codecs,
            reset=_keep_session,
            max_cached_statement_lifetime=0,
            statement_cache_size=256,
            server_settings={"application_name": "locum", "jit": "off"},
        )
        try:
            yield cls(url, pool)
        finally:
            pool.terminate()

    async def connect(self) -> asyncpg.Connection:
        """A connection outside the pool, for listening. The caller closes it."""
        return await asyncpg.connect(
            self.url, timeout=CONNECT_SECONDS, server_settings={"application_name": "locum"}
        )

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[asyncpg.Connection]:
        try:
            connection: Any = await self._pool.acquire()
        except OUTAGES as error:
            raise Unavailable(_UNREACHABLE) from error
        try:
            yield connection
        except OUTAGES as error:
            raise Unavailable(_UNREACHABLE, outcome_unknown=True) from error
        except asyncpg.InterfaceError as error:
            # asyncpg has no class of its own for using a connection that has just been lost.
            if "closed" not in str(error) and "released back" not in str(error):
                raise
            raise Unavailable(_UNREACHABLE, outcome_unknown=True) from error
        finally:
            await self._pool.release(connection)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[asyncpg.Connection]:
        async with self.connection() as connection, connection.transaction():
            yield connection

    def atomically(self, *, several: bool) -> AbstractAsyncContextManager[asyncpg.Connection]:
        """A single statement is atomic already, and saves the two round trips of a transaction."""
        return self.transaction() if several else self.connection()

    async def fetch(self, query: str, /, *args: object) -> list[asyncpg.Record]:
        async with self.connection() as connection:
            return await connection.fetch(query, *args)

    async def fetchrow(self, query: str, /, *args: object) -> asyncpg.Record | None:
        async with self.connection() as connection:
            return await connection.fetchrow(query, *args)

    async def fetchval(self, query: str, /, *args: object) -> Any:
        async with self.connection() as connection:
            return await connection.fetchval(query, *args)

    async def execute(self, query: str, /, *args: object) -> str:
        async with self.connection() as connection:
            return await connection.execute(query, *args)


async def patiently(work: Callable[[], Awaitable[T]]) -> T:
    """Waits out an outage of the database. `work` must be safe to repeat."""
    while True:
        try:
            return await work()
        except Unavailable:
            await asyncio.sleep(random.uniform(0.1, 0.5))


def load(row: asyncpg.Record, kind: type[T]) -> T:
    """Builds a struct from the columns of the same names, and from the fields inside a `settings` column."""
    return msgspec.convert({**row.get("settings", {}), **row}, kind)


async def _install_codecs(connection: asyncpg.Connection) -> None:
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=msgspec.json.encode, decoder=msgspec.json.decode
    )
    # Hosted databases keep extensions in a schema of their own. Before the first migration there is none.
    if schema := await connection.fetchval(
        "SELECT nspname FROM pg_extension, pg_namespace n WHERE n.oid = extnamespace AND extname = 'vector'"
    ):
        await connection.set_type_codec(
            "halfvec",
            schema=schema,
            format="binary",
            encoder=HalfVector.to_binary,
            decoder=HalfVector.from_binary,
        )


async def _keep_session(connection: asyncpg.Connection) -> None:
    """Locum leaves no session state behind, so asyncpg's reset would be a wasted round trip."""
