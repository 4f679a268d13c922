"""Tables as lines that each make sense alone: `Part: XK-100 | Price: 12.50`."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

Row = Sequence[str]

_LOOKAHEAD = 20
_MAX_LABEL = 80
_LETTER = re.compile(r"[^\W\d_]")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}")


def table_lines(rows: Iterable[Row]) -> Iterator[str]:
    """A merged cell repeats its text in each place that it covers. A blank row may start another table."""
    labels: Row = ()
    previous: Row = ()
    last_data: Row = ()
    seeking_header = True
    for row, following in _with_following(rows):
        if not any(row):
            seeking_header = True
            continue
        if seeking_header and _is_title(row, following):
            yield _plain(row)
        elif seeking_header and _is_header(row, following, last_data if labels else None):
            labels, seeking_header = row, False
            yield _plain(row)
        elif previous is labels and _is_second_header(labels, row, following):
            labels = [
                " ".join(dict.fromkeys(pair)).strip() for pair in zip_longest(labels, row, fillvalue="")
            ]
            yield _plain(row)
        else:
            last_data, seeking_header = row, False
            yield labelled(labels, row) if labels and row != labels and not _is_merged(row) else _plain(row)
        previous = row


def labelled(labels: Row, row: Row) -> str:
    pairs = zip_longest(labels, row, fillvalue="")
    return " | ".join(
        f"{label[:_MAX_LABEL].rstrip(':')}: {cell}" if label else cell for label, cell in pairs if cell
    )


def could_be_header(row: Row) -> bool:
    """Headers are words, or a series of years or dates."""
    figures = [cell for cell in row if _is_number(cell)]
    return not figures or (len(figures) > 1 and all(_PERIOD.fullmatch(cell) for cell in figures))


def has_number(row: Row) -> bool:
    return any(_is_number(cell) for cell in row)


def _with_following(rows: Iterable[Row]) -> Iterator[tuple[Row, deque[Row]]]:
    tidy = ([" ".join(cell.split()) for cell in row] for row in rows)
    window: deque[Row] = deque(islice(tidy, _LOOKAHEAD))
    while window:
        window.extend(islice(tidy, 1))
        yield window.popleft(), window


def _is_title(row: Row, following: Iterable[Row]) -> bool:
    """One text, or a note such as `Exported by | Ann` above a wider table."""
    width, table_width = _filled(row), max(map(_filled, following), default=0)
    note = width == 2 < table_width and not any(row[2:]) and bool(row[0])
    return len(set(row) - {""}) == 1 or note or width * 2 < table_width


def _is_header(row: Row, following: Iterable[Row], last_data: Row | None) -> bool:
    body = [each for each in following if any(each)]
    if not body or not could_be_header(row):
        return False
    if last_data is not None:
        # After a blank row, only words amid figures stand out as the header of another table.
        return has_number(last_data) or has_number(body[0])
    # A short table of two columns is usually a form, `Name | Ann`, whose first row labels nothing.
    is_narrow = max(map(_filled, [row, *body])) <= 2
    return not is_narrow or len(body) == _LOOKAHEAD or all(map(has_number, body))


def _is_second_header(first: Row, row: Row, following: Sequence[Row]) -> bool:
    """The first names groups of columns, as merged cells or with gaps, and figures start only below `row`."""
    has_groups = len(set(first) - {""}) < _filled(row)
    return has_groups and could_be_header(row) and bool(following) and has_number(following[0])


def _is_merged(row: Row) -> bool:
    return len(set(row)) == 1 and not _is_number(row[0])


def _is_number(cell: str) -> bool:
    return not _LETTER.search(cell) and any(map(str.isdigit, cell))


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _plain(row: Row) -> str:
    cells = [cell for cell in row if cell]
    return cells[0] if _is_merged(cells) else " | ".join(cells)
