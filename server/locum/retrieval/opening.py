"""Builds the search indexes that the settings describe."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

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
async def open_embedder(settings: Settings, workers: Workers) -> AsyncIterator[Embedder]:
    url, model = settings.embedding_url, settings.embedding_model
    if url and model:
        remote = RemoteEmbedder(url, model, settings.embedding_api_key)
        try:
            yield remote
        finally:
            await remote.close()
    elif url or model:
        raise SetupError(
            "Set both LOCUM_EMBEDDING_URL and LOCUM_EMBEDDING_MODEL, or neither for the local model."
        )
    else:
        yield LocalEmbedder(workers)


@asynccontextmanager
async def open_indexes(settings: Settings, db: Database) -> AsyncIterator[SearchIndexes]:
    workers = Workers(PROCESSES)
    try:
        async with open_embedder(settings, workers) as embedder:
            yield SearchIndexes(db, embedder, workers)
    finally:
        await workers.close()
