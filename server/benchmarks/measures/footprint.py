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

_SIZE = "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables"
_IDLE_SECONDS = 0.5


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
    yield Row("Start to ready, s", medians(starts, lambda found: found[0]), best="lowest")
    yield Row("Idle memory, MiB", medians(starts, lambda found: found[1]), best="lowest")


async def storage(bench: Bench) -> AsyncIterator[Row]:
    """How much all tables and indexes grow, as they lie on disk and after `VACUUM FULL`.

    Only Locum takes the long thread: a peer whose storage grows with the square of the turns needs minutes.
    """
    count = bench.sizes.stored_turns
    short = {kind.name: await _stored(bench, kind, count) for kind in bench.kinds}
    on_disk, compacted = await _stored(bench, Locum, 10 * count)
    yield Row(
        f"Stored a turn, {count:,} turns, kB", {name: kb for name, (kb, _) in short.items()}, ("<", 4.9)
    )
    yield Row("  after VACUUM FULL", {name: kb for name, (_, kb) in short.items()}, ("<", 4.9))
    yield Row(f"Stored a turn, {10 * count:,} turns, kB", on_disk, ("<", 6))
    yield Row("  after VACUUM FULL", compacted, ("<", 6))
    yield Row(f"  times that at {count:,} turns", compacted / short[Locum.name][1], ("<=", 1.1))


async def _stored(bench: Bench, kind: type[Server], count: int) -> tuple[float, float]:
    async with bench.fresh(kind) as server, asyncpg.create_pool(server.site.database_url, min_size=1) as db:
        # A first turn makes whatever is made only once.
        await server.turn(Question())
        await db.execute("VACUUM FULL")
        before = await db.fetchval(_SIZE)
        thread = await server.new_thread()
        for _ in range(count):
            await server.turn(Question(), thread)
        await asyncio.sleep(_IDLE_SECONDS)
        on_disk = await db.fetchval(_SIZE)
        await db.execute("VACUUM FULL")
        return (on_disk - before) / count / 1000, (await db.fetchval(_SIZE) - before) / count / 1000
