"""Finds tables and columns among the pieces of a PDF page.

Text stays in the order in which it was drawn, which is reading order for word processors and TeX.
Only two things change: the rows of a table of figures get their labels, and two columns of prose
that were drawn line by line across the page are taken apart.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from locum.retrieval.extraction.tables import could_be_header, has_number, labelled

_MARGIN_ROWS = 2  # running heads and page numbers, which do not end a table
_INDENT_POINTS = 20
_MIN_COLUMN_LINES = 4
_MIN_PROSE_CHARACTERS = 20


@dataclass(slots=True)
class Span:
    """A range of the page's text and its box. Heights grow upwards."""

    start: int
    end: int
    left: float
    right: float
    top: float
    bottom: float

    def through(self, later: "Span") -> "Span":
        left, right = min(self.left, later.left), max(self.right, later.right)
        return Span(self.start, later.end, left, right, self.top, later.bottom)

    def overlaps(self, other: "Span") -> bool:
        return self.left < other.right and other.left < self.right


Row = list[Span]


class Layout:
    """One for each document, since a table's header carries over to the next page."""

    def __init__(self) -> None:
        self._header: Row = []
        self._labels: list[str] = []

    def arranged(self, text: str, spans: Iterable[Span]) -> str:
        rows = _rows(spans)
        lines = []
        index = 0
        while index < len(rows):
            run = list(_beside_gutter(rows, index))
            if _is_prose(text, run):
                gutter = run[0][1].left
                in_order = sorted((span for row in run for span in row), key=lambda span: span.right > gutter)
                lines += [text[span.start : span.end] for span in in_order]
                index += len(run)
            else:
                count = len(run) or 1
                lines += [self._line(text, rows, each) for each in range(index, index + count)]
                index += count
        return "\n".join(lines)

    def _line(self, text: str, rows: list[Row], index: int) -> str:
        row = rows[index]
        cells = _cells(text, row)
        placed = _placed(cells, row, self._header)
        if placed and not could_be_header(cells):
            return labelled(self._labels, placed)
        if len(row) > 2 and could_be_header(cells) and index + 1 < len(rows):
            below = _cells(text, rows[index + 1])
            # Amid a table, a row of words that leaves columns empty is data, not another header.
            is_data = placed and len(row) < len(self._header)
            if not is_data and has_number(below) and _placed(below, rows[index + 1], row):
                self._header, self._labels = row, cells
                return " | ".join(cells)
        if not placed and _MARGIN_ROWS <= index < len(rows) - _MARGIN_ROWS:
            self._header = []
        pieces = [text[span.start : span.end] for span in row]
        return ("\n" if any("\n" in piece for piece in pieces) else " ").join(pieces)


def _rows(spans: Iterable[Span]) -> list[Row]:
    """Pieces that stand side by side, with the wrapped lines of each joined."""
    rows: list[Row] = []
    for span in spans:
        row = rows[-1] if rows else []
        if row and span.left > row[-1].right and span.top > min(row[0].bottom, row[-1].bottom):
            # Only now do the lines drawn before turn out to be one wrapped first cell.
            while len(row) == 1 and len(rows) > 1 and _wraps_into(rows[-2], row[0], span):
                row[0] = rows.pop(-2)[0].through(row[0])
            row.append(span)
        elif len(row) > 1 and span.left > row[-2].right and _is_next_line(row[-1], span):
            row[-1] = row[-1].through(span)
        else:
            rows.append([span])
    return rows


def _wraps_into(above: Row, cell: Span, neighbour: Span) -> bool:
    line = above[0]
    return len(above) == 1 and line.overlaps(cell) and line.right < neighbour.left and _level(line, neighbour)


def _level(line: Span, neighbour: Span) -> bool:
    return (line.top + line.bottom) / 2 < neighbour.top


def _is_next_line(cell: Span, span: Span) -> bool:
    return cell.overlaps(span) and abs(cell.bottom - span.top) < (span.top - span.bottom) / 2


def _cells(text: str, row: Row) -> list[str]:
    return [" ".join(text[span.start : span.end].split()) for span in row]


def _placed(cells: list[str], row: Row, header: Row) -> list[str] | None:
    """The cells by column, if most columns are filled and each cell stands under exactly one header."""
    if not len(header) / 2 < len(row) <= len(header):
        return None
    placed = [""] * len(header)
    for column, (cell, span) in enumerate(zip(cells, row, strict=True)):
        under = [index for index, label in enumerate(header) if label.overlaps(span)]
        if not under and len(row) == len(header):
            under = [column]  # a figure set flush right, under a label set flush left
        if len(under) != 1 or placed[under[0]]:
            return None
        placed[under[0]] = cell
    return placed


def _beside_gutter(rows: list[Row], start: int) -> Iterator[Row]:
    """The rows from `start` on that keep clear of the gap between its two pieces."""
    if len(rows[start]) != 2:
        return
    left, right = rows[start]
    gutter = max((left.right + right.left) / 2, right.left - _INDENT_POINTS)
    for index in range(start, len(rows)):
        if len(rows[index]) > 2 or any(
            span.left < gutter and span.right > right.left for span in rows[index]
        ):
            return
        yield rows[index]


def _is_prose(text: str, run: list[Row]) -> bool:
    """Unlike a table's cells, the lines of both columns are long and mostly begin in mid-sentence."""
    pairs = [_cells(text, row) for row in run if len(row) == 2]
    return len(pairs) >= _MIN_COLUMN_LINES and all(
        sum(map(_is_running_text, column)) * 2 > len(column) for column in zip(*pairs, strict=True)
    )


def _is_running_text(line: str) -> bool:
    is_words = line.count(" ") >= 3 or not line.isascii()
    return len(line) >= _MIN_PROSE_CHARACTERS and is_words and line[0].isalpha() and not line[0].isupper()
