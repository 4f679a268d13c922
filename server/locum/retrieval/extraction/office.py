"""Word, PowerPoint and Excel files."""

import io
import mmap
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from office_oxide import Document, OfficeOxideError
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from locum.retrieval.extraction.limits import MAX_DOCUMENT_XML_BYTES, MAX_WORKBOOK_XML_BYTES, ExtractionFailed
from locum.retrieval.extraction.markup import html_lines
from locum.retrieval.extraction.tables import table_lines

_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_MEDIA = re.compile(r"(^|/)(media|embeddings|fonts)/")
_PARSER_GAVE_UP = ("not shown — document truncated]", "[output truncated: the document's text exceeds")


def read_document(path: Path) -> Iterator[str]:
    if _is_compound(path):
        return _read_through_html(path.read_bytes(), "doc")
    return _read_through_html(_without_media(path, MAX_DOCUMENT_XML_BYTES), "docx")


def read_presentation(path: Path) -> Iterator[str]:
    if _is_compound(path):
        return _read_through_html(path.read_bytes(), "ppt")
    return _read_through_html(_without_media(path, MAX_DOCUMENT_XML_BYTES), "pptx")


def read_workbook(path: Path) -> Iterator[str]:
    # Not through HTML: office-oxide stops at 10,000 rows there, and shows times as fractions.
    data = path.read_bytes() if _is_compound(path) else _without_media(path, MAX_WORKBOOK_XML_BYTES)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        for name in names:
            for line in table_lines(_sheet_rows(_sheet(workbook, name))):
                yield f"[{name}] {line}" if len(names) > 1 else line
            yield ""


def _is_compound(path: Path) -> bool:
    """Whether the file has the older, binary format. People rename .doc to .docx and back."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:8] != _COMPOUND_FILE:
            return False
        if data.find(_ENCRYPTED_STREAM) >= 0:
            raise ExtractionFailed.encrypted()
    return True


def _without_media(path: Path, max_bytes: int) -> bytes:
    """The archive again, less the pictures and films that a parser would hold in memory several times.

    `zipfile` unpacks no more than a member declares, so an archive cannot lie its way past the limit.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as slim:
        parts = [part for part in archive.infolist() if not _MEDIA.search(part.filename)]
        if (size := sum(part.file_size for part in parts)) > max_bytes:
            raise ExtractionFailed(
                f"The file is too large to search: it unpacks to {size // 10**6:,} MB without its pictures, "
                f"and the limit is {max_bytes // 10**6} MB. Split it into smaller files."
            )
        for part in parts:
            with archive.open(part) as source, slim.open(part.filename, "w") as target:
                shutil.copyfileobj(source, target)
    return copy.getvalue()


def _read_through_html(data: bytes, kind: Literal["doc", "docx", "ppt", "pptx"]) -> Iterator[str]:
    try:
        with Document.from_bytes(data, kind) as document:
            html = document.to_html()
    except OfficeOxideError as error:
        if "encrypted" in str(error):
            raise ExtractionFailed.encrypted() from None
        raise
    if any(notice in html for notice in _PARSER_GAVE_UP):
        raise ExtractionFailed("The document is too large or too deeply nested to be read in full.")
    return html_lines(html)


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except Exception as error:
        if "Cell limit exceeded" in str(error):
            raise ExtractionFailed(
                f"The sheet {name!r} spans too many cells. Delete stray cells far from its data, or split it."
            ) from None
        raise


def _sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if not sheet.start:
        return
    first_column = sheet.start[1]
    merges = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left >= first_column:
            merges[top].append((left - first_column, right - first_column + 1, bottom))
    open_merges: list[tuple[int, int, int, str]] = []
    for index, values in enumerate(sheet.iter_rows()):
        row = [_shown(value) for value in values] if values.count("") < len(values) else []
        open_merges = [merge for merge in open_merges if merge[2] >= index]
        open_merges += [(*merge, row[merge[0]]) for merge in merges.get(index, ()) if merge[0] < len(row)]
        for start, end, _, text in open_merges:
            row[start:end] = [text] * len(row[start:end])
        yield row


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision, so 0.1 + 0.2 is 0.3
    return str(value).upper() if isinstance(value, bool) else str(value)
