"""Does all the slow work on a document before any transaction opens: chunks, terms, vectors, sketches."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from pgvector import HalfVector

from locum.domain.search import Chunking
from locum.models.embeddings import Embedder, Vectors
from locum.models.tokens import load_encoding
from locum.retrieval.chunking import cut
from locum.retrieval.segments import FULL_SIZE, PASSAGE, Catalog, Postings, Segment, merge
from locum.retrieval.sketches import WORDS, Space
from locum.retrieval.terms import text_terms
from locum.retrieval.workers import Workers

# A document is worked on in parts, so that a long one neither fills a worker's memory nor keeps it for long.
PART_CHARACTERS = 200_000
_PART_SECONDS = 600


class Prepared(Struct):
    """`passages` holds texts with their strides. `vectors` holds batches, with each row's passage."""

    chunking: Chunking
    embedder: str
    passages: list[tuple[str, int]] = []
    vectors: list[tuple[list[int], NDArray[np.float16]]] = []
    segments: list[Segment] = []

    def windows(self) -> Iterator[tuple[int, HalfVector]]:
        for positions, vectors in self.vectors:
            yield from zip(positions, map(HalfVector, vectors), strict=True)


class _Part(Struct, frozen=True):
    passages: list[tuple[str, int]]
    lengths: list[int]
    postings: Postings
    windows: list[str]
    owners: list[int]


async def prepare(
    text: str, chunking: Chunking, vocabulary: Path, workers: Workers, embedder: Embedder, space: Space
) -> Prepared:
    prepared = Prepared(chunking, space.embedder)
    unmerged: list[Segment] = []
    done = 0
    while done < len(text):
        end = done + PART_CHARACTERS
        part = await workers.run(
            _analyse, text[done:end], chunking, vocabulary, end >= len(text), timeout=_PART_SECONDS
        )
        vectors = await embedder.embed(part.windows) if part.windows else None
        unmerged.append(await asyncio.to_thread(_add, prepared, part, vectors, space))
        done += sum(stride for _, stride in part.passages)
        if done == len(text) or sum(segment.size for segment in unmerged) >= FULL_SIZE:
            prepared.segments.append(
                await asyncio.to_thread(merge, unmerged) if unmerged[1:] else unmerged[0]
            )
            unmerged = []
    return prepared


def _analyse(text: str, chunking: Chunking, vocabulary: Path, last: bool) -> _Part:
    # Postgres takes neither NUL nor half a surrogate pair. One character replaces each, so strides hold.
    text = text.encode(errors="replace").decode().replace("\0", " ")
    passages = list(cut(text, load_encoding(vocabulary), chunking, last=last))
    postings, lengths = Postings.count(text_terms(passage.text) for passage in passages)
    windows = [
        (owner, stripped)
        for owner, passage in enumerate(passages)
        for window in passage.windows
        if (stripped := window.strip())
    ]
    return _Part(
        [(passage.text, passage.stride) for passage in passages],
        lengths,
        postings,
        [window for _, window in windows],
        [owner for owner, _ in windows],
    )


def _add(prepared: Prepared, part: _Part, vectors: Vectors | None, space: Space) -> Segment:
    first = len(prepared.passages)
    prepared.passages += part.passages
    passages = np.zeros(len(part.passages), PASSAGE)
    passages["position"] = np.arange(first, len(prepared.passages))
    passages["length"] = part.lengths
    sketches = np.empty((WORDS, 0), np.uint64)
    if vectors is not None:
        prepared.vectors.append(([first + owner for owner in part.owners], vectors.astype(np.float16)))
        sketches = space.sketch(vectors)
    return Segment(Catalog(passages, np.array(part.owners, "<u2"), sketches), part.postings)
