"""HTML as lines of text. Word and PowerPoint files come this way too."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from locum.retrieval.extraction.tables import table_lines

_UNSEEN = {"script", "style", "template", "noscript", "iframe", "svg"}
_PARAGRAPHS = {
    "p",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "title",
    "blockquote",
    "ul",
    "ol",
    "dl",
    "table",
    "hr",
}
_LINES = {
    *("address", "article", "aside", "br", "button", "caption", "center", "dd", "details", "div", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "legend", "li", "main", "nav"),
    *("option", "section", "summary", "td", "th", "tr"),
}
_MAX_COLUMN_SPAN = 100
_NUMBER = re.compile(r"\s*([1-9][0-9]{0,5})")


class _Break(str):
    """Ends the current line. Its text starts the next one, as a list item's number does."""


_LINE, _PARAGRAPH = _Break(), _Break()


def html_lines(html: str) -> Iterator[str]:
    if root := LexborHTMLParser(html).root:
        yield from _lines(root)


def _lines(root: LexborNode) -> Iterator[str]:
    words: list[str] = []
    marker = ""
    after_blank = True
    for item in _walk(root):
        if isinstance(item, str) and not isinstance(item, _Break):
            words.append(item)
            continue
        if line := " ".join("".join(words).split()):
            yield marker + line
            marker, after_blank = "", False
        words.clear()
        if not isinstance(item, _Break):
            yield from item
            after_blank = False
        elif item:
            marker = item
        elif item is _PARAGRAPH and not after_blank:
            yield ""
            after_blank = True


def _walk(root: LexborNode) -> Iterator[str | Iterator[str]]:
    """Running text, breaks, and finished lines. It keeps its own stack, since pages nest without limit."""
    stack: list[LexborNode | _Break] = [_LINE, root]
    while stack:
        node = stack.pop()
        if isinstance(node, _Break):
            yield node
        elif node.is_text_node:
            yield node.text_content or ""
        elif node.tag == "pre":
            for line_break in node.css("br"):
                line_break.replace_with("\n")
            yield from (_PARAGRAPH, iter([node.text().strip("\n")]), _PARAGRAPH)
        elif node.tag == "table" and not _is_layout(node):
            yield from (_PARAGRAPH, table_lines(_grid(node)), _PARAGRAPH)
        elif node.tag not in _UNSEEN:
            edge = [_PARAGRAPH] if node.tag in _PARAGRAPHS else [_LINE] if node.tag in _LINES else []
            stack += [*edge, *reversed(list(_children(node))), *edge]


def _children(node: LexborNode) -> Iterator[LexborNode | _Break]:
    number = _number(node, "start") if node.tag == "ol" else None
    for child in node.iter(include_text=True):
        if child.tag == "li":
            yield _Break("- " if number is None else f"{number}. ")
            number = number and number + 1
        yield child


def _is_layout(table: LexborNode) -> bool:
    """A table that arranges a page, and holds no data of its own."""
    return any(part.css_first("table, h1, h2, pre") for part in table.iter())


def _rows(table: LexborNode) -> Iterator[LexborNode]:
    return (row for section in table.iter() for row in section.iter() if row.tag == "tr")


def _grid(table: LexborNode) -> Iterator[list[str]]:
    yield from ([" ".join(_lines(child))] for child in table.iter() if child.tag == "caption")
    from_above: dict[int, tuple[str, int]] = {}  # column: the text, and the last row that it covers
    for index, row in enumerate(_rows(table)):
        cells = {column: text for column, (text, last) in from_above.items() if last >= index}
        column = 0
        for cell in row.iter():
            if cell.tag not in ("td", "th"):
                continue
            text, last = " ".join(_lines(cell)), index + _number(cell, "rowspan") - 1
            for _ in range(min(_number(cell, "colspan"), _MAX_COLUMN_SPAN)):
                while column in cells:
                    column += 1
                cells[column] = text
                if last > index:
                    from_above[column] = text, last
        yield [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]


def _number(node: LexborNode, attribute: str) -> int:
    match = _NUMBER.match(node.attributes.get(attribute) or "")
    return int(match[1]) if match else 1
