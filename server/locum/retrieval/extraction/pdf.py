"""PDF files: the text of each page, and where its pieces stand."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from locum.retrieval.extraction.layout import Layout, Span
from locum.retrieval.extraction.limits import ExtractionFailed

# PDFium writes U+FFFE for a hyphen that ends a line, and joins the two lines.
_LINE_END_HYPHEN = re.compile(r"(?<=(.))\ufffe(?=(.))")
_LINE = re.compile(r"[^\r\n]+")
_WORD = re.compile(r"\S+")
_CELL_GAP = 0.75  # in line heights; a space is about a quarter
_STAMP_CHARACTERS = 50  # a scanner's name or a page number


def read_pdf(path: Path) -> Iterator[str]:
    layout = Layout()
    has_text = has_scans = False
    with closing(_opened(path)) as document:
        for index in range(len(document)):
            with closing(_page(document, index)) as page:
                characters = page.get_textpage()
                text = characters.get_text_range()
                if len(text.strip()) < _STAMP_CHARACTERS and _is_picture(page):
                    has_scans = True
                elif text.strip():
                    has_text = True
                # Where PDFium drops or adds characters, offsets no longer lead to positions.
                if len(text) == characters.count_chars():
                    text = layout.arranged(text, _spans(text, characters))
            yield _LINE_END_HYPHEN.sub(_hyphen, text) + "\n"
    if has_scans and not has_text:
        raise ExtractionFailed(
            "The PDF is scanned: its pages are pictures. Run OCR on it and upload it again."
        )


def _opened(path: Path) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ExtractionFailed.encrypted() from None
        raise
    return document


def _page(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
        # What was typed into a form is page text only after flattening and loading again.
        with closing(document[index]) as page:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return document[index]


def _is_picture(page: pdfium.PdfPage) -> bool:
    boxes = (image.get_bounds() for image in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _spans(text: str, characters: pdfium.PdfTextPage) -> Iterator[Span]:
    """Each line, cut wherever a gap is much wider than a space."""
    handle, first, last = characters.raw, raw.FS_RECTF(), raw.FS_RECTF()
    for line in _LINE.finditer(text):
        span = None
        for word in _WORD.finditer(text, *line.span()):
            start, end = word.span()
            raw.FPDFText_GetLooseCharBox(handle, start, first)
            if span and first.left - last.right > _CELL_GAP * (first.top - first.bottom):
                yield span
                span = None
            raw.FPDFText_GetLooseCharBox(handle, end - 1, last)
            span = span or Span(start, end, first.left, last.right, first.top, last.bottom)
            span.end, span.right, span.bottom = end, max(span.right, last.right), last.bottom
        if span:
            yield span


def _hyphen(match: re.Match[str]) -> str:
    """It stays in XK-100, and goes from main-tenance."""
    return "" if match[1].islower() and match[2].islower() else "-"
