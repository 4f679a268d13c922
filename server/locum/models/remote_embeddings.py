"""Embeddings from a server that speaks OpenAI's `/embeddings`."""

import asyncio
import re
from collections.abc import Sequence
from http import HTTPStatus

import aiohttp
import msgspec
import numpy as np

from locum.domain.search import EmbeddingFailed
from locum.models.embeddings import MAX_DIMENSION, Vectors, unit

# A query queues at the server behind whatever indexing has sent, so indexing sends little at a time.
_BATCH_TEXTS = 32
_BULK_REQUESTS = 2
# A query has someone waiting for it. A file can wait for a rate limit's minute to pass.
_QUERY_PAUSES = (0.25, 1.0)
_BULK_PAUSES = (0.25, 1.0, 4.0, 15.0, 45.0)
_QUERY_SECONDS = 60
_BULK_SECONDS = 300
# Some servers cut a long text short without a word.
_LONGEST_TEXT = 2000
_SHORTEST_SPLIT = 32
# A refusal is about size if it has both of these. "Deadline exceeded" is not.
_EXCESS = re.compile(r"too (large|long|big|many)|exceed|max|(less|larger|longer|more) than|at most", re.I)
_MEASURE = re.compile(r"token|input|batch|context|length", re.I)


class _Embedding(msgspec.Struct):
    embedding: bytes | list[float]
    index: int = 0


class _Answer(msgspec.Struct):
    data: list[_Embedding]


class _TooLarge(EmbeddingFailed):
    pass


class _Passing(EmbeddingFailed):
    retry_after = 0.0


class RemoteEmbedder:
    """Learns from the server's refusals how many texts, and how long a text, it takes."""

    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._model = model
        self._api_key = api_key
        self._session: aiohttp.ClientSession | None = None
        self._bulk = asyncio.Semaphore(_BULK_REQUESTS)
        self._dimension = 0
        self._most_texts = _BATCH_TEXTS
        self._longest = _LONGEST_TEXT

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def identity(self) -> str:
        if not self._dimension:
            await self.embed_now(["dimension"])
        return f"{self._model}:{self._dimension}"

    async def embed(self, texts: Sequence[str]) -> Vectors:
        batches = []
        for start in range(0, len(texts), _BATCH_TEXTS):
            async with self._bulk:
                batches.append(await self._fitted(texts[start : start + _BATCH_TEXTS], bulk=True))
        return np.concatenate(batches)

    async def embed_now(self, texts: Sequence[str]) -> Vectors:
        return await self._fitted(texts, bulk=False)

    async def fluency(self, text: str) -> float:
        """Whoever chose the model knew the languages."""
        return 1.0

    async def _fitted(self, texts: Sequence[str], *, bulk: bool) -> Vectors:
        """A text that is too long gets the mean of its pieces."""
        pieces = [_pieces(text, self._longest) for text in texts]
        flat = [piece for group in pieces for piece in group]
        step = self._most_texts
        batches = [await self._halving(flat[at : at + step], bulk=bulk) for at in range(0, len(flat), step)]
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        return unit(np.add.reduceat(np.concatenate(batches), starts))

    async def _halving(self, texts: Sequence[str], *, bulk: bool) -> Vectors:
        try:
            return await self._retrying(texts, bulk=bulk)
        except _TooLarge:
            if len(texts) == 1 and len(texts[0]) < _SHORTEST_SPLIT:
                raise
        if len(texts) == 1:
            shorter = len(texts[0]) * 2 // 3
            pieces = await self._fitted(_pieces(texts[0], shorter), bulk=bulk)
            # Only now is it certain that the length was at fault.
            self._longest = min(self._longest, shorter)
            return unit(pieces.sum(axis=0, keepdims=True))
        half = (len(texts) + 1) // 2
        halves = [await self._fitted(part, bulk=bulk) for part in (texts[:half], texts[half:])]
        if max(map(len, texts)) <= self._longest:
            self._most_texts = min(self._most_texts, half)
        return np.concatenate(halves)

    async def _retrying(self, texts: Sequence[str], *, bulk: bool) -> Vectors:
        pauses, seconds = (_BULK_PAUSES, _BULK_SECONDS) if bulk else (_QUERY_PAUSES, _QUERY_SECONDS)
        for pause in pauses:
            try:
                return await self._request(texts, seconds)
            except _Passing as error:
                await asyncio.sleep(min(max(pause, error.retry_after), 2 * pauses[-1]))
        return await self._request(texts, seconds)

    async def _request(self, texts: Sequence[str], seconds: float) -> Vectors:
        self._session = self._session or aiohttp.ClientSession(trust_env=True)
        headers = {"Content-Type": "application/json"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        request = msgspec.json.encode({"model": self._model, "input": texts, "encoding_format": "base64"})
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.post(self._url, data=request, headers=headers) as response,
            ):
                body = await response.read()
        except TimeoutError as error:
            raise EmbeddingFailed(f"The embedding server did not answer in {seconds} seconds.") from error
        except aiohttp.ClientError as error:
            cause = type(error).__name__
            raise _Passing(
                f"Cannot reach the embedding server ({cause}). Check LOCUM_EMBEDDING_URL."
            ) from error
        if response.status != HTTPStatus.OK:
            raise self._refusal(response, body)
        return self._vectors(body, len(texts))

    def _refusal(self, response: aiohttp.ClientResponse, body: bytes) -> EmbeddingFailed:
        status, said = response.status, body.decode(errors="replace")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            # Its own words often quote the key.
            return EmbeddingFailed(f"The embedding server refused the API key (HTTP {status}).")
        message = f"The embedding server answered HTTP {status} for the model '{self._model}': {said[:300]}"
        if status == 413 or (status in (400, 422, 500) and _EXCESS.search(said) and _MEASURE.search(said)):
            return _TooLarge(message)
        if status in (408, 429) or status >= 500:
            error = _Passing(message)
            if (seconds := response.headers.get("Retry-After", "")).isdecimal():
                error.retry_after = float(seconds)
            return error
        return EmbeddingFailed(message)

    def _vectors(self, body: bytes, count: int) -> Vectors:
        try:
            data = sorted(msgspec.json.decode(body, type=_Answer).data, key=lambda item: item.index)
            vectors = np.stack([_floats(item.embedding) for item in data])
        except (msgspec.DecodeError, ValueError) as error:
            raise EmbeddingFailed(f"The embedding server's answer holds no embeddings: {error}.") from error
        dimension = vectors.shape[1]
        if len(vectors) != count:
            raise EmbeddingFailed(f"The embedding server gave {len(vectors)} vectors for {count} texts.")
        if not np.isfinite(vectors).all():
            raise EmbeddingFailed("The embedding server gave a vector with values that are not numbers.")
        if not 1 <= dimension <= MAX_DIMENSION:
            raise EmbeddingFailed(
                f"The model '{self._model}' has {dimension:,} dimensions. Locum takes 1 to {MAX_DIMENSION:,}."
            )
        self._dimension = self._dimension or dimension
        if dimension != self._dimension:
            raise EmbeddingFailed(
                f"The model '{self._model}' went from {self._dimension} dimensions to {dimension}. "
                "Restart Locum to index the files with the new model."
            )
        return unit(vectors)


def _floats(embedding: bytes | list[float]) -> Vectors:
    return np.frombuffer(embedding, "<f4") if isinstance(embedding, bytes) else np.array(embedding, "<f4")


def _pieces(text: str, longest: int) -> list[str]:
    count = -(-len(text) // longest)
    size = -(-len(text) // count)
    return [text[start : start + size] for start in range(0, len(text), size)]
