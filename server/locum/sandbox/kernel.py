"""One confined Python process, which runs cells and keeps their variables.

Requests and replies are lines of JSON on a socket. All that its processes print goes through one pipe.
"""

import asyncio
import os
import socket
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from typing import Any, Self

import msgspec
from msgspec import Struct

from locum.domain.errors import SetupError
from locum.embedded.supervisor import cancel
from locum.sandbox.bubblewrap import NOBODY, Confined, confine, pipe, readable
from locum.sandbox.environment import GUEST, PYTHON, Environment
from locum.sandbox.folder import Folder
from locum.sandbox.limits import MOST_PRINTED_BYTES, MOST_VALUE_BYTES, Limits
from locum.sandbox.logs import Logs
from locum.sandbox.watch import Watch

_START_SECONDS = 60
_PIPE_BYTES = 2**20
# Lines printed within this time travel together.
_GATHER_SECONDS = 0.01


class Reply(Struct, frozen=True):
    failed: bool
    value: Any = None


class Kernel:
    """Its folders can still be read after it has been stopped, until it is closed."""

    data: Folder
    figures: Folder
    _confined: Confined
    _output: int
    _replies: asyncio.StreamReader
    _requests: asyncio.StreamWriter
    _watch: Watch

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._resources = AsyncExitStack()
        self._stopped_because: str | None = None

    @classmethod
    async def start(cls, environment: Environment, limits: Limits) -> Self:
        kernel = cls(limits)
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_START_SECONDS):
                    await kernel._launch(environment, stack)
                    await kernel._attach(stack)
            except OSError as error:
                raise SetupError(f"The sandbox did not start: {error!r}") from error
            kernel._resources = stack.pop_all()
        return kernel

    @property
    def is_alive(self) -> bool:
        return self._stopped_because is None and self._confined.process.returncode is None

    async def close(self) -> None:
        await self._resources.aclose()

    async def run(self, code: str, logs: Logs, variables: dict[str, Any] | None = None) -> Reply:
        """With `variables`, the last expression's value is in the reply and not in the logs."""
        self._watch.is_in_cell = True
        self._requests.write(msgspec.json.encode({"code": code, "variables": variables}) + b"\n")
        replying = asyncio.create_task(self._reply())
        printing = asyncio.create_task(self._relay(logs))
        ending = asyncio.create_task(self._confined.process.wait())
        tasks: list[asyncio.Task[Any]] = [replying, printing, ending]
        try:
            seconds = self._limits.seconds
            if not (await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED))[0]:
                self._stop(f"it ran for more than {seconds:g} seconds")
            elif printing.done():
                printing.result()
            reply = replying.result() if replying.done() else None
            if reply is None:
                self._stop("Python exited or crashed")
                await ending
        except BaseException:
            self._stop("it was cancelled")
            raise
        finally:
            self._watch.is_in_cell = False
            for task in tasks:
                await cancel(task)
        logs.feed(self._printed())
        logs.end()
        if reply is None or self._stopped_because:
            logs.remark(f"The code was stopped: {self._stopped_because}. All variables are lost.")
            return Reply(failed=True)
        return reply

    async def _launch(self, environment: Environment, stack: AsyncExitStack) -> None:
        limits = self._limits
        with ExitStack() as theirs:
            self._output, output_end = pipe(stack.enter_context(ExitStack()), theirs)
            os.set_blocking(self._output, False)
            # So that the sandbox's user can open /dev/stdout.
            os.fchmod(output_end, 0o622)
            channel, channel_end = socket.socketpair()
            stack.enter_context(channel)
            end = theirs.enter_context(channel_end).fileno()
            arguments, passed = environment.arguments(limits.disk, theirs)
            numbers = (end, NOBODY, limits.memory, limits.disk, limits.processes)
            arguments += [PYTHON, "-P", "-s", "-m", GUEST, *map(str, numbers)]
            self._confined = await confine(environment.bubblewrap, arguments, output_end, [end, *passed])
            stack.push_async_callback(self._confined.process.wait)
            stack.callback(self._stop, "it was closed")
        self._replies, self._requests = await asyncio.open_connection(sock=channel, limit=MOST_VALUE_BYTES)
        stack.callback(self._requests.transport.abort)

    async def _attach(self, stack: AsyncExitStack) -> None:
        """The first reply says that the kernel has confined itself. No untrusted code has run yet."""
        if not await self._reply() or not self._confined.init:
            last_words = self._printed().decode(errors="replace").strip().rpartition("\n")[2]
            raise SetupError(f"The sandbox did not start: {last_words}")
        root = f"/proc/{self._confined.init.pid}/root"
        self.data = stack.enter_context(closing(Folder(f"{root}/mnt/data")))
        self.figures = stack.enter_context(closing(Folder(f"{root}/mnt/figures")))
        self._watch = stack.enter_context(closing(Watch(root, self._limits, self._stop)))

    def _stop(self, reason: str) -> None:
        self._stopped_because = self._stopped_because or reason
        self._confined.kill()

    async def _reply(self) -> Reply | None:
        try:
            return msgspec.json.decode(await self._replies.readuntil(), type=Reply)
        except (EOFError, OSError):
            return None
        except asyncio.LimitOverrunError:
            self._stop(f"its result was larger than {MOST_VALUE_BYTES >> 20} MB")
        except (ValueError, msgspec.MsgspecError, RecursionError):
            self._stop("its result could not be read")
        return None

    async def _relay(self, logs: Logs) -> None:
        while logs.bytes <= MOST_PRINTED_BYTES:
            await readable(self._output)
            logs.feed(self._printed())
            await asyncio.sleep(_GATHER_SECONDS)
        self._stop(f"it printed more than {MOST_PRINTED_BYTES >> 20} MB")

    def _printed(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._output, _PIPE_BYTES)
        return b""
