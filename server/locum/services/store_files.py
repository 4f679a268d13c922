"""Putting files into vector stores, singly or in batches, and taking them out."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import asyncpg

from locum.domain.chunking import AutoChunking
from locum.domain.errors import RequestError
from locum.domain.files import File
from locum.domain.search import Attributes
from locum.domain.threads import PlainText
from locum.domain.vector_stores import Batch, FileContent, NewBatch, NewStoreFile, StoreFile
from locum.retrieval.extraction import is_searchable
from locum.retrieval.extraction.limits import SEARCHABLE_TYPES
from locum.retrieval.index import SearchIndexes
from locum.store import files, lanes, store_files, vector_stores
from locum.store.database import Database
from locum.store.store_files import Entry
from locum.store.vector_stores import Place


class StoreFiles:
    """A file is in its store's index exactly when its status is `completed`."""

    def __init__(self, db: Database, indexes: SearchIndexes) -> None:
        self._db = db
        self._indexes = indexes

    async def add(self, project: int, store_id: str, draft: NewStoreFile) -> StoreFile:
        async with self._db.transaction() as tx:
            await self.insert(tx, project, store_id, [draft])
            return await store_files.table.get(tx, project, draft.file_id, vector_store_id=store_id)

    async def add_batch(self, project: int, store_id: str, batch: NewBatch) -> Batch:
        if batch.files and batch.file_ids:
            raise RequestError("Give either 'file_ids' or 'files', not both.", param="files")
        drafts = batch.files or [
            NewStoreFile(each, batch.attributes, batch.chunking_strategy) for each in batch.file_ids
        ]
        if not drafts:
            raise RequestError.missing("file_ids")
        async with self._db.transaction() as tx:
            await self.insert(tx, project, store_id, drafts)
            batch_id = await vector_stores.insert_batch(tx, project, store_id)
            await store_files.join_batch(tx, project, store_id, [draft.file_id for draft in drafts], batch_id)
            return await vector_stores.batches.get(tx, project, batch_id)

    async def cancel_batch(self, project: int, store_id: str, id: str) -> Batch:
        async with self._db.transaction() as tx:
            await vector_stores.take_turn(tx, project, store_id)
            was_unfinished = await store_files.cancel_those_in_progress(tx, project, store_id, id)
            changes = {"is_cancelled": True} if was_unfinished else {}
            return await vector_stores.batches.update(tx, project, id, changes, vector_store_id=store_id)

    async def insert(
        self,
        tx: asyncpg.Connection,
        project: int,
        store_id: str,
        drafts: Sequence[NewStoreFile],
        *,
        for_thread: bool = False,
    ) -> None:
        """A file that is there already is indexed again if it did not succeed, or is to be cut otherwise."""
        wanted = {draft.file_id: draft for draft in drafts}
        _check_types(await files.hold(tx, project, list(wanted)))
        index = (await vector_stores.take_turn(tx, project, store_id)).usable_index()
        await vector_stores.use(tx, project, [store_id])
        present = await store_files.lock(tx, project, store_id, list(wanted))
        entries = []
        for file_id, draft in wanted.items():
            old = present.get(file_id)
            entry = _entry(draft, old)
            if (
                not old
                or old.status in ("failed", "cancelled")
                or entry.chunking != old.chunking_strategy.sizes()
            ):
                entries.append(entry)
                if old and old.status == "completed":
                    await self._indexes.remove(tx, project, index, file_id)
            elif entry.attributes != old.attributes:
                await self._set_attributes(tx, project, store_id, index, file_id, entry.attributes)
        if entries:
            job = store_files.THREAD_JOB if for_thread else store_files.BULK_JOB
            ahead = await vector_stores.count_in_progress(tx, project, [store_id])
            await store_files.enqueue(tx, project, store_id, entries, job, ahead)
            await lanes.wake(tx)

    async def set_attributes(self, project: int, store_id: str, id: str, attributes: Attributes) -> StoreFile:
        async with self._db.transaction() as tx:
            index = (await vector_stores.hold(tx, project, store_id)).usable_index()
            return await self._set_attributes(tx, project, store_id, index, id, attributes)

    async def remove(self, project: int, store_id: str, id: str) -> None:
        async with self._db.transaction() as tx:
            await self.take_out(tx, project, await vector_stores.hold(tx, project, store_id), id)

    async def take_out(self, tx: asyncpg.Connection, project: int, held: Place, id: str) -> None:
        await store_files.table.delete(tx, project, id, vector_store_id=held.id)
        if held.index_id:
            await self._indexes.remove(tx, project, held.index_id, id)

    async def content(self, project: int, store_id: str, id: str) -> FileContent:
        """Empty unless the file has been indexed."""
        index = (await vector_stores.hold(self._db, project, store_id)).usable_index()
        entry = await store_files.table.get(self._db, project, id, vector_store_id=store_id)
        file = await files.table.get(self._db, project, id)
        text = await self._indexes.text(project, index, id)
        return FileContent(id, file.filename, entry.attributes, [PlainText(text)] if text else [])

    async def _set_attributes(
        self, tx: asyncpg.Connection, project: int, store_id: str, index: int, id: str, attributes: Attributes
    ) -> StoreFile:
        file = await store_files.table.update(
            tx, project, id, {"attributes": attributes}, vector_store_id=store_id
        )
        await self._indexes.set_attributes(tx, project, index, id, attributes)
        return file


def _entry(draft: NewStoreFile, old: StoreFile | None) -> Entry:
    strategy = draft.chunking_strategy or (old.chunking_strategy if old else AutoChunking())
    attributes = old.attributes if old and draft.attributes is None else draft.attributes
    return Entry(draft.file_id, attributes or {}, strategy.sizes())


def _check_types(found: Sequence[File]) -> None:
    if names := [file.filename for file in found if not is_searchable(file.filename)]:
        extensions = sorted({PurePosixPath(name).suffix.lower()[:20] or "none" for name in names})
        raise RequestError(
            f"Files with extensions [{', '.join(extensions[:20])}] are not supported for retrieval. "
            f"These are: {', '.join(SEARCHABLE_TYPES)}.",
            param="file_ids",
            code="unsupported_file",
        )
