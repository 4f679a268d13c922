"""code_interpreter: Python in a sandbox, with one kernel for each thread."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from locum.domain.errors import RequestError, RunFailed, SetupError, Unavailable
from locum.domain.ids import new_id
from locum.domain.runs import Claim
from locum.domain.sandboxes import DATA, Layout
from locum.domain.tools import Function, FunctionTool
from locum.embedded.supervisor import cancel
from locum.models.slots import FairSlots
from locum.sandbox.bubblewrap import find_bubblewrap
from locum.sandbox.environment import LIBRARIES, Environment, prepare
from locum.sandbox.kernel import Kernel
from locum.sandbox.limits import Limits
from locum.sandbox.logs import Logs
from locum.sandbox.pool import Pool
from locum.settings import Settings
from locum.store import sandboxes
from locum.store.database import Database, patiently
from locum.store.sandboxes import Address
from locum.tools.naming import take_name
from locum.tools.workspace import Workspace

log = logging.getLogger("locum")

FUNCTION = Function(
    name="code_interpreter",
    description=(
        f"Runs Python in a notebook that has {LIBRARIES} and no network. Returns what the code prints and "
        "the value of its last expression. Variables last between calls. The user sees matplotlib figures."
    ),
    parameters={
        "type": "object",
        "properties": {"code": {"type": "string", "description": "Python source code"}},
        "required": ["code"],
    },
)
_LINKS = f"To give the user a file, save it in {DATA} and link to it as [name](sandbox:{DATA}/name)."
_VARIABLES_LOST = "Python was restarted, so earlier variables and imports are gone. Files are kept."
_MADE_FILES_NAMED = 30
_RECHECK_SECONDS = 30


class Cell(Struct, frozen=True):
    logs: str
    failed: bool
    images: list[str]
    # The ids of the files that it made or changed, by absolute path.
    files: dict[str, str]


class Evaluated(Struct, frozen=True):
    value: Any
    logs: str
    failed: bool


class Interpreter:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._limits = Limits.of(settings)
        slots = FairSlots(settings.code_kernels, nullcontext)
        self._pool = Pool(
            settings.code_kernels, slots.take, settings.code_idle_seconds, self._start, self._obsolete
        )
        self._checking = asyncio.Lock()
        self._refusal: str | None = None
        self._check_again_at = 0.0
        self._preparing: asyncio.Task[Environment] | None = None

    async def check(self) -> None:
        """Raises `RequestError` with the reason where no sandbox can be had."""
        async with self._checking:
            if time.monotonic() >= self._check_again_at:
                try:
                    await find_bubblewrap()
                    self._refusal, self._check_again_at = None, math.inf
                except SetupError as error:
                    self._refusal, self._check_again_at = _refusal(error), time.monotonic() + _RECHECK_SECONDS
        if self._refusal:
            raise RequestError(self._refusal, param="tools", code="unsupported_value")

    async def open(self, claim: Claim) -> "Session":
        """Starts no kernel."""
        layout = await patiently(partial(sandboxes.layout, self._db, claim))
        return Session(self._db, self._pool, self._limits, claim, layout)

    async def evaluate(self, project: int, code: str, variables: dict[str, Any]) -> Evaluated:
        """Runs code in a kernel that nothing else uses, before or after."""
        logs = Logs()
        async with self._pool.lend(project) as workspace:
            reply = await workspace.kernel.run(code, logs, variables)
        return Evaluated(reply.value, logs.text, reply.failed)

    async def close(self) -> None:
        if self._preparing:
            await cancel(self._preparing)
        await self._pool.close()

    async def _start(self) -> Workspace:
        # A run that is cancelled leaves the install to go on for the others.
        if self._preparing is None or (self._preparing.done() and self._preparing.exception()):
            self._preparing = asyncio.create_task(prepare())
        try:
            environment = await asyncio.shield(self._preparing)
            return Workspace(self._db, await Kernel.start(environment, self._limits))
        except SetupError as error:
            raise RunFailed(_refusal(error)) from error

    async def _obsolete(self, addresses: list[Address]) -> list[Address]:
        try:
            return await sandboxes.deleted(self._db, addresses)
        except Unavailable:
            return []


class Session:
    """A run's use of its thread's sandbox."""

    def __init__(
        self, db: Database, pool: Pool[Address, Workspace], limits: Limits, claim: Claim, layout: Layout
    ) -> None:
        taken = {tool.function.name for tool in claim.run.tools if isinstance(tool, FunctionTool)}
        self.function = replace(FUNCTION, name=take_name(FUNCTION.name, taken))
        # For the system prompt. Cells leave it as it is, so that a back end can reuse the prompt's start.
        self.note = _note(layout, self.function.name)
        # The id of the newest file that code has made at each path.
        self.made = _absolute(layout.made)
        self._db = db
        self._pool = pool
        self._limits = limits
        self._claim = claim
        self._turn = asyncio.Lock()

    async def run(self, code: str, on_logs: Callable[[str], None]) -> Cell:
        """The pieces given to `on_logs` add up to the cell's logs. Cancelling it kills the code."""
        claim, logs, cell = self._claim, Logs(on_logs), new_id("cell_")
        address = Address(claim.project, claim.run.thread_id)
        async with self._turn:
            previous = await patiently(partial(sandboxes.begin_cell, self._db, claim, cell))
            # A kernel is stale once another process has run a cell of its thread.
            async with self._pool.lend(
                claim.project, address, lambda kept: kept.last_cell == previous
            ) as workspace:
                if workspace.last_cell != previous:
                    logs.remark(_VARIABLES_LOST)
                workspace.last_cell = cell
                layout = await patiently(partial(sandboxes.layout, self._db, claim))
                await patiently(partial(workspace.restore, claim.project, layout, logs))
                reply = await workspace.kernel.run(code, logs)
                files = await workspace.keep_files(claim, layout, self._limits.disk, logs)
                images = await workspace.keep_figures(claim, logs)
            self.made = _absolute(layout.made | files)
        return Cell(logs.text, reply.failed, images, _absolute(files))


def _absolute(files: dict[str, str]) -> dict[str, str]:
    return {f"{DATA}/{path}": file_id for path, file_id in files.items()}


def _note(layout: Layout, tool: str) -> str:
    lines = []
    if layout.inputs:
        lines.append(f"The user's files, which {tool} can read:")
        lines += [f"- {DATA}/{path} (also {DATA}/{input_id})" for input_id, path in layout.inputs.items()]
    given = set(layout.inputs.values())
    if made := [path for path in layout.files if path not in given and path.isprintable()]:
        lines.append("Files that your code made earlier:")
        lines += [f"- {DATA}/{path}" for path in made[-_MADE_FILES_NAMED:]]
    return "\n".join([*lines, _LINKS])


def _refusal(error: SetupError) -> str:
    """Only the operator gets the lines after the first, which quote logs."""
    log.warning("code_interpreter is not available. %s", error)
    return f"code_interpreter is not available on this server. {str(error).splitlines()[0]}"
