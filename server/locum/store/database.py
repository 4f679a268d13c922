"""The connection pool, and what an outage looks like to the rest of Locum."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

import asyncpg
import msgspec
from pgvector import HalfVector

from locum.domain.errors import Unavailable

log = logging.getLogger("locum")

T = TypeVar("T")

CONNECT_SECONDS = 5
_PROBE_SECONDS = 0.25
_SILENT_PROBES = 20
_STATEMENT_SECONDS = 300
_SESSION = {
    "application_name": "locum",
    "jit": "off",
    # Plans are cached. A scan that suited a table while it was nearly empty would outlive that.
    "enable_seqscan": "off",
    # A process that is paused inside a transaction loses its locks before its leases run out.
    "idle_in_transaction_session_timeout": "5s",
}
# A heartbeat need not reach the disk, and its plan from an idle hour would not do for a burst.
_HEARTBEAT_SESSION = _SESSION | {"synchronous_commit": "off", "plan_cache_mode": "force_custom_plan"}
_UNREACHABLE = "The database is not reachable. Try again shortly."
# Postgres itself said that it undid the statement.
_REFUSALS = (
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.DeadlockDetectedError,
)
_OUTAGES = (
    *_REFUSALS,
    Unavailable,
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.InternalClientError,
)


def is_outage(error: BaseException | None) -> bool:
    if isinstance(error, asyncpg.InterfaceError):
        # asyncpg has no class of its own for using a connection that has just been lost.
        return "closed" in str(error) or "released back" in str(error)
    return isinstance(error, _OUTAGES)


class Executor(Protocol):
    """The pool, where each statement commits alone, or a connection inside the caller's transaction."""

    async def fetch(self, query: str, /, *args: object) -> list[asyncpg.Record]: ...

    async def fetchrow(self, query: str, /, *args: object) -> asyncpg.Record | None: ...

    async def fetchval(self, query: str, /, *args: object) -> Any: ...

    async def execute(self, query: str, /, *args: object) -> str: ...


class Pool:
    """An `Executor` that raises `Unavailable` while Postgres is away, and reconnects once it is back.

    A statement that begins with SELECT must write nothing: its failure is reported as safe to retry.
    """

    def __init__(self, connect: Callable[[], Coroutine[Any, Any, asyncpg.Connection]], size: int) -> None:
        self._pool = asyncpg.create_pool(
            min_size=0,
            max_size=size,
            connect=lambda *_, **__: connect(),
            init=install_codecs,
            reset=_keep_session,
        )

    @asynccontextmanager
    async def connection(self, *, may_commit: bool = True) -> AsyncIterator[asyncpg.Connection]:
        connection: Any = None
        try:
            connection = await self._pool.acquire()
            yield connection
        except Exception as error:
            if isinstance(error, Unavailable) or not is_outage(error):
                raise
            if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
                # After a failover, the address may lead to the new primary.
                await self._pool.expire_connections()
            unknown = may_commit and connection is not None and not isinstance(error, _REFUSALS)
            raise Unavailable(_UNREACHABLE, outcome_unknown=unknown) from error
        finally:
            if connection is not None:
                # asyncpg discards a connection that it cannot take back, and the work on it stands.
                with suppress(Exception):
                    await self._pool.release(connection)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[asyncpg.Connection]:
        is_committing = False
        try:
            async with self.connection() as connection, connection.transaction():
                yield connection
                is_committing = not connection.is_closed()
        except Unavailable as error:
            error.outcome_unknown &= is_committing
            raise

    def atomically(self, *, several: bool) -> AbstractAsyncContextManager[asyncpg.Connection]:
        """A single statement is atomic already, and saves the two round trips of a transaction."""
        return self.transaction() if several else self.connection()

    async def fetch(self, query: str, /, *args: object) -> list[asyncpg.Record]:
        async with self._connection_for(query) as connection:
            return await connection.fetch(query, *args)

    async def fetchrow(self, query: str, /, *args: object) -> asyncpg.Record | None:
        async with self._connection_for(query) as connection:
            return await connection.fetchrow(query, *args)

    async def fetchval(self, query: str, /, *args: object) -> Any:
        async with self._connection_for(query) as connection:
            return await connection.fetchval(query, *args)

    async def execute(self, query: str, /, *args: object) -> str:
        async with self._connection_for(query) as connection:
            return await connection.execute(query, *args)

    def _connection_for(self, query: str) -> AbstractAsyncContextManager[asyncpg.Connection]:
        return self.connection(may_commit=not query[:32].lstrip().startswith("SELECT"))


class Database(Pool):
    """The pool, with a watch that turns a Postgres that has gone silent into an ordinary outage."""

    def __init__(self, url: str, size: int) -> None:
        super().__init__(self.connect, size)
        self.url = url
        # One connection that requests cannot crowd out, for heartbeats. They must wait for no lock.
        self.reserved = Pool(lambda: self._connect(_HEARTBEAT_SESSION), 1)
        self.is_reachable = True
        self._is_silent = False
        self._connections: WeakSet[asyncpg.Connection] = WeakSet()

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, size: int = 10) -> AsyncIterator["Database"]:
        db = cls(url, size)
        pools = await db._pool, await db.reserved._pool
        watch = asyncio.create_task(db._watch())
        try:
            yield db
        finally:
            watch.cancel()
            for pool in pools:
                pool.terminate()
            await asyncio.wait([watch])

    async def connect(self) -> asyncpg.Connection:
        """A connection outside the pool. The caller closes it, and so does the watch."""
        if self._is_silent:
            raise Unavailable(_UNREACHABLE)
        return await self._connect(_SESSION)

    async def _connect(self, session: dict[str, str]) -> asyncpg.Connection:
        try:
            connection = await asyncpg.connect(
                self.url,
                timeout=CONNECT_SECONDS,
                command_timeout=_STATEMENT_SECONDS,
                max_cached_statement_lifetime=0,
                statement_cache_size=256,
                server_settings=session,
            )
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise Unavailable(_UNREACHABLE) from error
        self._connections.add(connection)
        return connection

    async def _watch(self) -> None:
        while True:
            problem = await self._probe()
            if problem and self.is_reachable:
                log.warning("The database is not reachable (%s). Requests get 503 until it is.", problem)
            elif not problem and not self.is_reachable:
                log.info("The database is reachable again")
            self.is_reachable = not problem
            await asyncio.sleep(_PROBE_SECONDS if problem else 2 * _PROBE_SECONDS)

    async def _probe(self) -> str | None:
        """Says what is wrong. Patience is counted in short waits, so a pause of our own uses only one."""
        answer = asyncio.create_task(self.reserved.execute("SELECT"))
        try:
            for _ in range(_SILENT_PROBES):
                if not answer.done():
                    await asyncio.wait([answer], timeout=_PROBE_SECONDS)
            failure = answer.exception() if answer.done() else TimeoutError()
        finally:
            answer.cancel()
        cause = failure and (failure.__cause__ or failure)
        self._is_silent = isinstance(cause, TimeoutError)
        if not self._is_silent:
            return None if cause is None else str(cause) or repr(cause)
        for connection in list(self._connections):
            connection.terminate()
        return "it does not answer"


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


async def install_codecs(connection: asyncpg.Connection) -> None:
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
