"""Further server processes on the same socket. They share nothing else with the first but Postgres."""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import suppress

import msgspec

from locum.app import running_app
from locum.serving import http, logs
from locum.settings import Settings

log = logging.getLogger("locum")

_RESTART_SECONDS = 1
_HAND_OVER_SECONDS = 10


async def keep_worker(settings: Settings, listener: socket.socket, stopping: http.Stopping) -> None:
    """Runs one worker, and another whenever it dies, until the server stops."""
    while not stopping.asked.is_set():
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "locum.serving.workers", str(listener.fileno())),
            stdin=asyncio.subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        assert worker.stdin
        # Settings hold keys, so they go through the pipe; its end is also the signal to hurry.
        worker.stdin.write(msgspec.json.encode(settings) + b"\n")
        relay = asyncio.create_task(_relay_signals(worker, stopping, settings.drain_seconds))
        try:
            await worker.wait()
        finally:
            relay.cancel()
            worker.stdin.close()
        if not stopping.asked.is_set():
            log.warning("A worker stopped with code %s; starting another", worker.returncode)
            await asyncio.sleep(_RESTART_SECONDS)


async def _relay_signals(
    worker: asyncio.subprocess.Process, stopping: http.Stopping, drain_seconds: float
) -> None:
    assert worker.stdin
    await stopping.asked.wait()
    with suppress(ProcessLookupError):
        worker.send_signal(signal.SIGTERM)
        await http.first_of(stopping.hurried.wait(), asyncio.sleep(drain_seconds))
        worker.stdin.close()
        await asyncio.sleep(_HAND_OVER_SECONDS)
        log.warning("A worker did not stop, so it is killed. Its runs resume when their leases run out.")
        worker.kill()


async def _work(stopping: http.Stopping) -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings)
    logs.configure(settings)
    loop = asyncio.get_running_loop()

    def on_parent_gone() -> None:
        loop.remove_reader(sys.stdin)
        stopping.request(hurry=True)

    loop.add_reader(sys.stdin, on_parent_gone)
    async with running_app(settings) as app:
        await http.serve(app, socket.socket(fileno=int(sys.argv[1])), stopping, settings.drain_seconds)


if __name__ == "__main__":
    http.run(_work)
