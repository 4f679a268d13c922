from contextlib import suppress

import asyncpg

from locum.domain.common import Changes
from locum.domain.errors import NotFound
from locum.domain.ids import new_hex_id, now
from locum.domain.threads import PlainText
from locum.domain.tools import RankingOptions
from locum.domain.vector_stores import (
    NewStore,
    NewStoreFile,
    SearchResult,
    SearchResults,
    StoreSearch,
    StoreSettings,
    VectorStore,
)
from locum.retrieval.index import SearchIndexes
from locum.retrieval.library import Library
from locum.services.store_files import StoreFiles
from locum.store import references, store_files, vector_stores
from locum.store.database import Database
from locum.store.vector_stores import Place


class VectorStores:
    def __init__(self, db: Database, indexes: SearchIndexes, library: Library, files: StoreFiles) -> None:
        self._db = db
        self._indexes = indexes
        self._library = library
        self._files = files

    async def create(self, project: int, draft: NewStore) -> VectorStore:
        async with self._db.transaction() as tx:
            return await vector_stores.table.get(tx, project, await self.insert(tx, project, draft))

    async def insert(
        self, tx: asyncpg.Connection, project: int, draft: NewStore, *, for_thread: bool = False
    ) -> str:
        store_id, index = new_hex_id("vs_"), await self._indexes.create(tx, project)
        await vector_stores.insert(tx, project, store_id, index, draft, is_automatic=for_thread)
        if files := [NewStoreFile(file_id, None, draft.chunking_strategy) for file_id in draft.file_ids]:
            await self._files.insert(tx, project, store_id, files, for_thread=for_thread)
        return store_id

    async def update(self, project: int, id: str, changes: Changes[StoreSettings]) -> VectorStore:
        fields = changes.fields()
        async with self._db.transaction() as tx:
            if "expires_after" in fields:
                (await vector_stores.take_turn(tx, project, id)).usable_index()
                # Or else a store that has been idle would expire on the spot.
                fields["last_active_at"] = now()
            return await vector_stores.table.update(tx, project, id, fields)

    async def delete(self, project: int, id: str) -> None:
        async with self._db.transaction() as tx:
            await self._delete(tx, project, await vector_stores.lock_for_deletion(tx, project, id))
        # Apart, because whoever names a store locks the thread or assistant first.
        async with self._db.transaction() as tx:
            await references.forget(tx, project, id)

    async def delete_if_abandoned(self, project: int, id: str, cutoff: int) -> None:
        with suppress(NotFound):
            async with self._db.transaction() as tx:
                place = await vector_stores.lock_for_deletion(tx, project, id)
                if await vector_stores.is_abandoned(tx, project, id, cutoff):
                    await self._delete(tx, project, place)

    async def _delete(self, tx: asyncpg.Connection, project: int, locked: Place) -> None:
        await vector_stores.table.delete(tx, project, locked.id)
        if locked.index_id:
            await self._indexes.delete(tx, project, locked.index_id)

    async def search(self, project: int, id: str, search: StoreSearch) -> SearchResults:
        queries, options = (
            [search.query] if isinstance(search.query, str) else search.query,
            search.ranking_options,
        )
        ranking = RankingOptions(score_threshold=options.score_threshold, hybrid_search=options.hybrid_search)
        hits = await self._library.search(
            project, [id], queries, limit=search.max_num_results, ranking=ranking, filters=search.filters
        )
        if not hits:
            await vector_stores.table.get(self._db, project, id)
        results = [
            SearchResult(h.file_id, h.filename, h.score, h.attributes, [PlainText(h.text)]) for h in hits
        ]
        return SearchResults(queries, results)

    async def empty_expired(self) -> None:
        """The store stays, so that whoever uses it learns what happened."""
        for project, store_id in await vector_stores.expired(self._db):
            with suppress(NotFound):
                async with self._db.transaction() as tx:
                    place = await vector_stores.lock_for_deletion(tx, project, store_id)
                    if place.is_expired and place.index_id:
                        await store_files.delete_all(tx, project, store_id)
                        await self._indexes.delete(tx, project, place.index_id)
