"""Hybrid search over documents: all that the rest of Locum needs to know about the index."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import asyncpg
from pgvector import HalfVector

from locum.domain.errors import NotFound, RequestError
from locum.domain.search import (
    MAX_QUERIES,
    MAX_QUERY_CHARACTERS,
    Attributes,
    Chunking,
    Document,
    Filter,
    Hit,
    StaleDocument,
)
from locum.domain.tools import HybridWeights, RankingOptions
from locum.models.embeddings import Embedder, Vectors
from locum.models.tokens import vocabulary_folder
from locum.retrieval.computing import compute
from locum.retrieval.preparation import Prepared, prepare
from locum.retrieval.searching import Query, Search
from locum.retrieval.shelf import Shelf
from locum.retrieval.sketches import PROBES, Space
from locum.retrieval.terms import query_terms
from locum.retrieval.workers import Workers
from locum.store import documents, passages
from locum.store.database import Database, Executor

_DEFAULT_RANKING = RankingOptions()
_EVEN = HybridWeights(embedding_weight=1, text_weight=1)
_LEAST_FLUENCY = 0.1
_SHORT_QUERIES = 500


class SearchIndexes:
    """An index holds at most one document for each file. Methods that take a `tx` commit with the caller."""

    def __init__(self, db: Database, embedder: Embedder, workers: Workers) -> None:
        self._db = db
        self._embedder = embedder
        self._workers = workers
        self._shelf = Shelf()
        self._space: Space | None = None
        self._vocabulary: Path | None = None

    async def create(self, tx: Executor, project: int) -> int:
        return await documents.create_index(tx, project)

    async def delete(self, tx: Executor, project: int, index: int) -> None:
        await documents.delete_index(tx, project, index)

    async def prepare(self, text: str, chunking: Chunking) -> Prepared:
        """Slow, and uses no connection. The result may be written to any number of indexes."""
        self._vocabulary = self._vocabulary or await vocabulary_folder()
        space = await self._calibrated(self._embedder.embed)
        return await prepare(text, chunking, self._vocabulary, self._workers, self._embedder, space)

    async def write(
        self, tx: asyncpg.Connection, project: int, index: int, document: Document, prepared: Prepared
    ) -> None:
        """Replaces any document for the same file. Now and then this also merges, which can take a second."""
        if not await documents.hold_index(tx, project, index):
            raise NotFound("The vector store no longer exists.")
        chunking, embedder = prepared.chunking, prepared.embedder
        while (
            key := await documents.insert_if_absent(tx, project, index, document, chunking, embedder)
        ) is None:
            await self.remove(tx, project, index, document.file_id)
        await self._fill(tx, project, index, key, prepared)

    async def remove(self, tx: asyncpg.Connection, project: int, index: int, file_id: str) -> None:
        if await documents.hold_index(tx, project, index) and (
            key := await documents.delete(tx, project, index, file_id)
        ):
            await self._shelf.remove(tx, project, index, key)

    async def set_attributes(
        self, tx: Executor, project: int, index: int, file_id: str, attributes: Attributes
    ) -> None:
        await documents.set_attributes(tx, project, index, file_id, attributes)

    async def text(self, project: int, index: int, file_id: str) -> str | None:
        return await passages.text(self._db, project, index, file_id)

    async def stale(self, *, after: int = 0, limit: int = 100) -> list[StaleDocument]:
        """In every project, by id. Until `reembed` has seen to them, they are found by keywords alone."""
        if not await documents.any_exist(self._db):
            return []
        return await documents.stale(self._db, await self._embedder.identity(), after, limit)

    async def reembed(self, stale: StaleDocument) -> None:
        """Changes nothing if the document has been removed or indexed again in the meantime."""
        project, index = stale.project_id, stale.index_id
        if (text := await self.text(project, index, stale.file_id)) is None:
            return
        prepared = await self.prepare(text, Chunking(stale.max_tokens, stale.overlap_tokens))
        async with self._db.transaction() as tx:
            if await documents.hold_index(tx, project, index) and (
                key := await documents.empty_and_renumber(tx, project, stale.id, prepared.embedder)
            ):
                await self._shelf.remove(tx, project, index, stale.id)
                await self._fill(tx, project, index, key, prepared)

    async def search(
        self,
        project: int,
        indexes: Sequence[int],
        queries: Sequence[str],
        limit: int,
        filter: Filter | None = None,
        ranking: RankingOptions = _DEFAULT_RANKING,
    ) -> list[Hit]:
        """Best first. A passage scores what it does for the query that suits it best."""
        texts, weights = _checked(queries), ranking.hybrid_search or _EVEN
        if weights.embedding_weight:
            space = await self._calibrated(self._embedder.embed_now)
            parsed = await self._embedded(texts, weights, space)
        else:
            space, parsed = (
                None,
                await asyncio.to_thread(lambda: [Query(query_terms(text)) for text in texts]),
            )
        search = Search(project, indexes, parsed, space, filter, limit, ranking.score_threshold)
        async with (
            self._db.connection() as connection,
            connection.transaction(isolation="repeatable_read", readonly=True),
        ):
            # Every statement is a lookup by key, which no fresh plan improves.
            await connection.execute("SET LOCAL plan_cache_mode = force_generic_plan")
            return await search.run(connection, self._shelf)

    async def _fill(
        self, tx: asyncpg.Connection, project: int, index: int, key: int, prepared: Prepared
    ) -> None:
        await passages.insert(tx, project, key, prepared.passages)
        await passages.insert_vectors(tx, project, key, prepared.windows())
        segments = [segment.of_document(key) for segment in prepared.segments]
        await self._shelf.add(tx, project, index, prepared.embedder, segments)

    async def _calibrated(self, embed: Callable[[Sequence[str]], Awaitable[Vectors]]) -> Space:
        if self._space is None:
            probes = await embed(PROBES)
            self._space = Space(await self._embedder.identity(), probes)
        return self._space

    async def _embedded(self, texts: Sequence[str], weights: HybridWeights, space: Space) -> list[Query]:
        vectors = await self._embedder.embed_now(texts)
        terms, sketches = await compute(
            lambda: (list(map(query_terms, texts)), space.sketch(vectors)),
            is_small=sum(map(len, texts)) <= _SHORT_QUERIES,
        )
        queries = []
        for number, text in enumerate(texts):
            # An embedder that does not know the language must not drag a good keyword match down.
            fluency = max(_LEAST_FLUENCY, await self._embedder.fluency(text))
            meaning = 1 / (1 + weights.text_weight / weights.embedding_weight / fluency)
            queries.append(Query(terms[number], meaning, HalfVector(vectors[number]), sketches[:, [number]]))
        return queries


def _checked(queries: Sequence[str]) -> list[str]:
    texts = list(dict.fromkeys(filter(None, map(str.strip, queries))))
    if not texts:
        raise RequestError("The query is empty.", param="query")
    if len(texts) > MAX_QUERIES or sum(map(len, texts)) > MAX_QUERY_CHARACTERS:
        raise RequestError(
            f"A search takes at most {MAX_QUERIES} queries, of {MAX_QUERY_CHARACTERS:,} characters in all.",
            param="query",
        )
    return texts
