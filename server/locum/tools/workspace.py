"""Keeps a kernel's /mnt/data in step with the thread's files in Postgres, which are the lasting copy."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import NamedTuple

from locum.domain.errors import NotFound, RequestError, Unavailable
from locum.domain.files import File
from locum.domain.ids import new_hex_id, new_id, now
from locum.domain.runs import Claim
from locum.domain.sandboxes import DATA, Layout, MadeFile
from locum.sandbox.folder import Version
from locum.sandbox.kernel import Kernel
from locum.sandbox.logs import Logs
from locum.store import blobs, files, sandboxes
from locum.store.database import Database, patiently

MOST_FILES = 5000
# Fewer, so that unpacking a large archive leaves places for the results.
MOST_FILES_OF_A_CELL = 1000
MOST_FIGURES = 30
_FIGURE_BYTES = 20 * 2**20
_PNG = b"\x89PNG\r\n\x1a\n"
_PATH_CHARACTERS = 1000
_NAMED = 3


class _Copy(NamedTuple):
    # What the thread has at that path.
    file_id: str | None
    version: Version
    # One that could not be stored lasts only as long as the kernel.
    is_stored: bool = True


class Workspace:
    def __init__(self, db: Database, kernel: Kernel) -> None:
        self.kernel = kernel
        self.last_cell: str | None = None
        self._db = db
        self._copies: dict[str, _Copy] = {}
        self._links: set[str] = set()

    @property
    def is_alive(self) -> bool:
        return self.kernel.is_alive

    async def close(self) -> None:
        await self.kernel.close()

    async def restore(self, project: int, layout: Layout, logs: Logs) -> None:
        """Before a cell: removes what the thread no longer has, and brings what the kernel lacks."""
        for path, copy in list(self._copies.items()):
            if copy.file_id != layout.files.get(path):
                await self.kernel.data.remove(path)
                del self._copies[path]
        missing = {}
        for path, file_id in layout.files.items():
            if path not in self._copies:
                try:
                    sizes = await blobs.of_file(self._db, project, file_id)
                    pieces = blobs.read(self._db, project, sizes)
                    version = await self.kernel.data.write(path, sum(sizes.values()), pieces)
                    self._copies[path] = _Copy(file_id, version)
                except (OSError, NotFound) as error:
                    missing[path] = _reason(error)
        if missing:
            logs.remark(f"Missing from {DATA}: {_listed(missing)}.")
        await self._link_inputs(layout)

    async def keep_files(self, claim: Claim, layout: Layout, disk: int, logs: Logs) -> dict[str, str]:
        """After a cell: stores what it made or changed, and returns those files' ids by path."""
        found = await self.kernel.data.scan()
        unseen = [path for path in layout.files if path in self._copies and path not in found]
        self._copies = {path: copy for path, copy in self._copies.items() if found.get(path) == copy.version}
        if removed := [path for path in unseen if await self.kernel.data.lacks(path)]:
            await patiently(partial(self._retire, claim, removed))
        stored = [copy.version.size for copy in self._copies.values() if copy.is_stored]
        # Sparse files and hard links take no room in the sandbox, but would in Postgres.
        room, places = disk - sum(stored), min(MOST_FILES - len(stored), MOST_FILES_OF_A_CELL)
        inputs = {path: input_id for input_id, path in layout.inputs.items()}
        kept, refused = {}, {}
        changed = [path for path in found if path not in self._copies]
        if len(changed) > places:
            # Results are written last.
            changed.sort(key=lambda path: (found[path].changed, found[path].inode), reverse=True)
        for path in changed:
            self._copies[path] = _Copy(layout.files.get(path), found[path], is_stored=False)
            if objection := _objection(path, found[path].size, room, places):
                refused[path] = objection
                continue
            try:
                version = await self.kernel.data.stamp(path)
                size = min(version.size, room)
                read = partial(self.kernel.data.read, path, size)
                kept[path] = await patiently(partial(self._store, claim, read, path, inputs.get(path)))
            except (OSError, RequestError) as error:
                refused[path] = _reason(error)
            else:
                self._copies[path] = _Copy(kept[path], version)
                room, places = room - size, places - 1
        if refused:
            logs.remark(f"Not saved, so the user cannot download them: {_listed(refused)}.")
        return kept

    async def keep_figures(self, claim: Claim, logs: Logs) -> list[str]:
        """After a cell: stores the pictures that it showed, and returns their ids."""
        folder, kept, reason = self.kernel.figures, list[str](), None
        for path, version in (await folder.scan()).items():
            try:
                if len(kept) == MOST_FIGURES:
                    reason = f"a cell may show {MOST_FIGURES}"
                elif version.size > _FIGURE_BYTES:
                    reason = f"a figure may have {_FIGURE_BYTES >> 20} MB"
                elif [start async for start in folder.read(path, len(_PNG))] == [_PNG]:
                    read = partial(folder.read, path, version.size)
                    kept.append(await patiently(partial(self._store, claim, read)))
            except (OSError, RequestError) as error:
                reason = _reason(error)
            await folder.remove(path)
        if reason:
            logs.remark(f"Not all figures were shown: {reason}.")
        return kept

    async def _link_inputs(self, layout: Layout) -> None:
        """The hosted API named inputs by their ids."""
        taken = {path.partition("/")[0] for path in self._copies}
        for name in self._links - layout.inputs.keys() - taken:
            await self.kernel.data.remove(name)
        self._links = layout.inputs.keys() - taken
        if self._links:
            await self.kernel.data.link({name: layout.inputs[name] for name in self._links})

    async def _retire(self, claim: Claim, paths: list[str]) -> None:
        async with self._db.transaction() as tx:
            await sandboxes.hold(tx, claim)
            await sandboxes.retire(tx, claim, paths)

    async def _store(
        self,
        claim: Claim,
        read: Callable[[], AsyncGenerator[bytes, None]],
        path: str | None = None,
        replaces: str | None = None,
    ) -> str:
        db, project, size = self._db, claim.project, 0
        file_id, blob = new_id("file-", 22), new_hex_id("part_")
        try:
            async with aclosing(read()) as pieces:
                async for piece in pieces:
                    await blobs.append(db, project, blob, size, piece)
                    await files.check_room(db, project)
                    size += len(piece)
            if not size:
                await blobs.append(db, project, blob, 0, b"")
            name = path.rpartition("/")[2] if path else f"{file_id}.png"
            file = File(id=file_id, purpose="assistants_output", filename=name, bytes=size, created_at=now())
            async with db.transaction() as tx:
                await sandboxes.hold(tx, claim)
                await files.insert(tx, project, file)
                await blobs.give_to_file(tx, project, [blob], file_id)
                await sandboxes.add(tx, claim, MadeFile(file_id, path, replaces))
            return file_id
        except Exception:
            # After an outage or a crash it expires instead.
            with suppress(Unavailable):
                await blobs.discard_if_unowned(db, project, blob)
            raise


def _objection(path: str, size: int, room: int, places: int) -> str | None:
    if len(path) > _PATH_CHARACTERS or path.encode(errors="replace").decode() != path:
        return "its name is too long or is not UTF-8"
    if places <= 0:
        return f"a cell may save {MOST_FILES_OF_A_CELL:,} files, and a thread {MOST_FILES:,}"
    return "the thread's files would be too large" if size > room else None


def _reason(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) and error.strerror else str(error)).rstrip(".")


def _listed(reasons: dict[str, str]) -> str:
    named = [f"{path[:100]!r} ({reason})" for path, reason in reasons.items()][:_NAMED]
    return ", ".join(named) + (f" and {len(reasons) - _NAMED:,} more" if len(reasons) > _NAMED else "")
