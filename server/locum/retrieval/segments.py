"""Segments: the keyword postings and the vector sketches of some passages, packed into arrays.

A segment never changes, so writers share no row and a reader may keep its catalog in memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from locum.retrieval.sketches import WORDS, Sketches
from locum.store.segments import Block, PackedCatalog

# `length` counts terms. `passage`, and a window's owner, are places in the segment's array of passages.
PASSAGE = np.dtype([("document", "<i8"), ("position", "<i4"), ("length", "<i4")])
POSTING = np.dtype([("passage", "<u2"), ("count", "u1")])

# Sizes count postings. A full segment merges no further, which bounds the time of a merge.
FULL_SIZE = 4_000_000
# From one size up to another, this many segments make a merge.
TIERS = ((0, 16_000, 8), (16_000, 125_000, 8), (125_000, 1_000_000, 8), (1_000_000, FULL_SIZE, 4))
# Together these keep the passages of a segment under 2**16.
_LARGEST_SIZE = 16_000_000
_PASSAGE_SIZE = 256
_FEW_PASSAGES = 100
_BLOCK_BYTES = 1500
_TERM_BYTES = 12

Records = NDArray[np.void]
Integers = NDArray[np.int64]


class Catalog(Struct, frozen=True):
    """A segment's passages, and the owner and the sketch of each of their windows.

    Once stored, it also counts the postings of the terms that are `frequent`: in most of many passages.
    """

    passages: Records
    owners: NDArray[np.uint16]
    sketches: Sketches
    frequent: dict[int, int] = {}

    @classmethod
    def unpack(cls, packed: PackedCatalog) -> "Catalog":
        owners = np.frombuffer(packed.owners, "<u2")
        sketches = np.frombuffer(packed.sketches, "<u8").reshape(WORDS, len(owners))
        frequent = dict(np.frombuffer(packed.frequent, "<i8").reshape(-1, 2).tolist())
        return cls(np.frombuffer(packed.passages, PASSAGE), owners, sketches, frequent)

    @property
    def nbytes(self) -> int:
        return self.passages.nbytes + self.owners.nbytes + self.sketches.nbytes


class Postings(Struct, frozen=True, dict=True):
    """`terms` are sorted, and `entries` holds `counts[n]` postings for `terms[n]`, one term after another."""

    terms: Integers
    counts: Integers
    entries: Records

    @classmethod
    def count(cls, passages: Iterable[Iterable[int]]) -> tuple["Postings", list[int]]:
        """Takes the terms of each passage. Also returns the passages' lengths."""
        tallies = [np.unique(np.fromiter(terms, np.int64), return_counts=True) for terms in passages]
        found = np.concatenate([terms for terms, _ in tallies])
        entries = np.empty(len(found), POSTING)
        entries["passage"] = np.repeat(np.arange(len(tallies)), [len(terms) for terms, _ in tallies])
        entries["count"] = np.concatenate([counts for _, counts in tallies]).clip(max=255)
        terms, counts = np.unique(found, return_counts=True)
        lengths = [int(counts.sum()) for _, counts in tallies]
        return cls(terms, counts, entries.take(found.argsort(kind="stable"))), lengths

    @classmethod
    def unpack(cls, blocks: Sequence[Block]) -> "Postings":
        terms = np.fromiter(chain.from_iterable(block.terms for block in blocks), np.int64)
        steps = np.diff(np.fromiter(chain.from_iterable(block.bounds for block in blocks), np.int64))
        entries = np.frombuffer(b"".join(block.postings for block in blocks), POSTING)
        # The bounds start again from 0 in each block.
        return cls(terms, np.asarray(steps[steps > 0], np.int64) // POSTING.itemsize, entries)

    @property
    def nbytes(self) -> int:
        return 3 * self.terms.nbytes + self.entries.nbytes

    @cached_property
    def bounds(self) -> Integers:
        """Where each term's entries start, in bytes, and where the last one's end."""
        return np.concatenate([[0], self.counts.cumsum() * POSTING.itemsize])

    def find(self, terms: Integers) -> Iterator[tuple[int, memoryview]]:
        """The entries of those of the terms that it has."""
        at = self.terms.searchsorted(terms)
        at = at[self.terms.searchsorted(terms, "right") > at]
        data = self.entries.view(np.uint8).data
        spans = map(slice, self.bounds[at].tolist(), self.bounds[at + 1].tolist())
        return zip(self.terms[at].tolist(), map(data.__getitem__, spans), strict=True)

    def pack(self) -> Iterator[Block]:
        """Blocks are small, because a search reads a whole block to find one term."""
        bounds = self.bounds
        numbers = (bounds[:-1] + np.arange(len(self.terms)) * _TERM_BYTES) // _BLOCK_BYTES
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        data = self.entries.tobytes()
        for first, last in pairwise([*starts, len(self.terms)]):
            own = bounds[first : last + 1]
            yield Block(self.terms[first:last].tolist(), (own - own[0]).tolist(), data[own[0] : own[-1]])


class Segment(Struct, frozen=True):
    catalog: Catalog
    postings: Postings

    @property
    def size(self) -> int:
        return len(self.postings.entries) + len(self.catalog.passages) * _PASSAGE_SIZE

    def pack_catalog(self) -> PackedCatalog:
        catalog, postings = self.catalog, self.postings
        many = postings.counts > max(_FEW_PASSAGES, len(catalog.passages) // 2)
        frequent = np.column_stack([postings.terms[many], postings.counts[many]])
        arrays = (catalog.passages, catalog.owners, catalog.sketches, frequent)
        return PackedCatalog(*(array.tobytes() for array in arrays))

    def of_document(self, document: int) -> "Segment":
        passages = self.catalog.passages.copy()
        passages["document"] = document
        return Segment(Catalog(passages, self.catalog.owners, self.catalog.sketches), self.postings)

    def without(self, documents: Sequence[int]) -> "Segment":
        catalog, postings = self.catalog, self.postings
        kept = ~np.isin(catalog.passages["document"], documents)
        if kept.all():
            return self
        places = (kept.cumsum() - 1).astype("<u2")
        windows, live = kept[catalog.owners], kept[postings.entries["passage"]]
        entries = postings.entries[live]
        entries["passage"] = places[entries["passage"]]
        counts = np.add.reduceat(live, postings.counts.cumsum() - postings.counts, dtype=np.int64)
        return Segment(
            Catalog(catalog.passages[kept], places[catalog.owners[windows]], catalog.sketches[:, windows]),
            Postings(postings.terms[counts > 0], counts[counts > 0], entries),
        )


def merge(segments: Sequence[Segment]) -> Segment:
    catalogs = [segment.catalog for segment in segments]
    firsts = np.cumsum([0, *(len(catalog.passages) for catalog in catalogs[:-1])]).tolist()
    catalog = Catalog(
        np.concatenate([catalog.passages for catalog in catalogs]),
        np.concatenate([catalog.owners + first for catalog, first in zip(catalogs, firsts, strict=True)]),
        np.concatenate([catalog.sketches for catalog in catalogs], axis=1),
    )
    return Segment(catalog, _merge_postings([segment.postings for segment in segments], firsts))


def _merge_postings(parts: Sequence[Postings], firsts: Sequence[int]) -> Postings:
    terms, ranks = np.unique(np.concatenate([part.terms for part in parts]), return_inverse=True)
    counts = np.bincount(ranks, np.concatenate([part.counts for part in parts])).astype(np.int64)
    entries = np.empty(counts.sum(), POSTING)
    free = counts.cumsum() - counts
    for part, first in zip(parts, firsts, strict=True):
        own, ranks = ranks[: len(part.terms)], ranks[len(part.terms) :]
        targets = np.repeat(free[own] - (part.counts.cumsum() - part.counts), part.counts)
        targets += np.arange(len(targets))
        entries["passage"][targets] = part.entries["passage"] + first
        entries["count"][targets] = part.entries["count"]
        free[own] += part.counts
    return Postings(terms, counts, entries)


def due_to_merge(sizes: dict[int, int]) -> list[int]:
    """Picks segments of like size, so that an index has few of them and a posting is rewritten few times."""
    for low, high, width in TIERS:
        tier = [key for key, size in sizes.items() if low <= size < high]
        if len(tier) >= width:
            return tier[: _LARGEST_SIZE // high]
    return []
