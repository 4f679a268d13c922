import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.domain.search import Hit
from locum.tools.citations import Citer
from locum.tools.file_search import Passage

TEXTS = [
    "The XK-100 pump moves 40 litres a minute. Its seals are made of nitrile rubber.",
    "Refunds are paid within 14 days of a return. Shipping costs are not refunded.",
    "长城全长约两万一千公里，始建于春秋战国时期。详见附件【2】。",
]
PASSAGES = [Passage(n + 1, 1, n, Hit(f"file-{n}", f"{n}.txt", {}, text, 0.5)) for n, text in enumerate(TEXTS)]


def cited(pieces, question="What about the pump?"):
    citer = Citer(PASSAGES, question)
    items = [item for piece in pieces for item in citer.feed(piece)] + citer.finish()
    return "".join(item if isinstance(item, str) else f"<{item.number}>" for item in items)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It is quick【1】.", "It is quick<1>."),
        ("It is quick. 【1】 And more.", "It is quick. <1> And more."),
        ("Both apply【1, 2】.", "Both apply<1><2>."),
        ("Twice【1】【1†0.txt】.", "Twice<1>."),
        ("Never retrieved【9】.", "Never retrieved."),
        ("An old marker【4:1†source】.", "An old marker."),
        ("【1】 It opens with one.", " It opens with one."),
        ("Cut off【1", "Cut off"),
        ("It takes 【3-4 weeks", "It takes 【3-4 weeks"),
        ("Years 【9】and more", "Years and more"),
        ("根据国发【2024】15号", "根据国发【2024】15号"),
        ("见附件【2】吧", "见附件【2】吧<3>"),
        ("Sources:\n【1】 0.txt", "Sources:\n 0.txt"),
        ("Refunds are paid within 14 days【1】.", "Refunds are paid within 14 days<2>."),
        ("Refunds are paid within 14 days [2].", "Refunds are paid within 14 days <2>."),
        ("See [1](http) or [2] and a[1].", "See [1](http) or [2] and a[1]."),
        ("【重要】 and 【2024年】 are text", "【重要】 and 【2024年】 are text"),
        (
            "```\nx = 【1】\nRefunds are paid within 14 days\n```",
            "```\nx = 【1】\nRefunds are paid within 14 days\n```",
        ),
    ],
)
def test_the_models_markers(written, shown):
    assert cited([written]) == cited(written) == shown


@pytest.mark.parametrize(
    ("question", "written", "shown"),
    [
        (
            "Tell me all",
            "The pump moves 40 litres a minute. I hope that helps! Refunds are paid within 14 days.",
            "The pump moves 40 litres a minute.<1> I hope that helps! Refunds are paid within 14 days.<2>",
        ),
        ("What are the seals made of?", "Nitrile rubber", "Nitrile rubber<1>"),
        ("长城有多长？", "长城全长约两万一千公里。希望有帮助。", "长城全长约两万一千公里。<3>希望有帮助。"),
        ("How fast?", "The pump moves 75 litres a minute.", None),
        ("What are the seals of the pump made of?", "The seals of the pump are made of leather.", None),
        ("When are refunds paid?", "I could not find when refunds are paid.", None),
        ("Are they?", "They are not.", None),
    ],
)
def test_without_markers_only_what_a_passage_bears_out_is_cited(question, written, shown):
    assert cited([written], question) == cited(written, question) == (shown or written)


FRAGMENTS = [
    *"【】[]1 9.\n`(。†:😀",
    "【1】",
    "【7】",
    "[2]",
    "```",
    "Refunds are paid within 14 days",
    "word",
]
ANSWERS = st.lists(st.sampled_from(FRAGMENTS), max_size=25)


@given(ANSWERS)
def test_the_result_does_not_depend_on_where_tokens_are_cut(fragments):
    text = "".join(fragments)
    assert cited([text]) == cited(fragments) == cited(text)


@given(ANSWERS)
def test_text_without_markers_is_kept_exactly(fragments):
    text = "".join(fragment for fragment in fragments if not re.search(r"[【\[]", fragment))
    assert re.sub(r"<\d>", "", cited(text)) == text
