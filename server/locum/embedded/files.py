"""Locks and writes that hold up when processes race or are killed."""

import asyncio
import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from locum.domain.errors import SetupError


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Says whether the lock was taken. Programs that we start do not inherit it, and it dies with us."""
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            taken = False
        else:
            taken = True
        yield taken


@asynccontextmanager
async def lock(path: Path) -> AsyncIterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with try_lock(path) as taken:
            if taken:
                yield
                return
        # A blocking flock in a thread could not be cancelled.
        await asyncio.sleep(0.1)


def write_once(path: Path, text: str) -> None:
    """The file appears whole and with mode 0600, or not at all. The first writer wins."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".") as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return
    sync(path.parent)


async def checksum(path: Path, algorithm: str = "sha256", header: bytes = b"") -> str:
    """Works block by block, so that cancelling it does not wait for gigabytes."""
    state = hashlib.new(algorithm, header)
    with path.open("rb") as file:
        while block := await asyncio.to_thread(file.read, 2**23):
            await asyncio.to_thread(state.update, block)
    return state.hexdigest()


def make_empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing_to(folder: Path, setting: str) -> Iterator[None]:
    """Turns a file system failure into advice; `setting` is the variable that moves the folder."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check its permissions"
        raise SetupError(
            f"Cannot use the folder {folder}: {error}. {remedy}, or set {setting} to another folder."
        ) from error


def require_space(folder: Path, size: int, job: str) -> None:
    """Refuses early, since a full disk would stop the database too."""
    free = shutil.disk_usage(folder).free
    if free < size:
        raise OSError(errno.ENOSPC, f"{job} needs {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free")
