"""Sketches: 1,024 bits for a vector of any dimension, from which cosines can be estimated very quickly.

Each bit tells on which side of a fixed plane the vector lies, so the share of bits in which two sketches
differ measures the angle between them. Stored sketches depend on the planes and on `PROBES`.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from locum.models.embeddings import Vectors, unit

BITS = 1024
WORDS = BITS // 64
# An estimate is this far too low less than once in a hundred times.
ESTIMATE_ERROR = 0.11

# A column for each vector, so that a scan reads memory in order.
Sketches = NDArray[np.uint64]

# Unrelated texts, which show what an embedder puts into every vector.
PROBES = (
    "Simmer the lentils until soft, then stir in lemon juice.",
    "Which train leaves for the coast after midnight?",
    "Quarterly revenue fell short of what analysts had forecast.",
    "A compiler turns source code into machine instructions.",
    "Her grandmother played cello in a travelling orchestra.",
    "Glaciers carve deep valleys over thousands of years.",
    "Tenants must give written notice before moving out.",
    "How do vaccines train immune cells?",
)

_COSINES = np.cos(np.linspace(0, np.pi, BITS + 1, dtype=np.float32))
_HIGHEST_BASELINE = 0.9


class Space:
    """One embedder's vectors. Some models put unrelated texts at a cosine of 0, and others at 0.7."""

    def __init__(self, embedder: str, probes: Vectors) -> None:
        self.embedder = embedder
        self._common = unit(probes.mean(axis=0))
        cosines = (probes @ probes.T)[np.triu_indices(len(probes), 1)]
        self._baseline = float(np.clip(cosines.mean(), 0, _HIGHEST_BASELINE))

    def similarity(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        """About 0 for unrelated texts and 1 for equal ones."""
        return (cosines - self._baseline) / (1 - self._baseline)

    def sketch(self, vectors: Vectors) -> Sketches:
        count, dimension = vectors.shape
        side = 32 if dimension <= BITS else 64
        hadamard, flips = _rotation(side)
        padded = np.zeros((count, side * side), np.float32)
        # No bits are spent on the direction that all vectors share.
        padded[:, :dimension] = vectors - np.outer((vectors * self._common).sum(axis=1), self._common)
        squares = padded.reshape(count, side, side)
        for flip in flips:
            squares = hadamard @ (squares * flip) @ hadamard
        bits = squares.reshape(count, side * side)[:, :BITS] > 0
        return np.ascontiguousarray(np.packbits(bits, axis=1).view("<u8").T)


def estimate_similarity(sketches: Sketches, query: Sketches) -> NDArray[np.float32]:
    differing: NDArray[np.uint16] = np.bitwise_count(sketches ^ query).sum(axis=0, dtype=np.uint16)
    return _COSINES.take(differing)


@cache
def _rotation(side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Rounds of sign flips and Hadamard transforms act as a random rotation, at a fraction of the cost."""
    numbers = np.arange(side)
    hadamard = np.where(np.bitwise_count(numbers[:, np.newaxis] & numbers) % 2, -1, 1)
    # A hash gives the same bits in every version of every library.
    noise = np.frombuffer(hashlib.shake_128(b"locum").digest(3 * side * side), np.uint8)
    return hadamard.astype(np.float32), np.where(noise % 2, -1, 1).astype(np.float32).reshape(3, side, side)
