"""What a server takes up: memory, time to start, and disk."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial

import asyncpg

from benchmarks.bench import Bench, medians
from benchmarks.processes import Tree
from benchmarks.report import Row
from benchmarks.script import Question
from benchmarks.servers.base import Server, Site
from benchmarks.servers.locum import Locum
from benchmarks.servers.relay import Relay

_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
_IDLE_SECONDS = 0.5
# Tables grow by whole pages, which blurs the figure for 100 turns by about a tenth.
_FLAT = 1.1


async def start(bench: Bench) -> AsyncIterator[Row]:
    """The server alone, on a database that is running and set up. Memory is read after one turn."""

    async def once(kind: type[Server], site: Site, database: Tree) -> tuple[float, float]:
        async with bench.start(kind, site, database) as server:
            await server.turn(Question())
            await asyncio.sleep(_IDLE_SECONDS)
            return server.start_seconds, server.process.resident_bytes() / 2**20

    async with AsyncExitStack() as stack:
        places = {kind: await stack.enter_async_context(bench.site(kind.name)) for kind in bench.kinds}
        starts = await bench.rounds({kind.name: partial(once, kind, *places[kind]) for kind in places})
    yield Row("Start to ready, s", medians(starts, lambda found: found[0]), ("<=", 1), "lowest")
    yield Row("Idle memory, MiB", medians(starts, lambda found: found[1]), ("<=", 1), "lowest")


async def storage(bench: Bench) -> AsyncIterator[Row]:
    """How much all tables and indexes grow on disk. Dead rows count: nothing vacuums but autovacuum.

    Only Locum takes the long thread: a peer whose storage grows with the square of the turns needs minutes.
    """
    count = bench.sizes.stored_turns
    short = {kind.name: await _stored(bench, kind, count) for kind in bench.kinds if kind is not Relay}
    long = await _stored(bench, Locum, 10 * count)
    yield Row(f"Stored a turn on a thread of {count:,} turns, kB", short, ("<", 4.9))
    yield Row(f"Stored a turn on a thread of {10 * count:,} turns, kB", long, ("<", 6))
    yield Row(f"  times that at {count:,} turns", long / short[Locum.name], ("<=", _FLAT))


async def _stored(bench: Bench, kind: type[Server], count: int) -> float:
    async with bench.fresh(kind) as server, asyncpg.create_pool(server.site.database_url, min_size=1) as db:

        async def size_after(turns: int, thread: str | None) -> float:
            for _ in range(turns):
                await server.turn(Question(), thread)
            await asyncio.sleep(_IDLE_SECONDS)
            return float(await db.fetchval(_SIZE))

        # Earlier turns pay what is paid only once, such as the root page of each index.
        before = await size_after(2 * bench.sizes.stored_turns, None)
        return (await size_after(count, await server.new_thread()) - before) / count / 1000
