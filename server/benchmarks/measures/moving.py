"""Importing and exporting one long thread."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import psutil

from benchmarks.bench import Bench
from benchmarks.processes import BenchmarkError, Tree
from benchmarks.report import Row
from benchmarks.servers.base import Site
from benchmarks.servers.locum import COMMAND, environment

_BETWEEN_READINGS_SECONDS = 0.05
_FLAT = 1.1
_TEXT = "A sentence of the length that people write to an assistant, give or take. " * 4


@dataclass(frozen=True)
class _Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


async def import_and_export(bench: Bench) -> AsyncIterator[Row]:
    """The whole command, from its start. The messages are one array on one line, newest first, three to a
    second. CPU includes the database's; memory is the command's peak."""
    many = bench.sizes.imported
    (few_in, few_out), (many_in, many_out) = [await _moved(bench, count) for count in (many // 10, many)]
    for verb, few, most in (("Importing", few_in, many_in), ("Exporting", few_out, many_out)):
        yield Row(f"{verb} {many // 10:,} messages, s", few.seconds)
        yield Row(f"{verb} {many:,} messages, s", most.seconds, ("<", 60))
        yield Row("  CPU, s", most.cpu_seconds)
        yield Row("  memory, MiB", most.megabytes)
        yield Row(f"  times that for {many // 10:,}", most.megabytes / few.megabytes, ("<=", _FLAT))


async def _moved(bench: Bench, count: int) -> tuple[_Cost, _Cost]:
    async with bench.site("moving") as (site, database):
        await asyncio.to_thread(_write_messages, site.folder / "saved.json", count)
        costs = (
            await _cost(site, database, "import", "saved.json"),
            await _cost(site, database, "export", "out"),
        )
        async with asyncpg.create_pool(site.database_url, min_size=1) as db:
            ids = await db.fetchval("SELECT array_agg(id ORDER BY seq) FROM messages")
        exported = (site.folder / "out/messages.jsonl").read_bytes().count(b"\n")
    if ids != [f"msg_{number}" for number in range(count)] or exported != count:
        raise BenchmarkError("Messages were lost, or are out of order.")
    return costs


def _write_messages(path: Path, count: int) -> None:
    with path.open("w") as file:
        for number in reversed(range(count)):
            message = {
                "id": f"msg_{number}",
                "object": "thread.message",
                "created_at": 1_700_000_000 + number // 3,
                "assistant_id": None,
                "thread_id": "thread_long",
                "run_id": None,
                "role": "user",
                "content": [{"type": "text", "text": {"value": _TEXT, "annotations": []}}],
                "attachments": [],
                "metadata": {},
            }
            file.write(("[" if number == count - 1 else ",") + json.dumps(message))
        file.write("]")


async def _cost(site: Site, database: Tree, *arguments: str) -> _Cost:
    log, before, began = site.folder / "command.log", database.cpu_seconds(), time.perf_counter()
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *COMMAND, *arguments, env=environment(site), cwd=site.folder, stdout=output, stderr=output
        )
    command, peak, cpu = Tree(process.pid), 0.0, 0.0
    while process.returncode is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, command.resident_bytes()), max(cpu, command.cpu_seconds())
        await asyncio.sleep(_BETWEEN_READINGS_SECONDS)
    if process.returncode:
        raise BenchmarkError(f"locum {arguments[0]} failed:\n{log.read_text()[-3000:]}")
    return _Cost(time.perf_counter() - began, cpu + database.cpu_seconds() - before, peak / 2**20)
