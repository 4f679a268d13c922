import pytest
from pgvector import HalfVector

from locum.domain.search import Filter
from locum.domain.tools import HybridWeights, RankingOptions
from tests.retrieval.library import KEYWORDS, SMALL, VECTORS, Library, WordEmbedder, prose


async def full_scan(library, query, limit, facets):
    rows = await library.db.fetch(
        """SELECT text FROM search_documents d
        JOIN search_passages p ON p.document_id = d.id JOIN search_vectors USING (document_id, position)
        WHERE index_id = $1 AND facets @> $4::json::jsonb
        GROUP BY document_id, position, text ORDER BY min(embedding <#> $2) LIMIT $3""",
        *(library.index, HalfVector(library.embedder.vector(query)), limit, facets),
    )
    return [row["text"].strip() for row in rows]


@pytest.mark.parametrize("skew", [0, 1.5])
async def test_a_large_index_has_high_recall_and_a_small_one_beside_it_is_exact(db, workers, skew):
    large = await Library.open(db, WordEmbedder(skew=skew), workers)
    small = await large.another()
    for number in range(20):
        await large.add(str(number), prose(number, 4000), SMALL, {"part": number})
        await small.add(str(number), prose(100 + number, 300))
    assert await large.rows("passages") > 3000

    queries = [prose(200 + number, 8) for number in range(20)]
    for facets, narrowing in (({}, None), ({"part": 7}, Filter("eq", "part", 7))):
        recalled = 0
        for query in queries:
            hits = await large.search(query, VECTORS, narrowing)
            recalled += len({hit.text for hit in hits} & set(await full_scan(large, query, 10, facets)))
        assert recalled >= 0.95 * 10 * len(queries)
    for query in queries:
        hits = await small.search(query, VECTORS, limit=50)
        assert [hit.text for hit in hits] == await full_scan(small, query, 50, {})


@pytest.mark.parametrize(("dimension", "skew"), [(100, 0), (384, 1.5), (1025, 0), (4096, 0)])
async def test_a_threshold_tells_relevant_from_irrelevant_with_any_embedder(db, workers, dimension, skew):
    library = await Library.open(db, WordEmbedder(dimension=dimension, skew=skew), workers)
    await library.add("pump", "Prime the pump before starting.")
    await library.add("leave", "Staff get thirty days of leave.")
    strict = RankingOptions(score_threshold=0.5)
    assert await library.files("prime pump", strict) == ["pump"]
    assert await library.files("volcano", strict) == []
    assert [0 <= hit.score < 0.2 for hit in await library.search("volcano")] == [True, True]


async def test_weights_mix_the_two_scores(library):
    await library.add("a", "Prime the pump before starting.")
    [keywords], [vectors] = await library.search("pump", KEYWORDS), await library.search("pump", VECTORS)
    [mixed] = await library.search("pump", RankingOptions(hybrid_search=HybridWeights(3, 1)))
    assert mixed.score == pytest.approx(0.75 * vectors.score + 0.25 * keywords.score)
    with pytest.raises(ValueError, match="above 0"):
        HybridWeights(0, 0)
