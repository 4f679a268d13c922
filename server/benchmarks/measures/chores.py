"""The paths beside a turn, each at a usual size and at ten times that."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from statistics import median

from benchmarks.bench import Bench
from benchmarks.corpus import CHUNKING, Corpus
from benchmarks.measures.lists import fill
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.servers.locum import COMMAND, Locum
from benchmarks.stores import Store, upload

# Time may grow as the job does, with some room for noise.
_LINEAR = 12

Work = Callable[[], Awaitable[object]]


async def chores(bench: Bench) -> AsyncIterator[Row]:
    for label, size, prepare in _CHORES:
        times = []
        for scaled in (size, 10 * size):
            async with bench.fresh(Locum) as locum:
                await (await prepare(bench, locum, size // 10))()
                times.append(await _milliseconds(await prepare(bench, locum, scaled)))
        yield Row(f"{label.format(size)}, ms", times[0])
        yield Row("  ten times that, ms", times[1], ("<=", _LINEAR * times[0]))


async def command_line(bench: Bench) -> AsyncIterator[Row]:
    async def ask_for_help() -> None:
        process = await asyncio.create_subprocess_exec(*COMMAND, "--help", stdout=asyncio.subprocess.PIPE)
        if b"serve" not in (await process.communicate())[0]:
            raise BenchmarkError("`locum --help` does not list its commands.")

    yield Row("locum --help, ms", median([await _milliseconds(ask_for_help) for _ in range(9)]))


async def _milliseconds(work: Work) -> float:
    began = time.perf_counter()
    await work()
    return 1000 * (time.perf_counter() - began)


async def _uploading(bench: Bench, locum: Locum, megabytes: int) -> Work:
    content = os.urandom(megabytes << 20)

    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(content), 2**20):
            yield content[start : start + 2**20]

    return lambda: upload(locum, "data.bin", pieces())


async def _deleting_a_store(bench: Bench, locum: Locum, chunks: int) -> Work:
    store = await Store.load(
        locum, Corpus(bench.language, chunks, seed=1).files(), chunking_strategy=CHUNKING
    )
    return lambda: locum.http.delete(f"/vector_stores/{store.id}")


async def _deleting_a_thread(bench: Bench, locum: Locum, messages: int) -> Work:
    thread = await locum.new_thread(bench.language.history(messages))
    return lambda: locum.http.delete(f"/threads/{thread}")


async def _finding_a_thread(bench: Bench, locum: Locum, threads: int) -> Work:
    """The console's search, for a text that only the oldest thread has."""
    await fill(locum, threads, 10)

    async def find() -> None:
        page = {"data": [], "last_id": "", "has_more": True}
        while page["has_more"] and not page["data"]:
            page = await locum.http.get(f"/locum/threads?query=message+7&after={page['last_id']}")
        if not page["data"]:
            raise BenchmarkError("The console's search did not find the thread.")

    return find


_CHORES = (
    ("Uploading {} MB", 10, _uploading),
    ("Deleting a store of {:,} chunks", 3000, _deleting_a_store),
    ("Deleting a thread of {:,} messages", 1000, _deleting_a_thread),
    ("The console's search of {:,} threads", 10_000, _finding_a_thread),
)
