"""Runs the default embedding model: in worker processes for indexing, in a thread for queries."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from locum.embedded.hub import download
from locum.models.embeddings import Vectors
from locum.retrieval.workers import Workers

_REPO = "Xenova/all-MiniLM-L6-v2"
_BATCH_TEXTS = 64
_BATCH_SECONDS = 600


class LocalEmbedder:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._folder: Path | None = None

    async def identity(self) -> str:
        return _REPO

    async def embed(self, texts: Sequence[str]) -> Vectors:
        folder = await self._downloaded()
        batches = (texts[start : start + _BATCH_TEXTS] for start in range(0, len(texts), _BATCH_TEXTS))
        return np.concatenate(
            [await self._workers.run(_embed, folder, batch, timeout=_BATCH_SECONDS) for batch in batches]
        )

    async def embed_now(self, texts: Sequence[str]) -> Vectors:
        return await asyncio.to_thread(_embed, await self._downloaded(), texts)

    async def fluency(self, text: str) -> float:
        return await asyncio.to_thread(_fluency, await self._downloaded(), text)

    async def _downloaded(self) -> Path:
        self._folder = self._folder or await download(_REPO, ["tokenizer.json", "onnx/model_quantized.onnx"])
        return self._folder


# These import the model late, so that only a process that embeds pays for ONNX Runtime.


def _embed(folder: Path, texts: Sequence[str]) -> Vectors:
    from locum.models import minilm

    return minilm.embed(folder, texts)


def _fluency(folder: Path, text: str) -> float:
    from locum.models import minilm

    return minilm.fluency(folder, text)
