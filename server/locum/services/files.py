"""Receiving, reading and deleting files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from locum.domain.common import Caller
from locum.domain.errors import NotFound, RequestError, TooLarge, Unavailable
from locum.domain.files import DOCUMENT_PURPOSES, File, NewFile
from locum.domain.ids import new_hex_id, new_id, now
from locum.services.store_files import StoreFiles
from locum.store import blobs, files, references, vector_stores
from locum.store.database import Database, Executor


@dataclass(slots=True)
class Received:
    id: str
    size: int = 0


class Files:
    def __init__(self, db: Database, store_files: StoreFiles) -> None:
        self._db = db
        self._store_files = store_files

    @asynccontextmanager
    async def receiving(
        self, project: int, chunks: AsyncIterator[bytes], most: int
    ) -> AsyncIterator[Received]:
        """Stores the bytes as a blob, which is discarded if the block fails before giving it an owner."""
        blob, waiting = Received(new_hex_id("part_")), bytearray()
        try:
            async for chunk in chunks:
                if len(waiting) >= blobs.PIECE_BYTES:
                    await blobs.append(self._db, project, blob.id, blob.size - len(waiting), waiting)
                    await files.check_room(self._db, project)
                    waiting = bytearray()
                waiting += chunk
                blob.size += len(chunk)
                if blob.size > most:
                    raise too_large(most)
            await blobs.append(self._db, project, blob.id, blob.size - len(waiting), waiting)
            yield blob
        except Exception:
            # After an outage or a crash it expires instead.
            with suppress(Unavailable):
                await blobs.discard_if_unowned(self._db, project, blob.id)
            raise

    async def create(self, project: int, draft: NewFile, blob: Received) -> File:
        draft.check()
        async with self._db.transaction() as tx:
            return await self.insert(tx, project, draft, {blob.id: blob.size})

    async def insert(self, tx: Executor, project: int, draft: NewFile, sizes: dict[str, int]) -> File:
        """`sizes` has the file's blobs, in order."""
        at = now()
        file = File(
            id=new_id("file-", 22),
            purpose=draft.purpose,
            filename=draft.filename,
            bytes=sum(sizes.values()),
            created_at=at,
            expires_at=at + draft.expires_after.seconds if draft.expires_after else None,
        )
        await files.insert(tx, project, file)
        if await blobs.give_to_file(tx, project, list(sizes), file.id) != file.bytes:
            raise incomplete()
        return file

    async def download(self, caller: Caller, id: str) -> tuple[File, AsyncIterator[bytes]]:
        file = await files.table.get(self._db, caller.project, id)
        if file.purpose in DOCUMENT_PURPOSES and not caller.may_inspect:
            raise RequestError(f"Not allowed to download files of purpose: {file.purpose}")
        return file, blobs.read(self._db, caller.project, await blobs.of_file(self._db, caller.project, id))

    async def delete(self, project: int, id: str) -> None:
        async with self._db.transaction() as tx:
            await files.lock_for_deletion(tx, project, id)
            for place in await vector_stores.hold_those_with(tx, project, id):
                with suppress(NotFound):
                    await self._store_files.take_out(tx, project, place, id)
            await files.with_expired.delete(tx, project, id)
        # Apart, because whoever names a file locks the thread or assistant first.
        async with self._db.transaction() as tx:
            await references.forget(tx, project, id)

    async def delete_expired(self) -> None:
        while expired := await files.expired(self._db):
            for project, file_id in expired:
                with suppress(NotFound):
                    await self.delete(project, file_id)


def too_large(most: int) -> TooLarge:
    return TooLarge(f"The file is larger than {most >> 20} MiB, the most that this request takes.")


def incomplete() -> RequestError:
    return RequestError("Some of the file's bytes expired or were lost on the way. Upload it again.")
