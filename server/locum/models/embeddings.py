"""What search needs of an embedding model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

MAX_DIMENSION = 4096

# One row of length 1 for each text.
Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Reads texts of any length. Raises `EmbeddingFailed`, or `SetupError` if the model cannot be fetched."""

    async def identity(self) -> str:
        """Vectors can be compared only if they were made under the same identity."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """For indexing: calls take turns."""

    async def embed_now(self, texts: Sequence[str]) -> Vectors:
        """For queries: never waits for `embed`."""

    async def fluency(self, text: str) -> float:
        """How well the model knows the language of `text`, from 0 to 1."""


def unit(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)
