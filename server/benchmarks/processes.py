"""Starts HTTP servers as child processes, and reads what a tree of processes uses."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil

_START_SECONDS = 180
_STOP_SECONDS = 20


class BenchmarkError(Exception):
    """A server did not start or gave a wrong answer, so its figures would mean nothing."""


@dataclass(frozen=True)
class Tree:
    """A process with all its descendants."""

    pid: int

    def cpu_seconds(self) -> float:
        """A child that has exited is in its parent's count."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def resident_bytes(self) -> float:
        return self._total(lambda process: process.memory_info().rss)

    def _total(self, read: Callable[[psutil.Process], float]) -> float:
        root, total = psutil.Process(self.pid), 0.0
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += read(process)
        return total


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str]
    ready_url: str


def module_launch(module: str, arguments: Sequence[str], port: int) -> Launch:
    """One of the benchmarks' own servers."""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    return Launch(
        [sys.executable, "-m", module, *arguments], environment, f"http://127.0.0.1:{port}/v1/models"
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@asynccontextmanager
async def running(launch: Launch, folder: Path) -> AsyncIterator[tuple[Tree, float]]:
    """Yields the process once it is ready, and the seconds that this took."""
    log = folder / "output.log"
    began = time.perf_counter()
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *launch.arguments, env=launch.environment, cwd=folder, stdout=output, stderr=output
        )
    try:
        while not await _answers(launch.ready_url):
            if process.returncode is not None or time.perf_counter() - began > _START_SECONDS:
                raise BenchmarkError(f"{folder.name} did not start:\n{log.read_text()[-3000:]}")
            await asyncio.sleep(0.02)
        yield Tree(process.pid), time.perf_counter() - began
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
            try:
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            except TimeoutError:
                process.kill()
                await process.wait()


async def _answers(url: str) -> bool:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(_START_SECONDS)) as response:
            return response.ok
    except aiohttp.ClientError:
        return False
