"""Keeps the segments of every index: stores them, merges them, and remembers their catalogs."""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence

import asyncpg
import numpy as np

from locum.retrieval.segments import Catalog, Postings, Segment, due_to_merge, merge
from locum.store import segments
from locum.store.database import Executor
from locum.store.segments import Listing

# About 900,000 passages of the default size. A larger index works, but is read from Postgres at each search.
CACHE_BYTES = 256 * 2**20
_ENTRY_BYTES = 1000
_MOST_REMOVED_SHARE = 1 / 3


class Shelf:
    """Upkeep happens in the writer's transaction. While one writer is at it, the others leave it be."""

    def __init__(self) -> None:
        self._catalogs: OrderedDict[int, Catalog] = OrderedDict()
        self._bytes = 0

    async def catalog(self, db: Executor, project: int, id: int) -> Catalog:
        if id not in self._catalogs:
            loaded = Catalog.unpack(await segments.catalog(db, project, id))
            if self._catalogs.setdefault(id, loaded) is loaded:
                self._bytes += loaded.nbytes + _ENTRY_BYTES
        self._catalogs.move_to_end(id)
        catalog = self._catalogs[id]
        while self._bytes > CACHE_BYTES:
            self._forget(next(iter(self._catalogs)))
        return catalog

    async def add(
        self, tx: asyncpg.Connection, project: int, index: int, embedder: str, new: Sequence[Segment]
    ) -> None:
        for segment in new:
            await _insert(tx, project, index, embedder, segment)
        while True:
            due = await _due(tx, project, index, embedder)
            # Asked again under the lock, since its last holder may have just merged these.
            if not due or not await segments.try_merge_lock(tx, index):
                return
            if due := await _due(tx, project, index, embedder):
                await self._rewrite(tx, project, index, due, await segments.removals(tx, project, [index]))

    async def remove(self, tx: asyncpg.Connection, project: int, index: int, document: int) -> None:
        await segments.add_removal(tx, project, index, document)
        if not await segments.try_merge_lock(tx, index):
            return
        # In this order: a removal that is visible implies that its document's segments are.
        removed = await segments.removals(tx, project, [index])
        listings = await segments.listings(tx, project, [index])
        settled, ids = set(removed), np.array(removed)
        for listing in listings:
            documents = (await self.catalog(tx, project, listing.id)).passages["document"]
            gone = documents[np.isin(documents, ids)]
            if len(gone) == len(documents):
                await self._delete(tx, project, [listing])
            elif len(gone) >= len(documents) * _MOST_REMOVED_SHARE:
                await self._rewrite(tx, project, index, [listing], removed)
            else:
                settled.difference_update(gone.tolist())
        if settled:
            await segments.forget_removals(tx, project, index, list(settled))

    async def _rewrite(
        self, tx: asyncpg.Connection, project: int, index: int, old: Sequence[Listing], removed: Sequence[int]
    ) -> None:
        merged = await asyncio.to_thread(merge, [await _load(tx, project, each.id, removed) for each in old])
        await self._delete(tx, project, old)
        if len(merged.catalog.passages):
            await _insert(tx, project, index, old[0].embedder, merged)

    async def _delete(self, tx: Executor, project: int, old: Sequence[Listing]) -> None:
        await segments.delete(tx, project, [listing.id for listing in old])
        for listing in old:
            self._forget(listing.id)

    def _forget(self, id: int) -> None:
        if catalog := self._catalogs.pop(id, None):
            self._bytes -= catalog.nbytes + _ENTRY_BYTES


async def _due(tx: Executor, project: int, index: int, embedder: str) -> list[Listing]:
    listings = {
        each.id: each for each in await segments.listings(tx, project, [index]) if each.embedder == embedder
    }
    return [listings[key] for key in due_to_merge({key: each.size for key, each in listings.items()})]


async def _load(tx: Executor, project: int, id: int, removed: Sequence[int]) -> Segment:
    catalog = Catalog.unpack(await segments.catalog(tx, project, id))
    blocks = await segments.blocks(tx, project, id)
    return await asyncio.to_thread(lambda: Segment(catalog, Postings.unpack(blocks)).without(removed))


async def _insert(tx: asyncpg.Connection, project: int, index: int, embedder: str, segment: Segment) -> None:
    await segments.insert(
        tx, project, index, embedder, segment.size, segment.pack_catalog(), segment.postings.pack()
    )
