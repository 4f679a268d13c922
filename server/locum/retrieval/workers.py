"""Low-priority child processes for work that is heavy, or that may hang or crash."""

import asyncio
import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from loky import BrokenProcessPool, ProcessPoolExecutor  # type: ignore[import-untyped]

from locum.domain.errors import LocumError

IDLE_SECONDS = 60.0
_PR_SET_PDEATHSIG = 1

Result = TypeVar("Result")
Args = TypeVarTuple("Args")


class WorkerCrashed(LocumError):
    """The process died during the call."""


class Workers:
    """Processes start on first use, keep their module state between calls, and leave when idle."""

    def __init__(self, count: int, *, memory_bytes: int | None = None, is_urgent: bool = False) -> None:
        self._is_urgent = is_urgent
        self._memory_bytes = memory_bytes
        self._turns = asyncio.Semaphore(count)
        # One executor for each process: a shared one would fail every call when any process dies.
        self._idle: dict[ProcessPoolExecutor, asyncio.TimerHandle] = {}
        self._busy: dict[ProcessPoolExecutor, asyncio.Future[Any]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._closed = False

    async def run(
        self,
        function: Callable[[*Args], Result],
        *args: *Args,
        timeout: float,  # noqa: ASYNC109 - a caller's own clock would also count the wait for a free process
    ) -> Result:
        """Return or raise what `function` does; or raise `TimeoutError` or `WorkerCrashed`.

        A timeout or a cancellation kills the process. `close` cancels the call.
        """
        async with self._turns:
            if self._closed:
                raise asyncio.CancelledError
            executor, job = self._submit(function, args)
            # Shielded, because the executor trips over a job that is cancelled while it shuts down.
            ended = asyncio.shield(asyncio.gather(asyncio.wrap_future(job), return_exceptions=True))
            self._busy[executor] = ended
            try:
                async with asyncio.timeout(timeout):
                    await ended
                return job.result()
            except BrokenProcessPool as error:
                raise WorkerCrashed("A worker process crashed or ran out of memory.") from error
            finally:
                if job.done() and not isinstance(job.exception(), BrokenProcessPool | MemoryError):
                    self._rest(executor)
                else:
                    self._stop(executor)

    async def close(self) -> None:
        self._closed = True
        for executor in (*self._idle, *self._busy):
            self._stop(executor)
        await asyncio.gather(*self._stopping)

    def _submit(
        self, function: Callable[[*Args], Result], args: tuple[*Args]
    ) -> tuple[ProcessPoolExecutor, Future[Result]]:
        for executor in reversed(list(self._idle)):
            try:
                job = executor.submit(function, *args)
            except BrokenProcessPool:
                self._stop(executor)
            else:
                self._idle.pop(executor).cancel()
                return executor, job
        # The executor's own idle limit is for orphans, which no timer of ours can reach.
        executor = ProcessPoolExecutor(
            1,
            timeout=IDLE_SECONDS + 60,
            initializer=_prepare,
            initargs=(os.getpid(), self._memory_bytes, self._is_urgent),
            env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},  # or a loaded model would be taken for a leak
        )
        return executor, executor.submit(function, *args)

    def _rest(self, executor: ProcessPoolExecutor) -> None:
        if self._busy.pop(executor, None):
            self._idle[executor] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._stop, executor)

    def _stop(self, executor: ProcessPoolExecutor) -> None:
        if waiting := self._idle.pop(executor, None) or self._busy.pop(executor, None):
            waiting.cancel()
            task = asyncio.create_task(asyncio.to_thread(executor.shutdown, kill_workers=True))
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)


def _prepare(parent: int, memory_bytes: int | None, is_urgent: bool) -> None:
    os.nice(1 if is_urgent else 19)
    # Ctrl-C and service managers signal the whole group, and that must not look like a crash of this job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # The kernel does this even to a process stuck in native code. Elsewhere an orphan leaves once idle.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if not is_urgent:
            _give_way()
        if memory_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    if os.getppid() != parent:
        os._exit(0)


def _give_way() -> None:
    """Linux shares the CPU between sessions before it looks at `nice`, and Postgres has its own sessions."""
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        os.setsid()
        Path("/proc/self/autogroup").write_text("19")
