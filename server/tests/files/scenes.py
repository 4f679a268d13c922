"""A scripted embeddings server, and short ways to fill a store."""

import re
import zlib
from contextlib import contextmanager

from aiohttp import web

from tests.support.conversation import eventually
from tests.support.model import Gate, web_server

PNG = bytes.fromhex("89504e470d0a1a0a0000000d49484452") + bytes(40)


class Embeddings:
    """Hashes words into dimensions, differently for each model. A text with a held word waits."""

    def __init__(self):
        self.reset()

    def reset(self):
        for gate in getattr(self, "_gates", {}).values():
            gate.open()
        self._gates, self.texts, self.status = {}, [], 200

    def hold(self, word):
        self._gates[word] = Gate()
        return self._gates[word]

    def settings(self, model="hashed"):
        return {"embedding_url": self.url, "embedding_model": model}

    async def answer(self, request):
        body = await request.json()
        self.texts += body["input"]
        for word, gate in list(self._gates.items()):
            if any(word in text for text in body["input"]):
                await gate.pass_through()
        if self.status != 200:
            return web.json_response({"error": {"message": "no such model"}}, status=self.status)
        vectors = [_vector(body["model"], text) for text in body["input"]]
        return web.json_response({"data": [{"index": at, "embedding": v} for at, v in enumerate(vectors)]})


def _vector(model, text):
    vector = [0.0] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(f"{word}{model}".encode()) % 64] += 1
    return vector


@contextmanager
def embeddings_server():
    embeddings = Embeddings()
    with web_server([web.post("/v1/embeddings", embeddings.answer)]) as url:
        embeddings.url = f"{url}/v1"
        yield embeddings


def upload(client, content="Filip likes cake.", name="note.txt", purpose="assistants", **options):
    data = content.encode() if isinstance(content, str) else content
    return client.files.create(file=(name, data), purpose=purpose, **options).id


def settled(client, store_id):
    def finished():
        store = client.vector_stores.retrieve(store_id)
        return store.status != "in_progress" and store

    return eventually(finished, 90)


def filled(client, *contents, **options):
    """An indexed store's id, then those of its files."""
    ids = [upload(client, content) for content in contents]
    return settled(client, client.vector_stores.create(file_ids=ids, **options).id).id, *ids


def found(client, store_id, query, **options):
    return [hit.file_id for hit in client.vector_stores.search(store_id, query=query, **options)]


def counts(holder):
    return {status: count for status, count in holder.file_counts.to_dict().items() if count}


def refusal(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]
