"""Builds the search indexes that the settings describe."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import psutil

from locum.domain.errors import SetupError
from locum.models.embeddings import Embedder
from locum.models.remote_embeddings import RemoteEmbedder
from locum.retrieval.index import SearchIndexes
from locum.retrieval.local_embedder import LocalEmbedder
from locum.retrieval.workers import Workers
from locum.settings import Settings
from locum.store.database import Database

# Each costs a few hundred megabytes while it is busy.
PROCESSES = min(psutil.cpu_count() or 1, 4)


@asynccontextmanager
async def open_indexes(settings: Settings, db: Database) -> AsyncIterator[SearchIndexes]:
    if bool(settings.embedding_url) != bool(settings.embedding_model):
        raise SetupError(
            "Set both LOCUM_EMBEDDING_URL and LOCUM_EMBEDDING_MODEL, or neither for the local model."
        )
    async with AsyncExitStack() as stack:
        workers = Workers(PROCESSES)
        stack.push_async_callback(workers.close)
        embedder: Embedder = LocalEmbedder(workers)
        if settings.embedding_url and settings.embedding_model:
            embedder = RemoteEmbedder(
                settings.embedding_url, settings.embedding_model, settings.embedding_api_key
            )
            stack.push_async_callback(embedder.close)
        yield SearchIndexes(db, embedder, workers)
