import itertools

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from locum.domain.errors import SetupError
from tests.moving.scenes import THREAD, message, page, saved, write


def names(project):
    return "".join(each.removeprefix("msg_") for each in project.ids())


def messages(text):
    """From `a0 b0 c1`: names with their seconds."""
    return [message(word[0], int(word[1:])) for word in text.split()]


@st.composite
def saved_threads(draw):
    """A thread's seconds, and pages that cover it. Each page that has a tie also has two times."""
    seconds = [
        at
        for at, size in enumerate(draw(st.lists(st.integers(1, 4), min_size=2, max_size=6)))
        for _ in range(size)
    ]
    pages, start = [], 0
    while start < len(seconds):
        start, end = (
            max(0, start - draw(st.integers(0, 3))),
            min(len(seconds), start + draw(st.integers(1, 5))),
        )
        while seconds[start] == seconds[end - 1]:
            start, end = (start, end + 1) if end < len(seconds) else (start - 1, end)
        pages.append(list(range(start, end))[:: draw(st.sampled_from([1, -1]))])
        start = end
    return seconds, draw(st.permutations(pages))


@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(saved_threads(), min_size=15, max_size=15), st.booleans())
def test_pages_may_overlap_split_a_second_run_either_way_and_come_in_any_order(
    new_project, tmp_path_factory, threads, in_one_file
):
    project, folder, wanted, count = new_project(), tmp_path_factory.mktemp("pages"), {}, itertools.count()
    for number, (seconds, pages) in enumerate(threads):
        thread = f"thread_{number}"
        # Ids that sort in neither direction.
        whole = [message(f"{at * 7 % 31}x{number}", s, thread_id=thread) for at, s in enumerate(seconds)]
        wanted[thread] = [each["id"] for each in whole]
        values = [page([whole[at] for at in places], has_more=True) for places in pages]
        for part in [values] if in_one_file else [[value] for value in values]:
            write(folder / f"{next(count)}.json", *part)
    project.take_in(folder)
    assert {thread: project.ids(f"/threads/{thread}/messages") for thread in wanted} == wanted


def test_where_all_times_tie_it_asks_and_imports_nothing(project, new_project, tmp_path):
    path = write(tmp_path / "tied.json", saved("thread", THREAD, 0), page(messages("a0 b0 c0")))
    with pytest.raises(SetupError, match=r"(?s)tied.json:2: messages.*--order desc"):
        project.take_in(path)
    assert project.ids("/threads") == []
    project.take_in(path, order="desc")
    assert names(project) == "cba"
    assert "3\n" in project.take_in(path)
    (other := new_project()).take_in(path, order="asc")
    assert names(other) == "abc"


@pytest.mark.parametrize(
    ("files", "order"),
    [
        # The times outweigh the option.
        ([[page(messages("d1 c0 b0 a0"))]], "asc"),
        # A page that ties throughout runs as the others of its list do.
        ([[page(messages("c1 b1"), True)], [page(messages("d2"), True)], [page(messages("b1 a0"))]], None),
        # The last page holds the oldest, whatever its file is called.
        ([[page(messages("b0 a0"))], [page(messages("d0 c0"), True)]], "desc"),
        # Pages that were flattened into lines, and overlap.
        ([messages("c1 b1 a0 d2 c1")], None),
        ([messages("d0"), messages("c0"), messages("b0"), messages("a0")], "desc"),
    ],
)
def test_each_kind_of_evidence_is_used(project, tmp_path, files, order):
    for number, values in enumerate(files, 8):
        write(tmp_path / f"page{number}.jsonl", *values)
    project.take_in(tmp_path, order=order)
    assert names(project) == "abcd"


def test_pages_that_could_be_swapped_are_not_guessed_at(project, tmp_path):
    for number, text in enumerate(["h2 g1", "f1 e1", "d1 c1", "b1 a0"]):
        write(tmp_path / f"{number}.json", page(messages(text), True))
    with pytest.raises(SetupError, match="--order"):
        project.take_in(tmp_path)
    project.take_in(tmp_path, order="desc")
    assert names(project) == "abcdefgh"


def test_later_imports_fall_in_with_earlier_ones_and_with_newer_messages(project, tmp_path):
    project.take_in(write(tmp_path / "1.json", page(messages("e2 d1 c1"), True)))
    newer = project.post(f"/threads/{THREAD}/messages", role="user", content="Today")
    project.take_in(write(tmp_path / "2.json", page(messages("b1 a0")), page(messages("g3 f2"), True)))
    assert project.ids() == [*(f"msg_{name}" for name in "abcdefg"), newer["id"]]

    project.take_in(write(tmp_path / "3.json", message("z", 0) | {"created_at": newer["created_at"] + 5}))
    newest = project.post(f"/threads/{THREAD}/messages", role="user", content="Later")
    assert project.ids()[-4:] == ["msg_g", newer["id"], "msg_z", newest["id"]]


def test_imported_assistants_are_listed_before_those_made_here(project, tmp_path):
    own = project.post("/assistants", model="gpt-4o")["id"]
    old = [saved("assistant", f"asst_{second}", second, model="gpt-4") for second in (2, 1)]
    project.take_in(write(tmp_path / "assistants.json", page(old)))
    assert project.ids("/assistants") == ["asst_1", "asst_2", own]
