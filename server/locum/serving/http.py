"""Listens, and stops without losing anything."""

import asyncio
import errno
import gc
import logging
import resource
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from locum.app import App
from locum.domain.errors import SetupError

log = logging.getLogger("locum")

_BACKLOG = 4096
# Longer than clients and proxies keep an idle connection, so that it is never we who close one under them.
_KEEP_ALIVE_SECONDS = 620
_UNREAD_SECONDS = 120
_MAX_HEAD_BYTES = 128 * 2**10
_LAME_DUCK_SECONDS = 1
_LAST_RESPONSES_SECONDS = 2


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} on {host} is in use. Stop what is using it, or choose another with --port."
            ) from None
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host.") from None
    # Connections inherit these. A client that has vanished, or takes nothing, then gives up what it holds.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    return listener


class Stopping:
    """SIGTERM lets running work finish. Ctrl-C, a hang-up or a second signal hands it over at once."""

    def __init__(self, main: asyncio.Task[Any]) -> None:
        self.asked = asyncio.Event()
        self.hurried = asyncio.Event()
        # Until the server is up there is nothing to drain, so a signal simply cancels the start.
        self.starting: asyncio.Task[Any] | None = main

    def request(self, *, hurry: bool) -> None:
        if hurry or self.asked.is_set():
            self.hurried.set()
        self.asked.set()
        if self.starting:
            self.starting.cancel()
            self.starting = None


def run(main: Callable[[Stopping], Coroutine[Any, Any, None]]) -> None:
    async def with_signals() -> None:
        task = asyncio.current_task()
        assert task
        stopping = Stopping(task)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            hurry = number != signal.SIGTERM
            task.get_loop().add_signal_handler(number, lambda h=hurry: stopping.request(hurry=h))  # type: ignore[misc]
        with suppress(asyncio.CancelledError):
            await main(stopping)

    # A stream holds two sockets, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    uvloop.run(with_signals())


class _Protocol(HttpToolsProtocol):
    """uvicorn would buffer a request's line and headers for as long as they keep coming."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are larger than {_MAX_HEAD_BYTES >> 10} KiB.")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


async def serve(app: App, listener: socket.socket, stopping: Stopping, drain_seconds: float) -> None:
    config = uvicorn.Config(
        app.asgi,
        interface="asgi3",
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    server = _Server(config)
    stopping.starting = None
    # What exists by now lives as long as the process, so the collector need not look at it again.
    gc.freeze()
    gc.set_threshold(20_000, 4, 4)
    # By default a busy thread keeps the event loop waiting for 5 ms at a time.
    sys.setswitchinterval(0.0005)
    serving = asyncio.create_task(server.serve([listener]))
    await first_of(stopping.asked.wait(), asyncio.wait([serving]))

    log.info("Stopping")
    app.begin_draining()

    async def drain() -> None:
        await app.runner.finish_current()
        config.timeout_lame_duck = _LAME_DUCK_SECONDS
        server.should_exit = True
        await asyncio.wait([serving])
        await app.runner.finish()

    await first_of(stopping.hurried.wait(), asyncio.sleep(drain_seconds), drain())
    config.timeout_lame_duck = 0
    server.should_exit = True
    await app.runner.hand_over()
    await asyncio.wait([serving], timeout=_LAST_RESPONSES_SECONDS)
    server.force_exit = True
    for connection in list(server.server_state.connections):
        connection.transport.abort()
    await serving


async def first_of(*waits: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(wait) for wait in waits]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
