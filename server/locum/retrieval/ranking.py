"""Scores passages: BM25 for keywords, cosines for meaning, and a weighted mean of the two.

Both are on a fixed scale, not relative to the best hit, so that a threshold means the same for every query.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from locum.retrieval.segments import POSTING, Catalog, Integers
from locum.retrieval.sketches import Sketches, estimate_similarity
from locum.store.segments import TermPostings

_K1 = 1.2
_B = 0.75
# Puts a passage of average length that has each term of the query once at 0.9.
_KEYWORD_STEEPNESS = 1.5
# This many windows, or one in a hundred, have their estimates replaced by true cosines.
_SHORTLIST = 400
_LONGEST_SHORTLIST = 1000

Scores = NDArray[np.float32]


class Query(Struct, frozen=True):
    """`meaning` is the share of the score that vectors decide."""

    terms: dict[int, float]
    meaning: float
    sketch: Sketches | None


class Shortlist(Struct, frozen=True):
    """Passages that may be among the best. Those `embedded` by this embedder still need cosines."""

    places: Integers
    keywords: Scores
    embedded: NDArray[np.bool_]

    def scores(self, meaning: float, similarities: Scores) -> Scores:
        scores = self.keywords.copy()
        scores[self.embedded] = (1 - meaning) * scores[self.embedded] + meaning * similarities
        return scores


class Collection:
    """The passages of the segments being searched, numbered through."""

    def __init__(
        self,
        catalogs: Sequence[Catalog],
        embedded: Sequence[bool],
        removed: Sequence[int],
        wanted: Sequence[int] | None,
    ) -> None:
        sizes = [len(catalog.passages) for catalog in catalogs]
        self._firsts = np.cumsum([0, *sizes[:-1]])
        self._catalogs = list(zip(catalogs, self._firsts, embedded, strict=True))
        self._embedded = np.repeat(embedded, sizes)
        self.documents, self.positions, lengths = (
            np.concatenate([catalog.passages[field] for catalog in catalogs])
            for field in ("document", "position", "length")
        )
        self._live = ~np.isin(self.documents, removed) if removed else None
        self._allowed = self._live if wanted is None else np.isin(self.documents, wanted)
        live_lengths = lengths if self._live is None else lengths[self._live]
        self.count = len(live_lengths)
        average = max(1.0, int(live_lengths.sum()) / max(1, self.count))
        self._damping = _K1 * (1 - _B) + (_K1 * _B / average) * lengths.astype(np.float32)

    def shortlist(self, query: Query, found: dict[int, TermPostings]) -> Shortlist:
        keywords = self._keyword_scores(query.terms, found)
        embedded = self._embedded & (query.sketch is not None)
        matches = np.flatnonzero(self._permit(~embedded & (keywords > 0)))
        places = matches[_best(keywords[matches])]
        if query.sketch is not None and embedded.any():
            places = np.union1d(places, self._promising(query.sketch, query.meaning, keywords))
        return Shortlist(places, keywords[places], embedded[places])

    def _promising(self, sketch: Sketches, meaning: float, keywords: Scores) -> Integers:
        owners, estimates = [], []
        for catalog, first, embedded in self._catalogs:
            if embedded:
                owners.append(catalog.owners.astype(np.int64) + first)
                estimates.append(estimate_similarity(catalog.sketches, sketch))
        places, similarities = np.concatenate(owners), np.concatenate(estimates)
        if self._allowed is not None:
            allowed = np.flatnonzero(self._allowed.take(places))
            places, similarities = places.take(allowed), similarities.take(allowed)
        return places[_best((1 - meaning) * keywords.take(places) + meaning * similarities)]

    def _permit(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return mask if self._allowed is None else mask & self._allowed

    def _keyword_scores(self, terms: dict[int, float], found: dict[int, TermPostings]) -> Scores:
        """Removed passages count in no statistic. Those that a filter leaves out still do."""
        scores = np.zeros(len(self.documents), np.float32)
        ideal = 0.0
        for term, weight in terms.items():
            stored = found.get(term)
            if stored is None:
                ideal += weight * self._rarity(0)
            elif stored.postings is not None:
                entries = np.frombuffer(stored.postings, POSTING)
                places = np.repeat(self._firsts[stored.segments], np.array(stored.sizes) // POSTING.itemsize)
                places += entries["passage"]
                holders = (
                    len(places) if self._live is None else int(np.count_nonzero(self._live.take(places)))
                )
                worth = weight * self._rarity(holders)
                counts = entries["count"].astype(np.float32)
                np.add.at(scores, places, worth * (_K1 + 1) * counts / (counts + self._damping.take(places)))
                ideal += worth
        return np.tanh(scores * (_KEYWORD_STEEPNESS / ideal)) if ideal else scores

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (self.count - holders + 0.5) / (holders + 0.5))


def _best(scores: Scores) -> Integers:
    count = min(max(_SHORTLIST, len(scores) // 100), _LONGEST_SHORTLIST)
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(scores, -count)[-count:]
