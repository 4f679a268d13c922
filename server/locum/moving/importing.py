"""`locum import`. Each file commits on its own and all else commits together, so it may stop anywhere."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

import asyncpg
from msgspec.structs import replace

from locum.domain.errors import RequestError, SetupError
from locum.domain.files import File
from locum.domain.ids import new_hex_id, now
from locum.embedded.progress import progress
from locum.moving import kinds, planning, reading, rows, shapes, writing
from locum.moving.contents import Folder, files_under, pieces_of
from locum.moving.kinds import KINDS
from locum.moving.live import LiveServer
from locum.moving.ordering import OLDEST_FIRST
from locum.moving.reading import Fault
from locum.moving.shapes import BadRecord
from locum.moving.staging import Staging
from locum.store import blobs, files

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LOCK = int.from_bytes(b"move")
_ROWS_AT_ONCE = 100


@dataclass(frozen=True)
class Sources:
    paths: Sequence[Path] = ()
    # Where the files' contents are. By default they are looked for beside the objects.
    folder: Path | None = None
    server: LiveServer | None = None


class Import:
    def __init__(self, db: asyncpg.Connection, project: int, sources: Sources, *, is_dry: bool) -> None:
        self._db = db
        self._project = project
        self._sources = sources
        self._is_dry = is_dry
        self._contents: dict[str, Path | BadRecord] = {}
        self.staging = Staging(db)
        self.tally = writing.Tally()

    async def prepare(self, order: int) -> planning.Doubts:
        """Reads everything and plans. It changes nothing."""
        if not await self._db.fetchval("SELECT pg_try_advisory_lock($1, $2)", _LOCK, self._project):
            raise SetupError("Another import into this project is running. Wait for it to end.")
        await self.staging.create()
        to_read, others = await asyncio.to_thread(_paths, self._sources)
        read = await self._read(to_read)
        if self._sources.server:
            await self._sources.server.stage(self.staging)
        await self._find_contents(read, others)
        with progress("Putting objects in order"):
            return await planning.plan(self._db, self._project, order)

    async def write(self) -> None:
        count = await self._db.fetchval("SELECT count(*) FROM chosen WHERE is_new")
        done = 0
        with progress(f"{'Checking' if self._is_dry else 'Storing'} {count:,} objects") as report:

            def advance(more: int) -> None:
                nonlocal done
                done += more
                report(done / count)

            await self._write_files(advance)
            async with self._db.transaction():
                writer = writing.Writer(self._db, self._project, self.tally)
                for kind in KINDS.values():
                    if kind is not kinds.FILE:
                        await writer.write(kind, advance)
                for table in rows.TABLES:
                    await self._write_rows(table)
                await writer.touch_threads()

    async def _read(self, paths: Sequence[Path]) -> dict[Path, int]:
        """Returns each path's number as a source."""
        read, done, total = {}, 0, sum(path.stat().st_size for path in paths) or 1
        with progress(f"Reading {total / 1e6:,.1f} MB of JSON") as report:
            for path in paths:
                read[path] = source = self.staging.new_source(str(path))
                try:
                    with path.open("rb") as file:
                        for number, event in enumerate(reading.read(file, shapes.FIELDS)):
                            await self.staging.take(source, event)
                            if not number % 1000 and file.seekable():
                                report((done + file.tell()) / total)
                    done += (size := path.stat().st_size)
                    if not size and path.suffix.lower() == ".json":
                        await self.staging.take(source, Fault(0, "It is empty, as if saving it failed."))
                except OSError as error:
                    await self.staging.take(source, Fault(0, f"{error.strerror}."))
        return read

    async def _find_contents(self, read: dict[Path, int], paths: Sequence[Path]) -> None:
        staging = self.staging
        folder = Folder(paths, {path for path in read if read[path] in staging.sources_with_objects})
        for file in staging.files.values():
            try:
                self._contents[file.id] = folder.find(file)
            except BadRecord as problem:
                self._contents[file.id] = problem
        # Uploaded JSON, which was read before anyone knew.
        await staging.forget([read[path] for path in self._contents.values() if path in read])
        for path, found in folder.undescribed(set(staging.files), read):
            self._contents[found.value["id"]] = path
            await staging.take(staging.new_source(str(path)), found, OLDEST_FIRST)
        await staging.flush()
        used = {*read, *self._contents.values()}
        self.tally.unused_paths = [path for path in paths if path not in used]

    async def _write_files(self, advance: Callable[[int], None]) -> None:
        async with self._db.transaction():
            await writing.renumber(self._db, self._project, kinds.FILE)
            waiting = [new async for batch in writing.new_objects(self._db, kinds.FILE) for new in batch]
        for new in waiting:
            try:
                await self._write_file(new.saved.value, new.seq)
            except (BadRecord, RequestError, OSError) as problem:
                await self.staging.take(new.source, Fault(new.line, str(problem)))
            advance(1)

    async def _write_file(self, file: File, seq: int | None) -> None:
        if file.expires_at and file.expires_at <= now():
            self.tally.expired_files += 1
            return
        db, project, blob_id, size = self._db, self._project, new_hex_id("part_"), 0
        async with db.transaction(), aclosing(self._pieces(file)) as pieces:
            async for piece in pieces:
                if self._is_dry:
                    break
                await blobs.append(db, project, blob_id, size, piece)
                size += len(piece)
            if not size:
                await blobs.append(db, project, blob_id, 0, b"")
            if file.bytes not in (size, -1) and not self._is_dry:
                raise BadRecord(f"{file.id} has {file.bytes:,} bytes, but {size:,} arrived.")
            await files.insert(db, project, replace(file, bytes=size))
            await files.with_expired.update(db, project, file.id, {"seq": seq})
            await blobs.give_to_file(db, project, [blob_id], file.id)
        self.tally.added[kinds.FILE.name] += 1

    def _pieces(self, file: File) -> AsyncGenerator[bytes, None]:
        content, server = self._contents[file.id], self._sources.server
        if isinstance(content, Path):
            return pieces_of(content)
        if server and file.id in server.file_ids:
            return server.content(file.id)
        raise content

    async def _write_rows(self, table: str) -> None:
        query = "SELECT source, line, body FROM arrivals WHERE kind = $1 ORDER BY number"
        cursor = await self._db.cursor(query, table)
        while batch := await cursor.fetch(_ROWS_AT_ONCE):
            await self._insert_rows(table, batch)

    async def _insert_rows(self, table: str, batch: Sequence[asyncpg.Record]) -> None:
        try:
            added = await rows.insert_if_new(self._db, self._project, table, [row["body"] for row in batch])
            self.tally.added[table] += added
        except (asyncpg.ForeignKeyViolationError, asyncpg.DataError) as error:
            if len(batch) > 1:
                for row in batch:
                    await self._insert_rows(table, [row])
            else:
                is_orphan = isinstance(error, asyncpg.ForeignKeyViolationError)
                cause = "Its owner has not been imported." if is_orphan else "It has an impossible value."
                await self.staging.take(batch[0]["source"], Fault(batch[0]["line"], cause))


def _paths(sources: Sources) -> tuple[list[Path], list[Path]]:
    """The files to read objects from, and those that may be the content of a file."""
    named = files_under(sources.folder) if sources.folder else None
    only_content = {path.resolve() for path in named or ()}
    to_read, beside = [], []
    for path in sources.paths:
        if path.is_dir():
            inside = files_under(path)
            is_json = (each for each in inside if each.suffix.lower() in _SUFFIXES)
            # Unless the objects are in that folder too.
            is_apart = sources.folder and not path.resolve().is_relative_to(sources.folder.resolve())
            to_read += [each for each in is_json if not (is_apart and each.resolve() in only_content)]
            beside += inside
        else:
            to_read.append(path)
            if (folder := path.parent / "files").is_dir() and folder not in beside:
                beside += [folder, *files_under(folder)]
    return list(dict.fromkeys(to_read)), list(filter(Path.is_file, beside)) if named is None else named
