from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from locum.retrieval.segments import (
    FULL_SIZE,
    PASSAGE,
    TIERS,
    Catalog,
    Postings,
    Segment,
    due_to_merge,
    merge,
)
from locum.retrieval.sketches import WORDS

terms = st.integers(0, 5) | st.integers(-(2**63), 2**63 - 1)
documents = st.lists(st.lists(terms, max_size=60), min_size=1, max_size=5)


def segment_of(document, passages):
    postings, lengths = Postings.count(passages)
    rows = np.array([(document, *each) for each in enumerate(lengths)], PASSAGE)
    sketches = np.tile(np.arange(len(rows), dtype=np.uint64) + document * 100, (WORDS, 1))
    return Segment(Catalog(rows, np.arange(len(rows), dtype="<u2"), sketches), postings)


def stored(segment):
    return Segment(Catalog.unpack(segment.pack_catalog()), Postings.unpack(list(segment.postings.pack())))


@given(st.lists(documents, min_size=1, max_size=6), st.lists(st.integers(0, 5)))
def test_storing_merging_and_removing_keep_exactly_the_live_passages(library, removed):
    whole = merge([stored(segment_of(*each)) for each in enumerate(library)])
    segment = stored(stored(whole).without(removed))

    places = [(document, position) for document, position, _ in segment.catalog.passages.tolist()]
    found = {place: Counter() for place in places}
    postings = segment.postings
    for term, (place, count) in zip(postings.terms.repeat(postings.counts), postings.entries, strict=True):
        found[places[place]][int(term)] += int(count)
    assert found == {
        (document, position): Counter(passage)
        for document, passages in enumerate(library)
        for position, passage in enumerate(passages)
        if document not in removed
    }
    owners = [places[owner] for owner in segment.catalog.owners]
    assert segment.catalog.sketches.T.tolist() == [[d * 100 + p] * WORDS for d, p in owners]
    assert owners == places


@given(st.lists(st.integers(256, 20_000) | st.integers(256, FULL_SIZE), max_size=200))
def test_merging_leaves_few_small_segments_and_no_huge_one(writes):
    sizes = {}
    for key, size in enumerate(writes):
        sizes[key] = size
        while due := due_to_merge(sizes):
            sizes[due[0]] = sum(sizes.pop(each) for each in due)
    assert sum(sizes.values()) == sum(writes)
    assert sum(size < FULL_SIZE for size in sizes.values()) <= sum(width - 1 for *_, width in TIERS)
    assert all(size // 256 < 2**16 for size in sizes.values())
