"""One search, against one snapshot of the database."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from pgvector import HalfVector

from locum.domain.search import Filter, Hit
from locum.retrieval.computing import compute
from locum.retrieval.ranking import Collection, Shortlist
from locum.retrieval.shelf import Shelf
from locum.retrieval.sketches import Sketches, Space
from locum.retrieval.terms import QueryTerms
from locum.store import documents, passages, segments
from locum.store.database import Executor

# In postings: some 10,000 passages, which take well under a millisecond a step.
_SMALL_SIZE = 8_000_000

LookUp = Callable[[Sequence[int]], Awaitable[dict[int, segments.TermPostings]]]


class Query(Struct, frozen=True):
    """`meaning` is the share of the score that vectors decide. Without a share there is no vector."""

    terms: QueryTerms
    meaning: float = 0.0
    vector: HalfVector | None = None
    sketch: Sketches | None = None


class Search(Struct, frozen=True):
    project: int
    indexes: Sequence[int]
    queries: Sequence[Query]
    space: Space | None
    filter: Filter | None
    limit: int
    threshold: float

    async def run(self, snapshot: Executor, shelf: Shelf) -> list[Hit]:
        project, indexes = self.project, self.indexes
        listings = await segments.listings(snapshot, project, indexes)
        wanted = await documents.matching(snapshot, project, indexes, self.filter) if self.filter else None
        if not listings or wanted == []:
            return []
        build = partial(
            Collection,
            [await shelf.catalog(snapshot, project, listing.id) for listing in listings],
            [self.space is not None and listing.embedder == self.space.embedder for listing in listings],
            await segments.removals(snapshot, project, indexes),
            wanted,
        )
        is_small = sum(listing.size for listing in listings) <= _SMALL_SIZE
        collection = await compute(build, is_small=is_small)
        look_up = partial(shelf.postings, snapshot, project, listings)
        best: dict[tuple[int, int], float] = {}
        for query in self.queries:
            shortlist = await self._shortlist(look_up, collection, query, is_small)
            scored = await self._score(snapshot, shortlist, query)
            best |= {passage: max(score, best.get(passage, score)) for passage, score in scored.items()}
        # A negative similarity still orders passages, but is reported as 0.
        ranked = sorted(best, key=lambda passage: (-best[passage], passage))[: self.limit]
        scores = [score for passage in ranked if (score := min(max(best[passage], 0), 1)) >= self.threshold]
        ranked = ranked[: len(scores)]
        return await passages.hits(snapshot, project, [d for d, _ in ranked], [p for _, p in ranked], scores)

    async def _shortlist(
        self, look_up: LookUp, collection: Collection, query: Query, is_small: bool
    ) -> Shortlist:
        # Runs while Postgres reads the postings.
        estimating = compute(partial(collection.estimate, query.sketch), is_small=is_small)
        weights = query.terms.weights
        telling = {term: weight for term, weight in weights.items() if not collection.is_common(term)}
        terms = QueryTerms(telling, query.terms.codes)
        found = await look_up(list(telling))
        if not found and terms != query.terms:
            # Common words are all that this query has to go by.
            terms = query.terms
            found = await look_up(list(weights))
        choose = partial(collection.shortlist, terms, found, await estimating, query.meaning, self.limit)
        return await compute(choose, is_small=is_small)

    async def _score(
        self, snapshot: Executor, shortlist: Shortlist, query: Query
    ) -> dict[tuple[int, int], float]:
        """The best passages, by document and position."""
        owners, positions, scores = shortlist.documents, shortlist.positions, shortlist.keywords
        if self.space and query.vector:
            embedded = shortlist.embedded
            cosines = await passages.best_cosines(
                snapshot, self.project, owners[embedded].tolist(), positions[embedded].tolist(), query.vector
            )
            scores = shortlist.scores(self.space.similarity(np.array(cosines, np.float32)))
        top = np.lexsort((positions, owners, -scores))[: self.limit]
        return {(int(owners[place]), int(positions[place])): float(scores[place]) for place in top}
