import ctypes
import io
from contextlib import closing

import pypdfium2 as pdfium
import pytest
from pypdfium2 import raw

from locum.retrieval.extraction import ExtractionFailed

PICTURE = object()


def pdf(*pages):
    """A page lists what it draws, in order: PICTURE, or (x, line number, text)."""
    file = io.BytesIO()
    with closing(pdfium.PdfDocument.new()) as document:
        for items in pages:
            page = document.new_page(600, 800)
            for item in items:
                if item is PICTURE:
                    image = pdfium.PdfImage.new(document)
                    image.set_bitmap(pdfium.PdfBitmap.new_native(8, 8, raw.FPDFBitmap_Gray))
                    image.set_matrix(pdfium.PdfMatrix().scale(600, 800))
                    page.insert_obj(image)
                    continue
                x, line, text = item
                piece = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
                raw.FPDFText_SetText(piece, (ctypes.c_ushort * (len(text) + 1))(*map(ord, text)))
                raw.FPDFPageObj_Transform(piece, 1, 0, 0, 1, x, 750 - 12 * line)
                raw.FPDFPage_InsertObject(page, piece)
            page.gen_content()
        document.save(file)
    return file.getvalue()


def table(*rows, start=0):
    return [
        (50 + 100 * column, line, cell)
        for line, row in enumerate(rows, start)
        for column, cell in enumerate(row.split(","))
        if cell
    ]


@pytest.mark.parametrize("line_by_line", [False, True])
def test_two_columns_come_in_reading_order(text_of, line_by_line):
    left = [(50, line, f"the left column goes on in line {line}") for line in range(2, 8)]
    right = [(320, line, f"the right column goes on in line {line}") for line in range(2, 7)]
    title = (180, 0, "A title that runs across both of the columns")
    drawn = sorted(left + right, key=lambda item: item[1]) if line_by_line else left + right
    assert text_of(pdf([title, *drawn]), "pdf").splitlines() == [text for *_, text in [title, *left, *right]]


def test_a_table_of_two_columns_keeps_its_rows(text_of):
    rows = [(f"What does the code E{n} mean?", f"It means that pump {n} has stopped.") for n in range(6)]
    drawn = [(50 + 270 * side, n, row[side]) for n, row in enumerate(rows) for side in (0, 1)]
    assert text_of(pdf(drawn), "pdf").splitlines() == [" ".join(row) for row in rows]


def test_labels_follow_a_table_over_the_page_and_stop_at_its_end(text_of):
    first = [
        *table("Part,Size,Price", "Valve,,2"),
        (50, 2, "Long"),
        (50, 3, "hose"),
        (150, 2, "3"),
        (250, 2, "4"),
    ]
    second = table("Manual", "Pump,5,6", "That was the list.", "Oslo,7,8", "More", "text")
    assert text_of(pdf([*first, (300, 50, "1")], second), "pdf").splitlines() == [
        "Part | Size | Price",
        "Part: Valve | Price: 2",
        "Part: Long hose | Size: 3 | Price: 4",
        "1",
        "",
        "Manual",
        "Part: Pump | Size: 5 | Price: 6",
        "That was the list.",
        "Oslo 7 8",
        "More",
        "text",
    ]


def test_a_line_end_hyphen_leaves_words_and_stays_in_codes(text_of):
    page = [(50, 0, "Regular main-"), (50, 1, "tenance of the XK-"), (50, 2, "100 pump")]
    assert text_of(pdf(page), "pdf") == "Regular maintenance of the XK-100 pump"


@pytest.mark.parametrize("stamp", [[], [(50, 60, "Scanned with a phone")]])
def test_a_scan_is_named_as_one(text_of, stamp):
    with pytest.raises(ExtractionFailed, match=r"scanned.*OCR"):
        text_of(pdf([PICTURE, *stamp], [], [PICTURE]), "pdf")


def test_a_picture_on_the_cover_is_no_scan(text_of):
    assert text_of(pdf([PICTURE], [(50, 0, "Hello")]), "pdf") == "Hello"
