import asyncio

import pytest

from locum.domain.errors import NotFound, RequestError
from locum.domain.search import Document, Hit
from locum.retrieval import preparation, shelf
from locum.retrieval.sketches import PROBES
from tests.retrieval.library import KEYWORDS, SMALL, USUAL, VECTORS, WordEmbedder, prose

CONTENT = ("documents", "passages", "vectors", "segments", "postings", "removals")


async def assert_no_content(library):
    assert {table: await library.rows(table) for table in CONTENT} == dict.fromkeys(CONTENT, 0)


async def test_a_hit_describes_its_file(library):
    prepared = await library.indexes.prepare("\nThe pump hums.\n", USUAL)
    async with library.db.transaction() as tx:
        await library.indexes.write(tx, 1, library.index, Document("f", "泵\0.txt", {"n": 1.5}), prepared)
    assert await library.search("the pump hums", VECTORS) == [
        Hit("f", "泵\0.txt", {"n": 1.5}, "The pump hums.", pytest.approx(1, abs=0.01))
    ]


async def test_a_long_text_reads_back_whole_and_is_embedded_once(library, monkeypatch):
    monkeypatch.setattr(preparation, "PART_CHARACTERS", 1500)
    monkeypatch.setattr(preparation, "FULL_SIZE", 20_000)
    text = f"{prose(1, 2000)} 水泵👩‍🔬\r\n{' ' * 5000}{'=' * 5000} {prose(2, 2000)} gasket"
    await library.add("long", text, SMALL)
    assert await library.indexes.text(1, library.index, "long") == text
    embedded = "".join(library.embedder.indexed[len(PROBES) :])
    assert "".join(embedded.split()) == "".join(text.split())
    assert (await library.search("gasket"))[0].text.endswith("gasket")


@pytest.mark.parametrize(
    ("text", "kept", "found"),
    [("", "", []), (" \n", " \n", []), ("?!", "?!", ["?!"]), ("a\0b\ud800", "a b?", ["a b?"])],
)
async def test_texts_with_little_in_them(library, text, kept, found):
    for number in range(9):
        await library.add(str(number), text)
    assert await library.indexes.text(1, library.index, "0") == kept
    assert [hit.text for hit in await library.search("pump")] == found * 9
    for number in range(9):
        await library.remove(str(number))
    await assert_no_content(library)


async def test_a_removed_or_replaced_file_is_gone_from_every_replica_at_once(library):
    for number in range(8):
        await library.add(str(number), f"pump {prose(number, 20)}")
    replica = library.replica()
    assert len(await replica.files("pump")) == 8
    await library.remove("3")
    await library.add("4", "gasket")
    assert sorted(await replica.files("pump")) == list("0124567")
    assert sorted(await replica.files("pump", KEYWORDS)) == list("012567")
    assert await library.indexes.text(1, library.index, "3") is None


async def test_a_write_that_rolls_back_leaves_no_trace_even_if_it_merged(library):
    for number in range(7):
        await library.add(str(number), "pump")
    before = await library.search("pump")
    prepared = await library.indexes.prepare("pump", USUAL)
    async with library.db.connection() as connection:
        await connection.execute("BEGIN")
        await library.indexes.write(connection, 1, library.index, Document("late", "late.txt"), prepared)
        assert await connection.fetchval("SELECT count(*) FROM search_segments") == 1
        # Neither a reader nor another writer waits for the open transaction.
        await library.add("other", "pump")
        await library.remove("other")
        assert await library.search("pump") == before
        await connection.execute("ROLLBACK")
    assert await library.search("pump") == before


async def test_replicas_write_remove_and_search_at_once(library):
    async def work(replica, lane):
        for number in range(24):
            await replica.add(f"{lane}-{number}", f"pump {prose(number, 30)}")
            await replica.add("contested", "gasket")
            if number % 3 == 2:
                await replica.remove(f"{lane}-{number - 1}")
                found = await replica.files("pump", limit=200)
                assert f"{lane}-{number}" in found
                assert f"{lane}-{number - 1}" not in found

    await asyncio.gather(*(work(library.replica(), lane) for lane in range(5)))
    kept = [f"{lane}-{number}" for lane in range(5) for number in range(24) if number % 3 != 1]
    assert sorted(await library.files("pump", limit=200)) == sorted([*kept, "contested"])
    await library.add("last", "pump")
    assert await library.rows("segments") < 16
    for file_id in [*kept, "contested", "last"]:
        await library.remove(file_id)
    await assert_no_content(library)


async def test_deleting_an_index_stops_its_writers_and_leaves_nothing(library):
    async def write(lane):
        for number in range(10_000):
            await library.add(f"{lane}-{number}", "pump")
            if number == 5:
                busy.set()

    busy = asyncio.Event()
    writers = asyncio.gather(*map(write, range(4)), return_exceptions=True)
    await busy.wait()
    await library.indexes.delete(library.db, 1, library.index)
    assert [type(outcome) for outcome in await writers] == [NotFound] * 4
    await assert_no_content(library)


async def test_another_project_can_do_nothing_with_an_index(library):
    await library.add("secret", "pump")
    indexes, index = library.indexes, library.index
    before = await library.search("pump")
    assert await indexes.search(2, [index], ["pump"], 10) == []
    assert await indexes.text(2, index, "secret") is None
    async with library.db.transaction() as tx:
        await indexes.set_attributes(tx, 2, index, "secret", {"seen": True})
        await indexes.remove(tx, 2, index, "secret")
        await indexes.delete(tx, 2, index)
        with pytest.raises(NotFound):
            await indexes.write(tx, 2, index, Document("f", "f"), await indexes.prepare("pump", USUAL))
    assert await library.search("pump") == before


async def test_several_queries_over_several_indexes(library):
    second, third = await library.another(), await library.another()
    await library.add("pump", "pump")
    await library.add("valve", "valve")
    await second.add("gasket", "gasket")
    await third.add("elsewhere", "pump gasket")
    hits = await library.indexes.search(1, [library.index, second.index], ["pump", "gasket", "pump "], 10)
    assert {hit.file_id: hit.score > 0.9 for hit in hits} == {"pump": True, "gasket": True, "valve": False}
    assert len(hits) == 3


async def test_an_index_larger_than_the_cache_is_still_searched(library, monkeypatch):
    await library.add("a", "pump")
    await library.add("b", "valve")
    monkeypatch.setattr(shelf, "CACHE_BYTES", 1)
    assert await library.replica(WordEmbedder()).files("valve") == ["b", "a"]


async def test_postings_score_the_same_from_memory_and_from_postgres(library, monkeypatch):
    for number, words in enumerate((20, 400, 30, 900)):
        await library.add(str(number), f"pump XK-{number}471 {prose(number, words)}", SMALL)
    query = f"pump XK-2471 {prose(1, 8)} {prose(3, 8)}"
    from_memory = await library.search(query, KEYWORDS)
    assert len({hit.file_id for hit in from_memory}) > 1
    for held in (0, 1000):
        monkeypatch.setattr(shelf, "HELD_SIZE", held)
        hits = await library.search(query, KEYWORDS)
        assert [hit.text for hit in hits] == [hit.text for hit in from_memory]
        assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in from_memory])


async def test_after_a_change_of_embedder_keywords_serve_until_documents_are_embedded_again(library):
    assert await library.indexes.stale() == []
    for name in ("pump", "valve", "gasket"):
        await library.add(name, f"{name} {prose(1, 150)}", SMALL, {"name": name})
    assert await library.indexes.stale() == []
    passages = await library.rows("passages")

    changed = library.replica(WordEmbedder("other", 64))
    assert await changed.search("pump") == await library.search("pump", KEYWORDS)
    await changed.add("new", "seal")
    assert await changed.files("pump") == ["pump", "new"]

    stale = await changed.indexes.stale()
    assert [document.file_id for document in stale] == ["pump", "valve", "gasket"]
    assert await changed.indexes.stale(after=stale[0].id, limit=1) == stale[1:2]
    await changed.add("gasket", f"washer {prose(1, 150)}", SMALL)
    await changed.remove("new")
    await asyncio.gather(*map(changed.indexes.reembed, stale * 2))
    assert await changed.indexes.stale() == []
    assert await changed.files("gasket", KEYWORDS) == []
    hits = await changed.search("pump", limit=50)
    assert (hits[0].attributes, len(hits)) == ({"name": "pump"}, passages)


@pytest.mark.parametrize("queries", [[], [" "], ["x" * 32_001], list(map(str, range(21)))])
async def test_unusable_queries_are_refused(library, queries):
    with pytest.raises(RequestError) as refusal:
        await library.indexes.search(1, [library.index], queries, 10)
    assert refusal.value.param == "query"
