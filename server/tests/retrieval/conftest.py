import pytest

from locum.retrieval.workers import Workers
from tests.retrieval.library import Library, WordEmbedder


@pytest.fixture
async def workers():
    workers = Workers(2)
    yield workers
    await workers.close()


@pytest.fixture
async def library(db, workers):
    return await Library.open(db, WordEmbedder(), workers)
