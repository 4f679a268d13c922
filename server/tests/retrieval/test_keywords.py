import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.retrieval import ranking
from locum.retrieval.terms import query_terms, text_terms
from tests.retrieval.library import KEYWORDS, SMALL, VECTORS, prose

LANGUAGES = {
    "installing pumps": "The pump was installed in May.",
    "Verträgen": "Der Vertrag endet im Juni.",
    "STRASSE": "Die Straße ist gesperrt.",
    "ecole fermee": "L'école est fermée.",
    "İSTANBUL": "Istanbul'daki evler pahalı.",
    "библиотеке": "Библиотека закрыта.",
    "ΟΔΟΣ": "Η οδός είναι κλειστή.",
    "مكتبة": "ذهبت إلى المَكْتَبَةِ أمس",
    "ספרייה": "הלכתי לספרייה אתמול",
    "पुस्तकालयों": "पुस्तकालय बंद है।",
    "ห้องสมุด": "วันนี้ห้องสมุดปิดทำการ",
    "水泵": "请先关闭水泵再检查阀门。",
    "猫": "他家的猫很胖。",
    "ｻｰﾊﾞｰ": "サーバーを再起動してください。",
    "도서관": "도서관에서 공부했습니다.",
    "bán": "Tôi bán xe.",
    "bàn": "Cái bàn mới.",
    "firewall": "A ﬁre\u00adwall blocks it.",
    "2031": "سنة ٢٠٣١",
}
CODES = [
    *("XK-4471", "XK-4471-B", "XK-4471-C", "XK-4417-B", "XJ-4471-B", "4471-XK"),
    *("E1042", "E1043", "E10420", "0x80070005", "0x80070057"),
    *("ERR_CONNECTION_RESET", "ERR_CONNECTION_REFUSED", "v1.2.3", "v1.23", "v12.3", "v1.3.2"),
]


@given(st.text(max_size=80))
def test_a_text_has_every_term_of_itself_as_a_query(text):
    assert set(query_terms(text).weights) == set(text_terms(text))


async def test_words_are_found_in_other_forms_in_every_script(library):
    for number, text in enumerate(LANGUAGES.values()):
        await library.add(str(number), text)
    assert {query: (await library.search(query, KEYWORDS))[0].text for query in LANGUAGES} == LANGUAGES


async def test_codes_are_found_exactly(library):
    for number, code in enumerate(CODES):
        await library.add(code, f"{prose(number, 40)}, reported as ({code}), {prose(-number % 50, 40)}.")
    for template in ("{}", "What does {} mean?", "错误{}是什么"):
        assert [(await library.files(template.format(code)))[0] for code in CODES] == CODES
    for spelling in ("xk4471b", "XK\u20114471\u2011B", "ＸＫ－４４７１－Ｂ"):
        assert (await library.files(spelling))[0] == "XK-4471-B"


async def test_a_passing_mention_of_a_code_beats_a_near_miss_that_fits_the_rest_of_the_query(library):
    await library.add("near", "The torque for replacement part XK-447100-C is 12 Nm.")
    await library.add("exact", f"{prose(1, 100)} ref:XK-447100-A/XK-447100-B {prose(2, 100)}")
    query = "What is the torque for replacement part XK-447100-B?"
    assert await library.files(query) == ["exact", "near"]
    assert await library.files(query, VECTORS) == ["near", "exact"]
    await library.remove("exact")
    assert (await library.search(query))[0].score > 0.5


@pytest.mark.parametrize("text", ["well-known", "in 1990", "the 19th", "1990s", "50km", "A4", "3.5"])
def test_ordinary_words_and_numbers_are_not_codes(text):
    assert query_terms(text).codes == []


def bm25(query, passages):
    counts = [Counter(text_terms(passage)) for passage in passages]
    average = sum(count.total() for count in counts) / len(counts)
    scores, ideal = Counter(), 0
    for term, weight in query_terms(query).weights.items():
        holders = max(1, sum(term in count for count in counts))
        worth = weight * math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
        ideal += worth
        for passage, count in zip(passages, counts, strict=True):
            damping = 1.2 * (0.25 + 0.75 * count.total() / average)
            scores[passage.strip()] += worth * 2.2 * count[term] / (count[term] + damping)
    return {passage: math.tanh(1.5 * score / ideal) for passage, score in scores.items() if score}


async def test_scores_are_bm25_over_what_is_left_after_merges_and_removals(library):
    for number in range(30):
        await library.add(str(number), prose(number, 30 + number * 9), SMALL)
    for number in range(0, 30, 2):
        await library.remove(str(number))
        passages = [row["text"] for row in await library.db.fetch("SELECT text FROM search_passages")]
        query = prose(number, 5)
        expected = bm25(query, passages)
        hits = await library.search(query, KEYWORDS, limit=1000)
        assert {hit.text: hit.score for hit in hits} == pytest.approx(expected, abs=1e-5)


async def test_a_word_that_most_passages_have_counts_only_when_it_is_alone(library, monkeypatch):
    monkeypatch.setattr(ranking, "_ALWAYS_READ", 10)
    await library.add("manual", "pump " * 8000 + "gasket", SMALL)
    assert len(await library.search("pump", KEYWORDS)) == 10
    hits = await library.search("pump gasket", KEYWORDS)
    assert [hit.text.endswith("gasket") for hit in hits] == [True]
