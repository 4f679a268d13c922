"""Pages of very long lists, against the first page of a short one."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from statistics import median

import asyncpg

from benchmarks.bench import Bench, medians
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.servers.locum import Locum

_PAGE = 20
_SHORT = 5 * _PAGE
# Through the API, filling the long lists would take minutes.
_THREADS = """
    INSERT INTO threads (project_id, id, created_at, metadata, tool_resources)
    SELECT 1, 'thread_' || n, n, '{}', '{}' FROM generate_series(1, $1::integer) n ON CONFLICT DO NOTHING
"""
_MESSAGES = """
    INSERT INTO messages
        (project_id, thread_id, id, created_at, ended_at, role, status, content, attachments, metadata)
    SELECT 1, 'thread_1', 'msg_' || n, n, n, 'user', 'completed',
        format('[{"type":"text","text":{"value":"Message %s","annotations":[]}}]', n)::json, '[]', '{}'
    FROM generate_series(1, $1::integer) n ON CONFLICT DO NOTHING
"""


async def lists(bench: Bench) -> AsyncIterator[Row]:
    messages, threads = bench.sizes.listed, bench.sizes.listed // 10
    async with AsyncExitStack() as stack:
        short, long = [await stack.enter_async_context(bench.fresh(Locum)) for _ in range(2)]
        await fill(short, _SHORT, _SHORT)
        await fill(long, threads, messages)
        cases = (
            (f"{messages:,} messages", "/threads/thread_1/messages", "msg", messages),
            (f"{threads:,} threads", "/threads", "thread", threads),
        )
        for name, path, prefix, count in cases:
            cursors = (
                f"after={prefix}_{count // 2}",
                f"before={prefix}_{count // 2}",
                f"after={prefix}_{_SHORT}",
            )
            queries = ["", "order=asc", *cursors, f"order=asc&{cursors[0]}"]
            trials = {query: partial(page_ms, bench, long, f"{path}?{query}") for query in queries}
            found = medians(
                await bench.rounds(trials | {"short": partial(page_ms, bench, short, path)}), float
            )
            first = found.pop("short")
            yield Row(f"The slowest page of {name}, ms", max(found.values()))
            yield Row(f"  times the first page of {_SHORT}", max(found.values()) / first, ("<=", 2))


async def fill(locum: Locum, threads: int, messages: int) -> None:
    """The messages are all in `thread_1`."""
    async with asyncpg.create_pool(locum.site.database_url, min_size=1) as db:
        await db.execute(_THREADS, threads)
        await db.execute(_MESSAGES, messages)


async def page_ms(bench: Bench, locum: Locum, path: str) -> float:
    times = []
    for _ in range(bench.sizes.samples):
        began = time.perf_counter()
        page = await locum.http.get(path)
        times.append(1000 * (time.perf_counter() - began))
        if len(page["data"]) != _PAGE:
            raise BenchmarkError(f"{path} gave {len(page['data'])} objects.")
    return median(times)
