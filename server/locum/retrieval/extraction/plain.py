"""Files that are text already: prose, source code, JSON, HTML and CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chardet

from locum.retrieval.extraction.limits import MAX_TEXT_FILE_BYTES, ExtractionFailed
from locum.retrieval.extraction.markup import html_lines
from locum.retrieval.extraction.tables import table_lines

_JSON_ESCAPE = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})++)")
_EXCEL_DELIMITER_HINT = re.compile(r"sep=(.)[\r\n]+")
_DELIMITERS = "\t;|,"  # the first wins a tie, and commas also occur in figures and prose


def read_text(path: Path) -> Iterator[str]:
    yield _decoded(path)


def read_html(path: Path) -> Iterator[str]:
    return html_lines(_decoded(path))


def read_json(path: Path) -> Iterator[str]:
    """Many programs write every non-ASCII letter as an escape, which no query would match."""
    yield _JSON_ESCAPE.sub(lambda run: json.loads(f'"{run[1]}"') if run[1] else run[0], _decoded(path))


def read_csv(path: Path) -> Iterator[str]:
    text = _decoded(path)
    csv.field_size_limit(MAX_TEXT_FILE_BYTES)
    if hint := _EXCEL_DELIMITER_HINT.match(text):
        return table_lines(_rows(text[hint.end() :], hint[1]))
    return table_lines(_rows(text, max(_DELIMITERS, key=lambda each: _regularity(text[:65_536], each))))


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _regularity(sample: str, delimiter: str) -> int:
    """How many rows split into the same number of cells. `csv.Sniffer` is misled by titles and by 1,5."""
    widths = Counter(len(row) for row in _rows(sample, delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def _decoded(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_FILE_BYTES:
        raise ExtractionFailed.too_large()
    data = path.read_bytes()
    # The excluded encodings are 7-bit, so ordinary ASCII can be mistaken for them.
    encoding = chardet.detect(
        data, max_bytes=len(data), prefer_superset=True, exclude_encodings=["utf-7", "hz"]
    )["encoding"]
    if encoding is None:
        raise ExtractionFailed(
            "The file holds binary data, or text in an unknown encoding. Save it as UTF-8."
        )
    return data.decode(encoding, errors="replace")
