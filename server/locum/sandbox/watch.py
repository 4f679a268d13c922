"""Holds all the processes of a sandbox to one limit. Ordinary users have no cgroup that would do it."""

import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from locum.sandbox.limits import MOST_ENTRIES, Limits

_BUSY_SECONDS = 0.02
_IDLE_SECONDS = 0.1
# What Linux itself may hold for each, at worst.
_ENTRY_BYTES = 2**11
_SOCKET_BYTES = 2**19

_RESIDENT = re.compile(rb"^(?:RssAnon|VmSwap):\s+(\d+)", re.M)
_SHARE = re.compile(rb"^(?:Pss_Anon|SwapPss):\s+(\d+)", re.M)
_TABLES = re.compile(rb"^VmPTE:\s+(\d+)", re.M)


class Watch:
    """It has a thread of its own, so that a busy event loop gives the code no head start."""

    def __init__(self, root: str, limits: Limits, stop: Callable[[str], None]) -> None:
        """`root` is the sandbox's, and no untrusted code has run yet. `stop` gets the reason."""
        self.is_in_cell = False
        self._limits = limits
        self._stop = stop
        self._closed = threading.Event()
        self._proc = os.open(f"{root}/proc", os.O_RDONLY | os.O_DIRECTORY)
        self._disk = os.open(f"{root}/mnt", os.O_RDONLY | os.O_DIRECTORY)
        threading.Thread(target=self._run, name="sandbox-watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        reason: str | None = "its use of memory could not be measured"
        try:
            reason = self._until_excess()
        finally:
            if reason:
                self._stop(reason)
            os.close(self._proc)
            os.close(self._disk)

    def _until_excess(self) -> str | None:
        pause, stolen, before, then = _BUSY_SECONDS, 0.0, None, time.monotonic()
        while not self._closed.wait(pause):
            pids = self._pids()
            ticks = {pid: self._read(f"{pid}/stat").rpartition(b")")[2].split()[11:15] for pid in pids}
            is_working, now = ticks != before, time.monotonic()
            stolen = 0 if self.is_in_cell else stolen + is_working * min(now - then, 1)
            if stolen > max(self._limits.seconds, 1):
                return f"it went on working for {self._limits.seconds:g} seconds after its cell had ended"
            # Measured twice, since a process that is starting another is counted double for a moment.
            if self._excess(pids) and (reason := self._excess(self._pids())):
                return reason
            pause = _BUSY_SECONDS if is_working or self.is_in_cell else _IDLE_SECONDS
            before, then = ticks, now
        return None

    def _pids(self) -> list[str]:
        return [name for name in os.listdir(self._proc) if name.isdigit()]  # noqa: PTH208

    def _excess(self, pids: list[str]) -> str | None:
        disk = os.fstatvfs(self._disk)
        entries = disk.f_files - disk.f_ffree
        if entries > MOST_ENTRIES:
            return f"it made more than {MOST_ENTRIES:,} files"
        sockets = re.search(rb"\d+", self._read("1/net/sockstat"))
        statuses = dict(filter(None, map(self._status, pids)))
        room = (
            self._limits.memory
            - (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            - entries * _ENTRY_BYTES
            - (int(sockets[0]) * _SOCKET_BYTES if sockets else 0)
            - sum(_total(_TABLES, status) for status in statuses.values())
        )
        resident = {task: _total(_RESIDENT, status) for task, status in statuses.items()}
        # Forked processes share pages. Counting those once is slow, so it is done only when it matters.
        if sum(resident.values()) > room and sum(map(self._share, resident, resident.values())) > room:
            return f"it needed more than {self._limits.memory >> 20} MB of memory, files included"
        return None

    def _status(self, pid: str) -> tuple[str, bytes] | None:
        """A process whose first thread has ended shows its memory only through the others."""
        if _TABLES.search(status := self._read(f"{pid}/status")):
            return pid, status
        with suppress(OSError):
            tasks = os.open(f"{pid}/task", os.O_RDONLY | os.O_DIRECTORY, dir_fd=self._proc)
            try:
                for task in os.listdir(tasks):  # noqa: PTH208
                    if _TABLES.search(status := self._read(f"{task}/status")):
                        return task, status
            finally:
                os.close(tasks)
        return None

    def _share(self, task: str, resident: int) -> int:
        if share := _total(_SHARE, self._read(f"{task}/smaps_rollup")):
            return share
        return resident if self._status(task) else 0

    def _read(self, path: str) -> bytes:
        """Nothing, once the process has ended."""
        with suppress(OSError):
            file = os.open(path, os.O_RDONLY, dir_fd=self._proc)
            try:
                return os.read(file, 2**14)
            finally:
                os.close(file)
        return b""


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return 1024 * sum(map(int, pattern.findall(text)))
