"""Scores passages: BM25 for keywords, cosines for meaning, and a weighted mean of the two.

Both are on a fixed scale, not relative to the best hit, so that a threshold means the same for every query.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from locum.retrieval.segments import POSTING, Catalog, Integers
from locum.retrieval.sketches import ESTIMATE_ERROR, Sketches, estimate_similarity
from locum.retrieval.terms import QueryTerms
from locum.store.segments import TermPostings

_K1 = 1.2
_B = 0.75
_FEWEST_PASSAGES = 10
# Puts a passage of average length that has each term of the query once at 0.9.
_KEYWORD_STEEPNESS = 1.5
# How many windows have their estimates replaced by true cosines. With no more than the first, all do.
_SHORTEST_LIST = 400
_LONGEST_LIST = 4000
_WINDOWS_A_PASSAGE = 20
_ALWAYS_READ = 5000

Scores = NDArray[np.float32]


class Shortlist(Struct, frozen=True):
    """Passages that may be among the best. Those `embedded` by this embedder still need cosines."""

    documents: Integers
    positions: Integers
    keywords: Scores
    embedded: NDArray[np.bool_]
    meaning: float

    def scores(self, similarities: Scores) -> Scores:
        scores = self.keywords.copy()
        scores[self.embedded] = (1 - self.meaning) * scores[self.embedded] + self.meaning * similarities
        return scores


class Estimates(Struct, frozen=True):
    """For each window that may be returned, its passage and its likely similarity to a query."""

    places: Integers
    similarities: Scores


class Collection:
    """The passages of the segments being searched, numbered through.

    Removed passages count in no statistic. Those that a filter leaves out still do.
    """

    def __init__(
        self,
        catalogs: Sequence[Catalog],
        embedded: Sequence[bool],
        removed: Sequence[int],
        wanted: Sequence[int] | None,
    ) -> None:
        sizes = [len(catalog.passages) for catalog in catalogs]
        self._catalogs = catalogs
        self._firsts = np.cumsum([0, *sizes[:-1]])
        self._with_vectors = list(compress(zip(catalogs, self._firsts, strict=True), embedded))
        self._embedded = np.repeat(embedded, sizes)
        self._documents, self._positions, lengths = (
            np.concatenate([catalog.passages[field] for catalog in catalogs])
            for field in ("document", "position", "length")
        )
        self._live = ~np.isin(self._documents, removed) if removed else None
        self._allowed = self._live if wanted is None else np.isin(self._documents, wanted)
        live_lengths = lengths if self._live is None else lengths[self._live]
        self._count = len(live_lengths)
        average = max(1.0, int(live_lengths.sum()) / max(1, self._count))
        self._damping = _K1 * (1 - _B) + (_K1 * _B / average) * lengths.astype(np.float32)

    def is_common(self, term: int) -> bool:
        """Such a term is slow to read, and BM25 gives it next to no weight."""
        holders = sum(catalog.frequent.get(term, 0) for catalog in self._catalogs)
        return holders > max(_ALWAYS_READ, len(self._documents) // 2)

    def estimate(self, sketch: Sketches | None) -> Estimates | None:
        if sketch is None or not self._with_vectors:
            return None
        places = np.concatenate([first + catalog.owners for catalog, first in self._with_vectors])
        similarities = np.concatenate(
            [estimate_similarity(catalog.sketches, sketch) for catalog, _ in self._with_vectors]
        )
        if self._allowed is None:
            return Estimates(places, similarities)
        allowed = np.flatnonzero(self._allowed.take(places))
        return Estimates(places.take(allowed), similarities.take(allowed))

    def shortlist(
        self,
        terms: QueryTerms,
        found: dict[int, TermPostings],
        estimates: Estimates | None,
        meaning: float,
        limit: int,
    ) -> Shortlist:
        """`meaning` is the share of the score that vectors decide."""
        keywords = self._keyword_scores(terms.weights, found)
        codes = [
            stored for written, joined in terms.codes if (stored := found.get(written, found.get(joined)))
        ]
        if codes and meaning < 1:
            keywords, meaning = self._favour_codes(codes, keywords, meaning)
        matching = ~self._embedded & (keywords > 0)
        matches = np.flatnonzero(matching if self._allowed is None else matching & self._allowed)
        places = matches[_contenders(keywords[matches], limit, 0)]
        if estimates:
            likely = (1 - meaning) * keywords.take(estimates.places) + meaning * estimates.similarities
            contenders = _contenders(likely, limit, meaning * ESTIMATE_ERROR)
            places = np.union1d(places, estimates.places[contenders])
        return Shortlist(
            self._documents[places],
            self._positions[places],
            keywords[places],
            self._embedded[places],
            meaning,
        )

    def _keyword_scores(self, weights: dict[int, float], found: dict[int, TermPostings]) -> Scores:
        terms, places, counts = self._holders([*found.values()])
        holders = np.bincount(terms, minlength=len(found)).tolist()
        worths = [weights[term] * self._rarity(count) for term, count in zip(found, holders, strict=True)]
        ideal = sum(worths) + sum(weights[term] for term in weights.keys() - found.keys()) * self._rarity(0)
        gains = (
            np.array(worths, np.float32).take(terms)
            * (_K1 + 1)
            * counts
            / (counts + self._damping.take(places))
        )
        scores = np.bincount(places, gains, len(self._documents)).astype(np.float32)
        return np.tanh(scores * (_KEYWORD_STEEPNESS / ideal)) if ideal else scores

    def _favour_codes(
        self, codes: Sequence[TermPostings], keywords: Scores, meaning: float
    ) -> tuple[Scores, float]:
        """Sets up to half of the score aside for having a rare code, so that no near miss comes first."""
        bonuses = np.zeros_like(keywords)
        for stored in codes:
            _, places, _ = self._holders([stored])
            if len(places):
                bonus = min(0.5, 1 - meaning) * self._rarity(len(places)) / self._rarity(1)
                bonuses[places] = bonuses[places].clip(min=bonus)
        rest = 1 - float(bonuses.max())
        favoured = (rest * (1 - meaning) * keywords + bonuses) / (1 - rest * meaning)
        return np.asarray(favoured, np.float32), rest * meaning

    def _holders(self, stored: Sequence[TermPostings]) -> tuple[Integers, Integers, Scores]:
        """For each posting: which of the terms it is for, its passage, and how often that has the term."""
        entries = np.frombuffer(b"".join([piece for each in stored for piece in each.pieces]), POSTING)
        sizes = np.array([size for each in stored for size in each.sizes], np.int64) // POSTING.itemsize
        terms = np.array([at for at, each in enumerate(stored) for _ in each.sizes], np.int64).repeat(sizes)
        places = self._firsts[[segment for each in stored for segment in each.segments]].repeat(sizes)
        places += entries["passage"]
        counts = entries["count"].astype(np.float32)
        if self._live is None:
            return terms, places, counts
        live = self._live.take(places)
        return terms[live], places[live], counts[live]

    def _rarity(self, holders: int) -> float:
        """In a tiny store, plain BM25 would let a word that no passage has outweigh all that match."""
        holders = max(holders, 1)
        return math.log(1 + (max(self._count, _FEWEST_PASSAGES) - holders + 0.5) / (holders + 0.5))


def _contenders(scores: Scores, limit: int, error: float) -> Integers:
    """Those that could be among the first `limit`, if each score may be out by `error`."""
    if len(scores) <= _SHORTEST_LIST:
        return np.arange(len(scores))
    longest = min(len(scores), _LONGEST_LIST)
    best = np.argpartition(scores, -longest)[-longest:]
    best = best[np.argsort(-scores[best])]
    close = int(np.count_nonzero(scores[best] >= scores[best[:limit][-1]] - error))
    return best[: max(_SHORTEST_LIST, close, limit * _WINDOWS_A_PASSAGE)]
