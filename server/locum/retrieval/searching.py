"""One search, against one snapshot of the database."""

import asyncio
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from pgvector import HalfVector

from locum.domain.search import Filter, Hit
from locum.models.embeddings import Vectors
from locum.retrieval.ranking import Collection, Query
from locum.retrieval.segments import POSTING
from locum.retrieval.shelf import Shelf
from locum.retrieval.sketches import Space
from locum.store import documents, passages, segments
from locum.store.database import Executor
from locum.store.segments import TermPostings

# Beyond this many passages, a term that more than half of all passages have is not worth reading.
_ALWAYS_READ = 5000


class Meanings(Struct, frozen=True):
    """A vector for each query."""

    embedder: str
    space: Space
    vectors: Vectors


class Search(Struct, frozen=True):
    project: int
    indexes: Sequence[int]
    queries: Sequence[Query]
    meanings: Meanings | None
    filter: Filter | None
    limit: int
    threshold: float

    async def run(self, snapshot: Executor, shelf: Shelf) -> list[Hit]:
        project, indexes = self.project, self.indexes
        listings = await segments.listings(snapshot, project, indexes)
        wanted = await documents.matching(snapshot, project, indexes, self.filter) if self.filter else None
        if not listings or wanted == []:
            return []
        collection = await asyncio.to_thread(
            Collection,
            [await shelf.catalog(snapshot, project, listing.id) for listing in listings],
            [
                self.meanings is not None and listing.embedder == self.meanings.embedder
                for listing in listings
            ],
            await segments.removals(snapshot, project, indexes),
            wanted,
        )
        best: dict[tuple[int, int], float] = {}
        for number in range(len(self.queries)):
            scored = await self._score(snapshot, collection, [listing.id for listing in listings], number)
            best |= {passage: max(score, best.get(passage, score)) for passage, score in scored.items()}
        # A negative similarity still orders passages, but is reported as 0.
        ranked = sorted(best, key=lambda passage: (-best[passage], passage))[: self.limit]
        scores = [score for passage in ranked if (score := min(max(best[passage], 0), 1)) >= self.threshold]
        ranked = ranked[: len(scores)]
        return await passages.hits(snapshot, project, [d for d, _ in ranked], [p for _, p in ranked], scores)

    async def _score(
        self, snapshot: Executor, collection: Collection, ids: Sequence[int], number: int
    ) -> dict[tuple[int, int], float]:
        """By document and position."""
        query = self.queries[number]
        found = await self._postings(snapshot, ids, list(query.terms), collection.count)
        shortlist = await asyncio.to_thread(collection.shortlist, query, found)
        owners, positions = collection.documents[shortlist.places], collection.positions[shortlist.places]
        scores = shortlist.keywords
        if self.meanings and shortlist.embedded.any():
            cosines = await passages.best_cosines(
                snapshot,
                self.project,
                owners[shortlist.embedded].tolist(),
                positions[shortlist.embedded].tolist(),
                HalfVector(self.meanings.vectors[number]),
            )
            scores = shortlist.scores(
                query.meaning, self.meanings.space.similarity(np.array(cosines, np.float32))
            )
        top = np.lexsort((positions, owners, -scores))[: self.limit]
        return {(int(owners[place]), int(positions[place])): float(scores[place]) for place in top}

    async def _postings(
        self, snapshot: Executor, ids: Sequence[int], terms: Sequence[int], count: int
    ) -> dict[int, TermPostings]:
        most_bytes = max(_ALWAYS_READ, count // 2) * POSTING.itemsize
        found = await segments.postings(snapshot, self.project, ids, terms, most_bytes)
        if found and not any(term.postings for term in found.values()):
            # Common words are all that this query has to go by.
            return await segments.postings(snapshot, self.project, ids, terms, 2**62)
        return found
