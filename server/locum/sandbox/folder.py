"""A folder of the sandbox, as the host reaches it. Code may change anything in it at any moment.

Every step starts from a descriptor and follows no link, and only regular files are read.
"""

import asyncio
import errno
import os
import stat
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import islice
from typing import BinaryIO, NamedTuple, TypeVar

from locum.sandbox.bubblewrap import NOBODY
from locum.sandbox.limits import MOST_ENTRIES

T = TypeVar("T")

_DEEPEST = 16
_PIECE_BYTES = 2**20
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Version(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Folder:
    """Paths are relative and have no `..`. Methods raise `OSError` where the code is in the way."""

    def __init__(self, path: str) -> None:
        self._root = os.open(path, _FOLDER)
        # With one thread, closing comes after whatever a cancelled caller left running.
        self._thread = ThreadPoolExecutor(1, "sandbox-folder")

    def close(self) -> None:
        self._thread.submit(os.close, self._root)
        self._thread.shutdown(wait=False)

    async def scan(self) -> dict[str, Version]:
        """The regular files, in order of path."""
        return await self._do(self._scan)

    async def lacks(self, path: str) -> bool:
        """Whether the file is surely gone. A scan also misses what it may not see or has no time for."""
        try:
            async with self._opened(path, os.O_RDONLY):
                return False
        except OSError as error:
            return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)

    async def read(self, path: str, size: int) -> AsyncGenerator[bytes, None]:
        """No more than `size` bytes, however the file grows."""
        async with self._opened(path, os.O_RDONLY) as file:
            while size and (piece := await self._do(file.read, min(size, _PIECE_BYTES))):
                size -= len(piece)
                yield piece

    async def write(self, path: str, size: int, pieces: AsyncIterator[bytes]) -> Version:
        await self.remove(path)
        disk = await self._do(os.fstatvfs, self._root)
        if size > disk.f_bavail * disk.f_frsize:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        try:
            async with self._opened(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as file:
                async for piece in pieces:
                    await self._do(file.write, piece)
        except Exception:
            await self.remove(path)
            raise
        return await self.stamp(path)

    async def stamp(self, path: str) -> Version:
        """A version that any later write changes, even one within the same tick of the clock."""
        return await self._do(self._stamp, path)

    async def link(self, targets: Mapping[str, str]) -> None:
        """Makes those of the links that it can."""
        await self._do(self._link, targets)

    async def remove(self, path: str) -> None:
        """Does nothing where there is nothing that it can remove."""
        await self._do(self._remove, path)

    async def _do(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    @asynccontextmanager
    async def _opened(self, path: str, flags: int) -> AsyncIterator[BinaryIO]:
        file = await self._do(self._open, path, flags)
        try:
            yield file
        finally:
            file.close()

    def _open(self, path: str, flags: int) -> BinaryIO:
        is_new = bool(flags & os.O_CREAT)
        with self._parent(path, create=is_new) as (parent, name):
            # Without O_NONBLOCK, a FIFO would keep us waiting for its other end.
            descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file")
        if is_new:
            self._hand_over(descriptor)
        return os.fdopen(descriptor, "wb" if is_new else "rb")

    def _stamp(self, path: str) -> Version:
        with self._open(path, os.O_RDONLY) as file:
            status = os.fstat(file.fileno())
            # With a second name, the file would seem to have changed under that one.
            if status.st_nlink == 1:
                os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns - 1))
            return Version.of(os.fstat(file.fileno()))

    def _link(self, targets: Mapping[str, str]) -> None:
        for name, target in targets.items():
            self._remove(name)
            with suppress(OSError):
                os.symlink(target, name, dir_fd=self._root)

    def _remove(self, path: str) -> None:
        with suppress(OSError), self._parent(path) as (parent, name):
            try:
                os.unlink(name, dir_fd=parent)
            except IsADirectoryError:
                os.rmdir(name, dir_fd=parent)

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, name = path.split("/")
        current = os.dup(self._root)
        try:
            for folder in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=current)
                outer, current = current, os.open(folder, _FOLDER, dir_fd=current)
                os.close(outer)
                if create:
                    self._hand_over(current)
            yield current, name
        finally:
            os.close(current)

    def _hand_over(self, descriptor: int) -> None:
        if os.getuid() == 0:
            os.fchown(descriptor, NOBODY, NOBODY)

    def _scan(self) -> dict[str, Version]:
        found: dict[str, Version] = {}
        waiting, seen = [""], 0
        while waiting and seen < MOST_ENTRIES:
            prefix = waiting.pop()
            with suppress(OSError), self._parent(prefix) as (folder, _), os.scandir(folder) as entries:
                for entry in islice(entries, MOST_ENTRIES - seen):
                    seen += 1
                    with suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        if stat.S_ISREG(status.st_mode):
                            found[prefix + entry.name] = Version.of(status)
                        elif stat.S_ISDIR(status.st_mode) and prefix.count("/") < _DEEPEST:
                            waiting.append(f"{prefix}{entry.name}/")
        return dict(sorted(found.items()))
