"""Child processes that are restarted when they die and never outlive Locum."""

import asyncio
import logging
import os
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from locum.domain.errors import SetupError

logger = logging.getLogger("locum")

LOG_BYTES = 2**20
STOP_SECONDS = 20
_POLL_SECONDS = 0.02
# Its input ends only when Locum dies, so it works after kill -9 too.
_WATCHDOG = 'read -r _ || kill -s "$1" -- "-$2"'


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    folder: Path
    log: Path
    environment: Mapping[str, str] | None = None
    stop_signal: signal.Signals = signal.SIGKILL


@dataclass(frozen=True)
class Service:
    """A server that has `command.folder` to itself: any `program` found running there is ours to stop."""

    title: str
    program: str
    command: Command
    is_ready: Callable[[], Awaitable[bool]]
    advice: str
    before_start: Callable[[], None] = lambda: None


async def run(command: Command, failure: str) -> None:
    """Runs to the end. If it fails, the error is `failure` and the end of its output."""
    command.log.write_bytes(b"")
    async with _running(command) as process:
        if await process.wait() != 0:
            raise SetupError(f"{failure}\n{_last_words(command.log)}")


@asynccontextmanager
async def supervised(service: Service) -> AsyncIterator[asyncio.Event]:
    """Enters once the service is ready, with an event that is set while it is. Only a first start raises."""
    up = asyncio.Event()
    started = asyncio.create_task(up.wait())
    keeper = asyncio.create_task(_keep_alive(service, up, started))
    try:
        await asyncio.wait([started, keeper], return_when=asyncio.FIRST_COMPLETED)
        if keeper.done():
            keeper.result()
        yield up
    finally:
        started.cancel()
        await cancel(keeper)


async def cancel(task: asyncio.Task[object]) -> None:
    """Waits for the task's clean-up, which goes on undisturbed if the caller is cancelled too."""
    task.cancel()
    await asyncio.wait([task])


async def _keep_alive(service: Service, up: asyncio.Event, started: asyncio.Task[object]) -> None:
    clock = asyncio.get_running_loop().time
    delay = 0.0
    while True:
        began = clock()
        try:
            await _serve(service, up)
        except (SetupError, OSError) as error:
            if not started.done():
                raise
            logger.warning("%s", error)
        delay = 0.0 if clock() - began > 10 else min(2 * delay + 0.1, 5)
        await asyncio.sleep(delay)


async def _serve(service: Service, up: asyncio.Event) -> None:
    log = service.command.log
    await _stop_strays(service)
    service.before_start()
    _rotate(log)
    try:
        async with _running(service.command) as process:
            while not await service.is_ready():
                if process.returncode is not None:
                    raise SetupError(f"{service.title} did not start. {service.advice}\n{_last_words(log)}")
                await asyncio.sleep(_POLL_SECONDS)
            up.set()
            while not await _exits_within(process, 1):
                _rotate(log)
            up.clear()
            logger.warning("%s stopped unexpectedly; starting it again. Its log is %s", service.title, log)
    finally:
        await _stop_strays(service)


@asynccontextmanager
async def _running(command: Command) -> AsyncIterator[Process]:
    """The child has a session of its own, so that Ctrl-C reaches only Locum, which stops things in order."""
    with command.log.open("ab") as log:
        process = await asyncio.create_subprocess_exec(
            *command.arguments,
            cwd=command.folder,
            env=command.environment,
            stdin=DEVNULL,
            stdout=log,
            stderr=STDOUT,
            start_new_session=True,
        )
    watchdog = None
    try:
        watchdog = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _WATCHDOG, "locum-watchdog"),
            *(command.stop_signal.name.removeprefix("SIG"), str(process.pid)),
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            start_new_session=True,
        )
        yield process
    finally:
        try:
            _signal_group(process, command.stop_signal)
            await _exits_within(process, STOP_SECONDS)
        finally:
            _signal_group(process, signal.SIGKILL)
            await process.wait()
            if watchdog:
                await watchdog.communicate(b"dismissed\n")


def _signal_group(process: Process, number: signal.Signals) -> None:
    # macOS answers EPERM for a group that has only zombies left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


async def _exits_within(process: Process, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await process.wait()
    return process.returncode is not None


async def _stop_strays(service: Service) -> None:
    """Stops what a killed Locum or a killed server left behind. Postgres's children leave its group."""
    clock = asyncio.get_running_loop().time
    patience = clock() + 2
    while strays := await asyncio.to_thread(_find_strays, service):
        for stray in strays:
            with suppress(psutil.NoSuchProcess):
                stray.send_signal(service.command.stop_signal if clock() < patience else signal.SIGKILL)
        await asyncio.sleep(5 * _POLL_SECONDS)


def _find_strays(service: Service) -> list[psutil.Process]:
    folder = str(service.command.folder.resolve())
    strays = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # In a container even root may not read another user's working folder, but may its arguments.
            if process.name() == service.program and (folder in process.cmdline() or folder == process.cwd()):
                strays.append(process)
    return strays


def _rotate(log: Path) -> None:
    """Truncates in place, since the child keeps the file open. A pipe would stall it whenever we stall."""
    with suppress(OSError):
        if log.stat().st_size > LOG_BYTES:
            try:
                shutil.copyfile(log, log.with_suffix(".old.log"))
            finally:
                os.truncate(log, 0)


def _last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines()[-5:]
    return "\n".join([f"The end of {log}:", *(f"  {line}" for line in lines)])
