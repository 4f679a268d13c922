"""One index with a scripted embedder, and short ways to fill and search it."""

import re
import zlib
from functools import cache

import numpy as np

from locum.domain.search import Chunking, Document
from locum.domain.tools import HybridWeights, RankingOptions
from locum.models.embeddings import unit
from locum.retrieval.index import SearchIndexes

KEYWORDS = RankingOptions(hybrid_search=HybridWeights(embedding_weight=0, text_weight=1))
VECTORS = RankingOptions(hybrid_search=HybridWeights(embedding_weight=1, text_weight=0))
HYBRID = RankingOptions()
USUAL = Chunking()
SMALL = Chunking(100, 50)


@cache
def random_vector(seed, dimension):
    return unit(np.random.default_rng(zlib.crc32(seed.encode())).standard_normal(dimension))


def prose(seed, words):
    random = np.random.default_rng(seed)
    syllables = ["ba", "co", "di", "fu", "ge", "ho", "ki", "lu", "me", "no", "pa", "ri", "so", "tu", "ve"]
    return " ".join("".join(random.choice(syllables, random.integers(1, 4))) for _ in range(words))


class WordEmbedder:
    """Adds up a random vector for each word. `skew` lifts the cosine of unrelated texts."""

    def __init__(self, name="words", dimension=384, skew=0.0):
        self.name, self.dimension, self.skew = name, dimension, skew
        self.indexed = []

    async def identity(self):
        return self.name

    async def embed(self, texts):
        self.indexed += texts
        return await self.embed_now(texts)

    async def embed_now(self, texts):
        return np.stack([self.vector(text) for text in texts])

    async def fluency(self, text):
        return 1.0

    def vector(self, text):
        words = re.findall(r"\w+", text.lower()) or [text]
        total = sum(random_vector(self.name + word, self.dimension) for word in words)
        return unit(unit(total) + self.skew * random_vector("", self.dimension))


class Library:
    def __init__(self, db, embedder, workers, index):
        self.db, self.embedder, self.workers, self.index = db, embedder, workers, index
        self.indexes = SearchIndexes(db, embedder, workers)

    @classmethod
    async def open(cls, db, embedder, workers):
        return cls(db, embedder, workers, await SearchIndexes(db, embedder, workers).create(db, 1))

    async def another(self):
        return await self.open(self.db, self.embedder, self.workers)

    def replica(self, embedder=None):
        return Library(self.db, embedder or self.embedder, self.workers, self.index)

    async def add(self, file_id, text, chunking=USUAL, attributes=None):
        prepared = await self.indexes.prepare(text, chunking)
        document = Document(file_id, f"{file_id}.txt", attributes or {})
        async with self.db.transaction() as tx:
            await self.indexes.write(tx, 1, self.index, document, prepared)

    async def remove(self, file_id):
        async with self.db.transaction() as tx:
            await self.indexes.remove(tx, 1, self.index, file_id)

    async def search(self, query, ranking=HYBRID, filter=None, limit=10):
        return await self.indexes.search(1, [self.index], [query], limit, filter, ranking)

    async def files(self, *arguments, **options):
        return [hit.file_id for hit in await self.search(*arguments, **options)]

    async def rows(self, table):
        return await self.db.fetchval(f"SELECT count(*) FROM search_{table}")
