import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.domain.search import Chunking
from locum.models.tokens import load_encoding, vocabulary_folder
from locum.retrieval.chunking import WINDOW_TOKENS, cut

pieces = st.sampled_from(["The pump hums. ", "\n\n", "水泵在响。", "👩‍🔬", "x", " ", "é"]) | st.text(
    max_size=9
)
texts = st.lists(st.tuples(pieces, st.integers(1, 150)), max_size=12).map(
    lambda runs: "".join(piece * times for piece, times in runs)
)
chunkings = st.integers(100, 900).flatmap(
    lambda size: st.builds(Chunking, st.just(size), st.integers(0, size // 2))
)


@pytest.fixture(scope="module")
def encoding():
    return load_encoding(asyncio.run(vocabulary_folder()))


@given(texts, chunkings)
def test_windows_cover_the_text_once_and_passages_keep_to_their_size(encoding, text, chunking):
    passages = list(cut(text, encoding, chunking))
    assert "".join(window for passage in passages for window in passage.windows) == text
    # A piece that is tokenised alone may gain a few tokens at its edges.
    edges = 6
    start = 0
    for passage in passages:
        assert text.startswith(passage.text, start)
        assert passage.stride <= len(passage.text)
        assert len(encoding.encode_ordinary(passage.text)) <= chunking.max_tokens + edges
        assert (
            len(encoding.encode_ordinary(passage.text[passage.stride :])) <= chunking.overlap_tokens + edges
        )
        assert all(len(encoding.encode_ordinary(window)) <= WINDOW_TOKENS * 1.3 for window in passage.windows)
        start += passage.stride


@pytest.mark.parametrize("sentence", ["Valve {} must be shut before noon. ", "第{}号阀门须在中午前关闭。"])
def test_passages_overlap_and_hold_whole_sentences(encoding, sentence):
    passages = list(cut("".join(map(sentence.format, range(400))), encoding, Chunking()))
    assert len(passages) > 5
    for passage in passages:
        assert passage.text.strip().startswith(sentence[0])
        assert passage.text.strip().endswith(sentence.strip()[-1])
    assert all(320 <= len(encoding.encode_ordinary(p.text[p.stride :])) <= 400 for p in passages[:-1])


@pytest.mark.parametrize(("size", "overlap"), [(99, 0), (4097, 0), (800, 401), (800, -1)])
def test_impossible_chunking_is_refused(size, overlap):
    with pytest.raises(ValueError, match="size"):
        Chunking(size, overlap)
