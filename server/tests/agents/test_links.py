import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.tools.links import Link, Linker

FILES = {"/mnt/data/a.csv": "A", "/mnt/data/a.csv.gz": "GZ", "/mnt/data/sales (1).csv": "S"}


def read(*pieces):
    linker = Linker(FILES)
    items = [item for piece in pieces for item in linker.feed(piece)] + linker.finish()
    return "".join(f"<{i.file_id} {i.text}>" if isinstance(i, Link) else i for i in items)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("[it](sandbox:/mnt/data/a.csv).", "[it](<A sandbox:/mnt/data/a.csv>)."),
        ("See sandbox:/mnt/data/a.csv. Done", "See <A sandbox:/mnt/data/a.csv>. Done"),
        ("sandbox:/mnt/data/a.csv.gz", "<GZ sandbox:/mnt/data/a.csv.gz>"),
        ("[it](/mnt/data/a.csv)", "[it](<A sandbox:/mnt/data/a.csv>)"),
        ("[it](sandbox:/mnt/data/sales (1).csv)", "[it](<S sandbox:/mnt/data/sales (1).csv>)"),
        ("(sandbox:/mnt/data/sales%20%281%29.csv)", "(<S sandbox:/mnt/data/sales%20%281%29.csv>)"),
        ("sandbox:/mnt/data/a.csvx, sandbox:/mnt/data/b.csv", None),
        ("It read /mnt/data/a.csv in a sandbox", None),
    ],
)
def test_only_addresses_of_real_files_become_links(written, shown):
    assert read(written) == (shown or written)


WORDS = ["sandbox:/mnt/data/", "sandbox:", "](", "/mnt/data/", "a.csv", ".gz", "sales (1).csv", " ", "s", ")"]


@given(st.lists(st.sampled_from(WORDS)).map("".join), st.sets(st.integers(0, 100)))
def test_where_the_pieces_are_cut_changes_nothing(text, cuts):
    edges = [0, *sorted(cuts), None]
    assert read(*(text[edges[at] : edges[at + 1]] for at in range(len(edges) - 1))) == read(text)


def test_a_files_name_stays_text_in_an_added_link():
    added = Linker({"/mnt/data/x](http:evil)\n<b>.txt": "X"}).missing({"X"})
    assert added == [
        "\n\n[x\\](http:evil) \\<b\\>.txt](",
        Link("sandbox:/mnt/data/x%5D%28http%3Aevil%29%0A%3Cb%3E.txt", "X"),
        ")",
    ]
