import io
import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from locum.retrieval.extraction import ExtractionFailed, office

TABLE = [
    "Part | Description | Price",
    "Part: XK-100 | Description: Größe 3 valve | Price: 12.50",
    "Part: XK-200 | Price: 99",
    "Part: ZZ-9 | Description: 中文说明 a|b | Price: 7",
]


def lines(text):
    return [line for line in text.splitlines() if line]


@pytest.mark.parametrize(
    ("saved_as", "named"),
    [("docx", "docx"), ("doc", "doc"), ("doc", "docx"), ("docx", "doc"), ("pdf", "pdf")],
)
def test_one_document_reads_the_same_in_every_format(text_of, samples, saved_as, named):
    assert lines(text_of((samples / f"manual.{saved_as}").read_bytes(), named)) == [
        "ACME header",
        "Manual",
        "First para with snake_case and bold * star.",
        "after break tab",
        "1. Step one",
        "2. Step two",
        *TABLE,
        "Привет мир. End.",
    ]


def test_slides_come_with_notes_tables_and_groups(text_of, samples):
    found = lines(text_of((samples / "slides.pptx").read_bytes(), "pptx"))
    assert found[:5] == ["Roadmap", "- Ship it", "- Then rest", "Secret speaker note", "Prices"]
    assert found[-5:] == [*TABLE, "Grouped box"]


def test_workbooks_keep_sheets_dates_and_merged_cells(text_of):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        orders = book.add_worksheet("Orders")
        orders.merge_range("B2:E2", "Spring orders")
        orders.write_row("B4", ["Area", "Id", "When", "Paid"])
        orders.merge_range("B5:B7", "North")
        orders.write_column("C5", [1234567890123, 0, 0.1 + 0.2])
        orders.write("D5", date(2026, 3, 4), book.add_format({"num_format": "dd/mm/yy"}))
        orders.write("D6", datetime(2026, 3, 4, 15, 30), book.add_format({"num_format": "d mmm h:mm"}))
        orders.write("D7", time(9, 5), book.add_format({"num_format": "h:mm"}))
        orders.write("E5", True)
        book.add_worksheet("Empty")
        book.add_worksheet("Заметки").write_formula("A1", "=1+1", value=2)
    assert lines(text_of(file.getvalue(), "xlsx")) == [
        "[Orders] Spring orders",
        "[Orders] Area | Id | When | Paid",
        "[Orders] Area: North | Id: 1234567890123 | When: 2026-03-04 | Paid: TRUE",
        "[Orders] Area: North | Id: 0 | When: 2026-03-04 15:30:00",
        "[Orders] Area: North | Id: 0.3 | When: 09:05:00",
        "[Заметки] 2",
    ]


def test_a_long_sheet_is_read_to_its_end(text_of):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().write_column("A1", ["Serial", *range(12_000)])
    assert text_of(file.getvalue(), "xlsx").endswith("\n11999")


def test_a_sheet_with_a_stray_far_cell_is_named(text_of):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet("Stock")
        sheet.write("A1", "near")
        sheet.write("XFD100000", "far")
    with pytest.raises(ExtractionFailed, match="'Stock' spans too many cells"):
        text_of(file.getvalue(), "xlsx")


@pytest.mark.parametrize("extension", ["docx", "pptx", "xlsx"])
def test_a_zip_bomb_is_refused_unopened(text_of, monkeypatch, extension):
    monkeypatch.setattr(office, "MAX_DOCUMENT_XML_BYTES", 1_000_000)
    monkeypatch.setattr(office, "MAX_WORKBOOK_XML_BYTES", 1_000_000)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(2_000_000))
        archive.writestr("word/media/uncounted.bmp", bytes(2_000_000))
    with pytest.raises(ExtractionFailed, match="unpacks to 2 MB"):
        text_of(file.getvalue(), extension)


def test_a_document_that_the_parser_would_cut_short_is_refused(text_of, samples):
    file = io.BytesIO()
    nested = b"<w:tbl><w:tr><w:tc>" * 300 + b"<w:p/>" + b"</w:tc></w:tr></w:tbl>" * 300
    with zipfile.ZipFile(samples / "manual.docx") as source, zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"<w:body>", b"<w:body>" + nested))
    with pytest.raises(ExtractionFailed, match="deeply nested"):
        text_of(file.getvalue(), "docx")
