"""What loading files costs the rest of the server."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Callable

import numpy as np

from benchmarks.bench import Bench
from benchmarks.corpus import Corpus
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.script import Question
from benchmarks.servers.locum import COMMAND, Locum, environment
from benchmarks.stores import upload
from locum.embedded.supervisor import Command, run

_BETWEEN_TURNS_SECONDS = 0.05
_BETWEEN_READINGS_SECONDS = 0.02
_MB = 2**20


async def ingest(bench: Bench) -> AsyncIterator[Row]:
    """One client chats while `locum ingest` loads PDFs with the default embedder, and before it does."""
    count = bench.sizes.pdfs
    async with bench.fresh(Locum, own_embedder=True) as locum:
        folder = locum.site.folder
        (folder / "pdfs").mkdir()
        Corpus(bench.language, count, seed=0).write_pdfs(folder / "pdfs")
        await locum.turn(Question())
        began = time.perf_counter()
        idle = await _chat_p95(locum, lambda: time.perf_counter() - began > 5 * bench.sizes.seconds)
        arguments = [*COMMAND, "ingest", "pdfs", "--url", locum.http.url]
        command = Command(arguments, folder, folder / "ingest.log", environment(locum.site))
        began = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            busy = await _chat_p95(locum, group.create_task(run(command, "locum ingest failed.")).done)
        seconds = time.perf_counter() - began
        (store,) = (await locum.http.get("/vector_stores"))["data"]
    if store["file_counts"]["completed"] != count:
        raise BenchmarkError(f"Not every PDF was indexed: {store['file_counts']}")
    yield Row(f"Loading {count:,} one-page PDFs, s", seconds)
    yield Row("  a turn meanwhile, p95, ms", busy)
    yield Row("  times that on the idle server", busy / idle, ("<=", 2))


async def large_file(bench: Bench) -> AsyncIterator[Row]:
    """The most that the server's resident memory rises while a file of random bytes goes in and comes out."""
    async with bench.fresh(Locum) as locum:
        await _round_trip(locum, 1)
        idle = peak = locum.process.resident_bytes()
        began = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            trip = group.create_task(_round_trip(locum, bench.sizes.file_mb))
            while not trip.done():
                peak = max(peak, locum.process.resident_bytes())
                await asyncio.sleep(_BETWEEN_READINGS_SECONDS)
        seconds = time.perf_counter() - began
    yield Row(f"A file of {bench.sizes.file_mb} MB in and out, s", seconds)
    yield Row("  extra memory in the server, MB", (peak - idle) / _MB, ("<", 100))


async def _chat_p95(locum: Locum, is_over: Callable[[], bool]) -> float:
    times: list[float] = []
    while not times or not is_over():
        began = time.perf_counter()
        await locum.turn(Question())
        times.append(1000 * (time.perf_counter() - began))
        await asyncio.sleep(_BETWEEN_TURNS_SECONDS)
    return float(np.percentile(times, 95))


async def _round_trip(locum: Locum, megabytes: int) -> None:
    sent, received = hashlib.sha256(), hashlib.sha256()

    async def blocks() -> AsyncIterator[bytes]:
        for number in range(megabytes):
            sent.update(block := np.random.default_rng(number).bytes(_MB))
            yield block

    file_id = await upload(locum, "large.txt", blocks())
    async with locum.http.request("GET", f"/files/{file_id}/content") as response:
        async for block in response.content.iter_any():
            received.update(block)
    if sent.digest() != received.digest():
        raise BenchmarkError("The file came back changed.")
