"""Where metrics keep their numbers: in lists, or with several workers in files that each maps into memory.

Any worker can then answer a scrape for all, and counting is still one addition.
"""

import fcntl
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator, MutableSequence, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import cast

import msgspec
import psutil

# A metric's name, then the values of its labels.
Key = tuple[str, ...]

_FOLDER_VARIABLE = "LOCUM_WORKERS_METRICS_FOLDER"
_FOLDER_PREFIX = "locum-metrics-"
# Labels are bounded, and all their series together need less than a quarter of this.
_FILE_BYTES = 2**20

_own: dict[Key, list[float]] = {}


@contextmanager
def shared_metrics(workers: int) -> Iterator[None]:
    """For the first process, before it counts anything or starts the others."""
    if workers == 1:
        yield
        return
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX) as folder, ExitStack() as stack:
        os.environ[_FOLDER_VARIABLE] = folder
        # systemd-tmpfiles also clears old files out of /tmp, unless their folder is locked.
        fcntl.flock(_opened(folder, stack), fcntl.LOCK_SH)
        yield


def _remove_abandoned() -> None:
    """A server locks its folder before it writes there, so one with files and no lock is a killed one's."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
                fcntl.flock(_opened(folder, stack), fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def _opened(folder: str | Path, stack: ExitStack) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    return descriptor


class _WorkerFiles:
    """One of numbers, and one with a line for each series that says where they are."""

    def __init__(self, folder: str) -> None:
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f"{os.getpid()}-", delete=False) as file:
            # Written out, since a full disk under a sparse file would kill the process.
            file.write(bytes(_FILE_BYTES))
            file.flush()
            self._numbers = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self._index = Path(f"{file.name}.index")
        self._used = 0

    def allocate(self, key: Key, size: int) -> MutableSequence[float]:
        start, self._used = self._used, self._used + size
        with self._index.open("ab") as index:
            index.write(msgspec.json.encode((key, start, self._used)) + b"\n")
        return cast(MutableSequence[float], self._numbers[start : self._used])


_worker_files = cache(_WorkerFiles)


def allocate(key: Key, size: int) -> MutableSequence[float]:
    """Zeros for a new series."""
    if folder := os.environ.get(_FOLDER_VARIABLE):
        # A full disk costs a scrape this worker's share, and must cost no request its answer.
        with suppress(OSError):
            return _worker_files(folder).allocate(key, size)
    return _own.setdefault(key, [0.0] * size)


def every_series() -> Iterator[tuple[Key, Sequence[float], bool]]:
    """Of each worker that there has been, with whether it is alive."""
    folder = os.environ.get(_FOLDER_VARIABLE)
    if not folder:
        yield from ((key, [*numbers], True) for key, numbers in _own.copy().items())
        return
    for index in Path(folder).glob("*.index"):
        is_alive = psutil.pid_exists(int(index.name.partition("-")[0]))
        numbers = memoryview(index.with_suffix("").read_bytes()).cast("d")
        *lines, _unfinished = index.read_bytes().split(b"\n")
        for line in lines:
            key, start, end = msgspec.json.decode(line, type=tuple[Key, int, int])
            yield key, numbers[start:end], is_alive
