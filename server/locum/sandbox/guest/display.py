"""Showing values and figures. The server collects the pictures from /mnt/figures after each cell."""

import io
import sys
import time
from pathlib import Path
from typing import Any

shown_last: list[Any] = []


def display(*values: Any) -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    figures = sys.modules.get("matplotlib.figure")
    for value in values:
        if figures and isinstance(value, figures.Figure):
            if pyplot:
                pyplot.close(value)
            picture = io.BytesIO()
            value.savefig(picture, format="png", bbox_inches="tight")
            _publish(picture.getvalue())
            shown_last[:] = [value]
        elif hasattr(type(value), "_repr_png_") and (png := value._repr_png_()):
            _publish(png)
        else:
            print(repr(value))


def drawn_figures() -> list[Any]:
    """Those that are open and not empty."""
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.figs
    figures = [managers[number].canvas.figure for number in sorted(managers)]
    return [figure for figure in figures if figure.axes or figure.images or figure.texts]


def show_figures() -> None:
    """Shows and closes those that are open."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        figures = drawn_figures()
        pyplot.close("all")
        display(*figures)


def _publish(png: bytes) -> None:
    Path(f"/mnt/figures/{time.monotonic_ns():020}.png").write_bytes(png)
