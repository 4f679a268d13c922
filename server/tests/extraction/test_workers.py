import asyncio
import os
import signal
import sys
import threading
import time

import psutil
import pytest

from locum.retrieval import workers as module
from locum.retrieval.workers import WorkerCrashed, Workers

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process controls")


@pytest.fixture
async def workers():
    pool = Workers(2, memory_bytes=300_000_000)
    yield pool
    await pool.close()


async def gone(pid):
    async with asyncio.timeout(20):
        while psutil.pid_exists(pid):  # noqa: ASYNC110 - the pool reaps it, so there is nothing to wait on
            await asyncio.sleep(0.01)
    return True


async def test_one_low_priority_process_is_reused_even_after_an_error(workers):
    pid = await workers.run(os.getpid, timeout=60)
    with pytest.raises(ValueError, match="invalid literal"):
        await workers.run(int, "x", timeout=60)
    assert await workers.run(os.getpid, timeout=60) == pid != os.getpid()
    assert psutil.Process(pid).nice() == 19


async def test_a_crash_fails_only_its_own_call(workers):
    crash, neighbour, queued = await asyncio.gather(
        workers.run(signal.raise_signal, signal.SIGKILL, timeout=60),
        workers.run(time.sleep, 0.5, timeout=60),
        workers.run(abs, -1, timeout=60),
        return_exceptions=True,
    )
    assert (type(crash), neighbour, queued) == (WorkerCrashed, None, 1)


async def test_a_process_killed_while_idle_costs_no_call(workers):
    before = set(threading.enumerate())
    pid = await workers.run(os.getpid, timeout=60)
    (manager,) = (thread for thread in set(threading.enumerate()) - before if "Manager" in thread.name)
    os.kill(pid, signal.SIGKILL)
    manager.join()  # it ends once it has noticed the death
    assert await workers.run(abs, -1, timeout=60) == 1


async def test_a_timeout_kills_the_process(workers):
    pid = await workers.run(os.getpid, timeout=60)
    with pytest.raises(TimeoutError):
        await workers.run(signal.pause, timeout=0.05)
    assert await gone(pid)
    assert await workers.run(abs, -1, timeout=60) == 1


@pytest.mark.parametrize("by_closing", [False, True])
async def test_cancelling_or_closing_kills_the_process(workers, by_closing):
    pid = await workers.run(os.getpid, timeout=60)
    call = asyncio.create_task(workers.run(signal.pause, timeout=60))
    await asyncio.sleep(0)
    if by_closing:
        await workers.close()
    else:
        call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert await gone(pid)


async def test_an_idle_process_leaves_and_the_next_call_starts_another(workers, monkeypatch):
    monkeypatch.setattr(module, "IDLE_SECONDS", 0.01)
    pid = await workers.run(os.getpid, timeout=60)
    assert await gone(pid)
    assert await workers.run(os.getpid, timeout=60) != pid


@linux_only
async def test_memory_is_limited(workers):
    with pytest.raises(MemoryError):
        await workers.run(bytearray, 400_000_000, timeout=60)


BUSY_PARENT = """
import asyncio, os
from locum.retrieval.workers import Workers

def hold_the_interpreter():
    print(os.getpid(), flush=True)
    sum(range(10**11))

asyncio.run(Workers(1).run(hold_the_interpreter, timeout=60))
"""


@linux_only
async def test_a_busy_process_dies_with_its_parent():
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", BUSY_PARENT, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL
    )
    assert int(await parent.stdout.readline()) != parent.pid
    parent.kill()
    # The pipe ends only when every process that inherited it has gone.
    assert await asyncio.wait_for(parent.communicate(), 20) == (b"", None)
