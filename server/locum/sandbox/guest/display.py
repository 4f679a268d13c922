"""Showing values and figures. The server collects the pictures from /mnt/figures after each cell."""

import io
import sys
import time
from pathlib import Path
from typing import Any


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
        elif hasattr(type(value), "_repr_png_") and (png := value._repr_png_()):
            _publish(png)
        else:
            print(repr(value))


def show_figures() -> None:
    """Shows and closes those that are open."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
        pyplot.close("all")
        display(*(figure for figure in figures if figure.axes or figure.images or figure.texts))


def _publish(png: bytes) -> None:
    Path(f"/mnt/figures/{time.monotonic_ns():020}.png").write_bytes(png)
