"""Keeps the segments of every index: stores them, merges them, and remembers their catalogs."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

import asyncpg
import numpy as np
from cachetools import LRUCache

from locum.retrieval.segments import Catalog, Postings, Segment, due_to_merge, merge
from locum.store import segments
from locum.store.database import Executor
from locum.store.segments import Listing, TermPostings

Held = TypeVar("Held", Catalog, Postings)

# About 900,000 passages of the default size. A larger index works, but is read from Postgres at each search.
CACHE_BYTES = 256 * 2**20
# The postings of a segment below this size, a few thousand passages, are kept in memory too.
HELD_SIZE = 1_000_000
_ENTRY_BYTES = 1000
_MOST_REMOVED_SHARE = 1 / 3


class Shelf:
    """Upkeep happens in the writer's transaction. While one writer is at it, the others leave it be."""

    def __init__(self) -> None:
        self._catalogs: LRUCache[int, Catalog] = LRUCache(CACHE_BYTES, _weight)
        self._postings: LRUCache[int, Postings] = LRUCache(CACHE_BYTES // 4, _weight)

    async def catalog(self, db: Executor, project: int, id: int) -> Catalog:
        if (catalog := self._catalogs.get(id)) is None:
            catalog = _keep(self._catalogs, id, Catalog.unpack(await segments.catalog(db, project, id)))
        return catalog

    async def postings(
        self, db: Executor, project: int, listings: Sequence[Listing], terms: Sequence[int]
    ) -> dict[int, TermPostings]:
        """Most of an index's segments are small, and looking each term up in each is what takes the time."""
        large = {place: each.id for place, each in enumerate(listings) if each.size >= HELD_SIZE}
        found = await segments.postings(db, project, large, terms) if large else {}
        wanted = np.array(terms, np.int64)
        for place, listing in enumerate(listings):
            if place in large:
                continue
            if (held := self._postings.get(listing.id)) is None:
                blocks = await segments.blocks(db, project, listing.id)
                held = _keep(self._postings, listing.id, Postings.unpack(blocks))
            for term, data in held.find(wanted):
                found.setdefault(term, TermPostings([], [], [])).add(place, data)
        return found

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
            self._catalogs.pop(listing.id, None)
            self._postings.pop(listing.id, None)


def _weight(held: Catalog | Postings) -> int:
    return held.nbytes + _ENTRY_BYTES


def _keep(cache: LRUCache[int, Held], id: int, held: Held) -> Held:
    if _weight(held) <= cache.maxsize:
        cache[id] = held
    return held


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
