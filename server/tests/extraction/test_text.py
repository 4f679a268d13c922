import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from locum.retrieval.extraction import ExtractionFailed
from locum.retrieval.extraction.tables import table_lines

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Größe: 3 😀\n\n\tПривет, world", each) for each in ["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
        ("The café opens at nine.", "utf-16-le"),
        ("The café opens at nine.", "utf-16-be"),
        ("Le café est fermé à midi, désolé.", "cp1252"),
        ("Привет мир, это проверка кодировки.", "cp1251"),
        ("これは日本語のテストです。", "cp932"),
        ("这是一个中文测试文件，用于检查编码。", "gbk"),
        pytest.param("plain line\n" * 30_000 + "café", "utf-8", id="late-accent"),
        ("a ~{ab~} C++ +AGE-", "ascii"),
    ],
)
def test_reads_text_as_people_save_it(text_of, text, encoding):
    assert text_of(text.replace("\n", "\r\n").encode(encoding), "txt") == text


def test_control_codes_are_dropped(text_of):
    log = "All is well.\n" * 50
    assert text_of(f"{log}\x1b[1;31merror\x1b[0m in main\xadte\0nance", "txt") == f"{log}error in maintenance"


def test_json_escapes_become_letters(text_of):
    data = {"city": "München 😀", "path": "C:\\u00fc", "quote": '"\n'}
    assert text_of(json.dumps(data), "json") == json.dumps(data, ensure_ascii=False)
    assert text_of('["a\\ud800b"]', "json") == '["ab"]'


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("hint", [False, True])
def test_csv_rows_carry_their_labels(text_of, delimiter, hint):
    file = io.StringIO()
    file.write(f"sep={delimiter}\r\n" * hint)
    rows = [
        ["Stock, spring"],
        [],
        ["Part", "Note", "Price"],
        ["007", 'a "b";\nc', "1,50"],
        [],
        ["8", "", "2,00"],
    ]
    csv.writer(file, delimiter=delimiter).writerows(rows)
    assert text_of(file.getvalue(), "csv").splitlines()[1:] == [
        "Part | Note | Price",
        'Part: 007 | Note: a "b"; c | Price: 1,50',
        "Part: 8 | Price: 2,00",
    ]


@pytest.mark.parametrize(
    ("table", "last_line"),
    [
        ("Ann,31,Oslo/Bob,45,Rome", "Bob | 45 | Rome"),
        ("Name,Ann/Role,Engineer", "Role | Engineer"),
        ("Part,Price/Valve,3", "Part: Valve | Price: 3"),
        (",2025,2026/North,1,1", "North | 2025: 1 | 2026: 1"),
        ("Made by,Ann/Part,Size,Price/Valve,1,2,extra", "Part: Valve | Size: 1 | Price: 2 | extra"),
        ("Part,Price/Valve,3//Staff/Name,Age/Ann,31", "Name: Ann | Age: 31"),
        ("Name,Role,City/Ann,Chef,Oslo//Bob,Cook,Rome/Cy,Host,Bern", "Name: Cy | Role: Host | City: Bern"),
        ("Item,,,Sum/Part,Size,Kind,Net/A,1,b,2", "Item Part: A | Size: 1 | Kind: b | Sum Net: 2"),
        ("Name,Phone,Phone/Ann,none,none/Bob,old,new", "Name: Bob | Phone: old | Phone: new"),
        ("Area,Sales,Sales/Area,Q1,Q2/North,1,2", "Area: North | Sales Q1: 1 | Sales Q2: 2"),
    ],
)
def test_finds_the_header_that_a_row_belongs_to(table, last_line):
    assert list(table_lines(row.split(",") for row in table.split("/")))[-1] == last_line


@given(st.lists(st.lists(st.sampled_from(["", "a", "b", "c d", "1", "2025"]), max_size=5), max_size=30))
def test_every_cell_stays_on_the_line_of_its_row(rows):
    for row, line in zip(filter(any, rows), table_lines(rows), strict=True):
        assert all(cell in line for cell in row)


def test_html_keeps_what_a_reader_sees(text_of):
    page = """<title>Guide</title><style>p {}</style><script>hidden()</script><!-- hidden -->
        <table><tr><td><h1>Pumps &amp; valves</h1><p>In<b>line</b>
        text<br>next</p><ol start=3><li>three<li><p>four</ol><pre>if a:\n    b()</pre>
        <table><caption>Sales</caption><tr><th>Area<th>Year<th>Sum
        <tr><td rowspan=2>North<td>2025<td>1<tr><td colspan=2>none</table></table>"""
    assert text_of(page, "html").split("\n\n") == [
        "Guide",
        "Pumps & valves",
        "Inline text\nnext",
        "3. three",
        "4. four",
        "if a:\n    b()",
        "Sales\nArea | Year | Sum\nArea: North | Year: 2025 | Sum: 1\nArea: North | Year: none | Sum: none",
    ]


@pytest.mark.parametrize("opening", ["<div>", "<table><tr><td>", "<table><caption>"])
def test_html_may_nest_deeply(text_of, opening):
    assert text_of(opening * 2000 + "deep", "html") == "deep"


@reusing_fixtures
@given(
    st.binary() | st.text().map(str.encode), st.sampled_from(["txt", "csv", "html", "json", "pdf", "xlsx"])
)
def test_any_bytes_give_storable_text_or_a_storable_reason(text_of, data, extension):
    try:
        text = text_of(data, extension)
    except ExtractionFailed as failure:
        text = str(failure)
    assert text.strip()
    assert b"\0" not in text.encode()
