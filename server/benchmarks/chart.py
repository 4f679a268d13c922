"""A bar chart of rows that compare servers, as SVG."""

from collections.abc import Sequence
from html import escape

from benchmarks.report import Row, number
from benchmarks.servers.locum import Locum
from benchmarks.servers.relay import Relay

_WIDTH, _BAR_START, _LONGEST_BAR, _LINE = 640, 70, 500, 20


def chart(rows: Sequence[Row]) -> str:
    shapes, y = [], 0
    for row in rows:
        if not (row.best and row.target and isinstance(row.figures, dict)) or row.label.startswith(" "):
            continue
        figures = {name: figure for name, figure in row.figures.items() if name != Relay.name}
        y += _LINE + 10
        better = "more" if row.best == "highest" else "less"
        shapes.append(
            f'<text x="12" y="{y}" font-weight="600">{escape(row.label)} ({better} is better)</text>'
        )
        for name, figure in figures.items():
            y += _LINE
            length = _LONGEST_BAR * max(figure, 0) / max(figures.values())
            colour = "#2f6f5e" if name == Locum.name else "#b8bec6"
            shapes += [
                f'<text x="12" y="{y}">{name}</text>',
                f'<rect x="{_BAR_START}" y="{y - 12}" width="{length:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{_BAR_START + length + 6:.0f}" y="{y}">{number(figure)}</text>',
            ]
    size = f'width="{_WIDTH}" height="{y + _LINE}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
