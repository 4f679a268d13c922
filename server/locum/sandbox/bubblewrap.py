"""Finding a bubblewrap that works here, and starting a program inside it."""

import asyncio
import os
import shutil
import signal
import sys
from asyncio.subprocess import DEVNULL, Process
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from locum.domain.errors import SetupError
from locum.embedded.programs import install

NOBODY = 65534

_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--hostname", "sandbox", "--new-session", "--die-with-parent"),
    *("--cap-drop", "ALL"),
    # If bubblewrap stayed as the first process, /proc/1/exe would lead to a writable file of the host.
    "--as-pid-1",
)
# Linux exempts root's processes from the cap on their number, in any namespace. So when root starts the
# sandbox it has a second user, and the program gets just the rights that it needs to become that one.
_TO_LEAVE_ROOT = ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
_TRIAL = ("--ro-bind", "/", "/", "--proc", "/proc", "--size", "4096", "--tmpfs", "/dev", "/bin/sh", "-c", ":")


@dataclass(frozen=True)
class Confined:
    """Once `init` is dead, so is every process in the sandbox. It is None if bubblewrap gave up early."""

    process: Process
    init: psutil.Process | None

    def kill(self) -> None:
        """Any thread may call it."""
        if self.init:
            with suppress(psutil.NoSuchProcess):
                self.init.kill()


async def find_bubblewrap() -> Path:
    """Raises `SetupError` with the reason where no sandbox can be had."""
    if sys.platform != "linux":
        raise SetupError("The sandbox needs Linux.")
    # The one on PATH comes first, since AppArmor may allow namespaces to it alone.
    if (installed := shutil.which("bwrap")) and not await _objection(Path(installed)):
        return Path(installed)
    program = await install("bubblewrap-0.11", ["bubblewrap 0.11.*"]) / "bwrap"
    if objection := await _objection(program):
        raise SetupError(
            f"bubblewrap cannot make a sandbox here ({objection}). It needs user namespaces and a /proc "
            "without masks; see docs/code-interpreter.md."
        )
    return program


async def confine(
    bubblewrap: Path, arguments: Sequence[str | Path], output: int, passed: Sequence[int] = ()
) -> Confined:
    """The program prints to the descriptor `output`, and inherits those `passed`."""
    is_root = os.getuid() == 0
    with ExitStack() as ours, ExitStack() as theirs:
        info, info_end = pipe(ours, theirs)
        gate_end, gate = pipe(theirs, ours)
        waiting = (*_TO_LEAVE_ROOT, "--userns-block-fd") if is_root else ("--block-fd",)
        spawning = asyncio.create_task(
            asyncio.create_subprocess_exec(
                *(bubblewrap, *_ISOLATION, *waiting, str(gate_end), "--info-fd", str(info_end), *arguments),
                env={},
                cwd="/",
                stdin=DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(gate_end, info_end, *passed),
                start_new_session=True,
            )
        )
        try:
            # Cancelled, asyncio would kill only the parent, and leave its child waiting for ever.
            process = await asyncio.shield(spawning)
            theirs.close()
            if init := await _announced(info):
                _admit(init.pid, is_root)
                os.write(gate, b"\n")
        except BaseException:
            process = await spawning
            # Until it passes the gate, the child is in its parent's group.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
    return Confined(process, init)


def pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """Each end is closed by the stack named after it."""
    ends = os.pipe()
    for stack, end in zip((reader, writer), ends, strict=True):
        stack.callback(os.close, end)
    return ends


async def readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


async def _announced(info: int) -> psutil.Process | None:
    text = b""
    while True:
        await readable(info)
        if not (piece := os.read(info, 4096)):
            break
        text += piece
    with suppress(psutil.NoSuchProcess, msgspec.DecodeError):
        return psutil.Process(msgspec.json.decode(text)["child-pid"])
    return None


def _admit(pid: int, is_root: bool) -> None:
    process = Path("/proc", str(pid))
    if is_root:
        for name in ("uid_map", "gid_map"):
            (process / name).write_text(f"0 0 1\n{NOBODY} {NOBODY} 1\n")
    # Should the machine run out of memory, sandboxes go before the server and its database.
    with suppress(OSError):
        (process / "oom_score_adj").write_text("1000")


async def _objection(bubblewrap: Path) -> str | None:
    with ExitStack() as ours:
        with ExitStack() as theirs:
            output, output_end = pipe(ours, theirs)
            try:
                trial = await confine(bubblewrap, _TRIAL, output_end)
            except OSError as error:
                return str(error)
        if await trial.process.wait() == 0:
            return None
        return os.read(output, 1000).decode(errors="replace").strip() or "it failed without a word"
