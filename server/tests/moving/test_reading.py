import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.moving import reading
from locum.moving.reading import Fault, Found, LastPage
from locum.moving.shapes import FIELDS
from tests.moving.scenes import message, page

A, B, C = (message(name, 0, f"naïve 🙂 {name}") for name in "abc")


def events(content):
    data = content if isinstance(content, bytes) else content.encode()
    found = reading.read(io.BufferedReader(io.BytesIO(data)), FIELDS)
    return [event for event in found if not isinstance(event, LastPage)]


def objects(content):
    return [event.value for event in events(content)]


def outline(content):
    return [(e.line, e.value["id"] if isinstance(e, Found) else "fault") for e in events(content)]


def lines(*values, **options):
    return "\n".join(json.dumps(value, ensure_ascii=False, **options) for value in values)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "values",
    [
        [A, B, C],
        [[A, B, C]],
        [page([A, B], has_more=True), page([C])],
        [[page([A]), page([B, C])]],
        [{"data": [A, B, C], "has_more": False, "object": "list"}],
        [{"thread_old": {"first": A, "messages": [B, C]}, "note": "mine"}],
        [{"event": "thread.message.completed", "data": each} for each in (A, B, C)],
        [[json.dumps(A), json.dumps(page([B, C]))]],
        [{"first": json.dumps(A), "messages": [json.dumps(B), json.dumps(C)], "note": "[mine]"}],
    ],
)
def test_objects_are_found_however_they_are_wrapped(values, indent):
    assert objects(lines(*values, indent=indent)) == [A, B, C]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, ending):
    text = lines(A, page([B, C]), indent=1)
    found = events(text.replace("\n", ending).encode(encoding))
    assert [event[:2] for event in found] == [event[:2] for event in events(text)]


def test_a_line_cut_anywhere_costs_only_itself():
    whole = json.dumps(B)
    for length in range(1, len(whole)):
        assert outline(f"{lines(A)}\n{whole[:length]}\n{lines(C, A)}") == [
            *((1, "msg_a"), (2, "fault"), (3, "msg_c"), (4, "msg_a"))
        ], whole[:length]


def test_a_broken_element_of_an_array_costs_only_itself():
    text = json.dumps([A, B, C], indent=2)
    starts = [number for number, line in enumerate(text.splitlines(), 1) if line == "  {"]
    assert outline(text.replace('"msg_b"', "oops")) == list(
        zip(starts, ["msg_a", "fault", "msg_c"], strict=True)
    )


@pytest.mark.parametrize(
    "text", ["[" * 100_000, '{"a":' * 100_000, '{"content":' + "[" * 100_000, "1" * 10_000]
)
def test_absurd_input_is_one_fault(text):
    assert [type(event) for event in events(text)] == [Fault]


@given(
    st.lists(st.text(max_size=200), min_size=1, max_size=8), st.integers(20, 300), st.sampled_from([None, 1])
)
def test_the_window_can_end_anywhere(texts, window, indent):
    wanted = [message(at, at, text) for at, text in enumerate(texts)]
    text = lines(page(wanted), *wanted, indent=indent)
    expected = outline(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_WINDOW", window)
        assert (objects(text), outline(text)) == (wanted * 2, expected)


@given(st.text('{}[]",: \nid1\\', max_size=60))
def test_any_text_ends_in_records_and_faults(text):
    assert all(1 <= event.line <= text.count("\n") + 1 for event in events(text))
