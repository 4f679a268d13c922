"""Watching real processes from the outside."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress

import psutil


async def eventually(condition, seconds=30):
    """Another process's death or file gives no signal to wait on."""
    async with asyncio.timeout(seconds):
        while not (result := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return result


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def descendants(pid):
    with suppress(psutil.NoSuchProcess):
        return set(alive(psutil.Process(pid).children(recursive=True)))
    return set()


def with_argument(argument, processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if argument in process.cmdline():
                found.append(process)
    return found


@asynccontextmanager
async def python(code, *arguments):
    """Stands in for a Locum that the test is going to kill."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def kill(locum, *, watchdogs_too):
    """Returns the processes that it had started."""
    children = descendants(locum.pid)
    if watchdogs_too:
        for watchdog in with_argument("locum-watchdog", children):
            watchdog.kill()
    locum.kill()
    await locum.wait()
    return children
