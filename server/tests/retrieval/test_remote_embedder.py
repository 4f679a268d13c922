import asyncio
import base64

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from locum.domain.search import EmbeddingFailed
from locum.models import remote_embeddings
from locum.models.remote_embeddings import RemoteEmbedder
from tests.retrieval.library import Library, WordEmbedder, prose


class Backend:
    """Answers in reverse order, with vectors that are not of length 1."""

    def __init__(self):
        self.model = WordEmbedder(dimension=256)
        self.requests = []
        self.scripted = []
        self.longest = self.most = 10**6
        self.floats = False
        self.release = asyncio.Event()

    async def handle(self, request):
        assert request.headers["Authorization"] == "Bearer sesame"
        texts = (await request.json())["input"]
        self.requests.append(texts)
        if self.scripted:
            return self.scripted.pop(0)
        if max(map(len, texts)) > self.longest:
            return web.json_response({"error": {"message": "input is too large to process"}}, status=500)
        if len(texts) > self.most:
            return web.Response(status=413)
        if texts == ["slow"]:
            await self.release.wait()
        vectors = [self.model.vector(text) * 3 for text in texts]
        encoded = [v.tolist() if self.floats else base64.b64encode(v.tobytes()).decode() for v in vectors]
        return web.json_response(
            {"data": [{"index": n, "embedding": v} for n, v in enumerate(encoded)][::-1]}
        )


@pytest.fixture
def backend():
    return Backend()


@pytest.fixture
async def listener(backend):
    application = web.Application()
    application.router.add_post("/v1/embeddings", backend.handle)
    async with Server(application) as server:
        yield server


@pytest.fixture
async def embedder(listener, monkeypatch):
    monkeypatch.setattr(remote_embeddings, "_QUERY_PAUSES", (0, 0))
    embedder = RemoteEmbedder(str(listener.make_url("/v1/")), "words", "sesame")
    yield embedder
    await embedder.close()


@pytest.mark.parametrize("floats", [False, True])
async def test_vectors_come_in_order_and_of_length_one(backend, embedder, floats):
    backend.floats = floats
    texts = [prose(number, 5) for number in range(70)]
    assert np.allclose(await embedder.embed(texts), await backend.model.embed(texts), atol=1e-6)
    assert await embedder.identity() == "words:256"


async def test_the_limits_of_the_server_are_learned(backend, embedder):
    backend.longest, backend.most = 200, 10
    texts = [prose(number, 5 + number * 3) for number in range(40)]
    vectors = await embedder.embed(texts)
    assert ((vectors * await backend.model.embed(texts)).sum(axis=1) > 0.85).all()
    backend.requests.clear()
    await embedder.embed(texts)
    assert all(len(sent) <= 10 and max(map(len, sent)) <= 200 for sent in backend.requests)
    assert len(backend.requests) < len(texts)


async def test_a_refusal_that_shorter_texts_do_not_cure_teaches_nothing(backend, embedder):
    text = prose(1, 20)
    backend.longest = 0
    with pytest.raises(EmbeddingFailed, match="too large"):
        await embedder.embed_now([text])
    backend.longest, backend.requests = 1000, []
    backend.scripted = [web.Response(status=500, text="Deadline exceeded")]
    await embedder.embed_now([text])
    assert backend.requests == [[text], [text]]


async def test_passing_failures_are_retried_and_lasting_ones_reported(backend, embedder):
    backend.scripted = [web.Response(status=429, text="Rate limit exceeded"), web.Response(status=503)]
    assert (await embedder.embed_now(["pump"])).shape == (1, 256)
    backend.scripted = [web.Response(status=500, text="out of memory") for _ in range(3)]
    with pytest.raises(EmbeddingFailed, match=r"HTTP 500.*out of memory"):
        await embedder.embed_now(["pump"])


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, "Incorrect key: sesame", r"refused the API key \(HTTP 401\)\.$"),
        (404, "no such model", "HTTP 404 for the model 'words': no such model"),
        (400, "input is too long", "input is too long"),
        (200, "<html>", "holds no embeddings"),
        (200, '{"data": []}', "holds no embeddings"),
        (200, '{"data": [{"embedding": [1]}, {"embedding": [2]}]}', "2 vectors for 1 texts"),
        (200, '{"data": [{"embedding": "AADAfw=="}]}', "not numbers"),
        (200, '{"data": [{"embedding": [1, 2]}]}', "from 256 dimensions to 2"),
        pytest.param(200, f'{{"data": [{{"embedding": {[1] * 4097}}}]}}', "4,097 dimensions", id="wide"),
    ],
)
async def test_a_bad_answer_is_explained_at_once(backend, embedder, status, body, cause):
    await embedder.identity()
    backend.scripted = [web.Response(status=status, text=body)]
    with pytest.raises(EmbeddingFailed, match=cause):
        await embedder.embed(["pump"])


async def test_a_server_that_has_stopped_is_named(listener, embedder):
    await listener.close()
    with pytest.raises(EmbeddingFailed, match="LOCUM_EMBEDDING_URL"):
        await embedder.embed_now(["pump"])


async def test_a_search_does_not_wait_for_indexing(db, workers, backend, embedder):
    library = await Library.open(db, embedder, workers)
    await library.add("pump", "Prime the pump.")
    bulk = asyncio.gather(*(embedder.embed(["slow"]) for _ in range(10)))
    assert await library.files("pump") == ["pump"]
    assert not bulk.done()
    backend.release.set()
    await bulk
