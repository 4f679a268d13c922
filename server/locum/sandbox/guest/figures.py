"""Fits matplotlib to a notebook as it is imported, whichever back end the code then chooses."""

import logging
import sys
from functools import wraps
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from .display import display, drawn_figures, show_figures, shown_last


class PyplotFinder:
    """For `sys.meta_path`. Importing pyplot ahead would cost every kernel half a second."""

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> Any:
        if name != "matplotlib.pyplot":
            return None
        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_adapt(pyplot: ModuleType) -> None:
            execute(pyplot)
            _adapt_showing(pyplot)
            _add_fallback_fonts(sys.modules["matplotlib.font_manager"].fontManager)

        spec.loader.exec_module = execute_and_adapt
        return spec


def _adapt_showing(pyplot: Any) -> None:
    save, close = pyplot.savefig, pyplot.close

    @wraps(save)
    def savefig(*arguments: Any, **options: Any) -> None:
        """Showing closes a figure, so saving after that would give a blank page."""
        (shown_last[0].savefig if shown_last and not drawn_figures() else save)(*arguments, **options)

    @wraps(close)
    def close_and_forget(*arguments: Any, **options: Any) -> None:
        if drawn_figures():
            shown_last.clear()
        close(*arguments, **options)

    pyplot.savefig, pyplot.close = savefig, close_and_forget
    pyplot.show = lambda *_, **__: show_figures()
    pyplot.Figure.show = lambda figure, **_: display(figure)


def _add_fallback_fonts(manager: Any) -> None:
    """Not through `rcParams`, which styles reset, and in which models name fonts that are not here."""
    find, fallbacks = manager._find_fonts_by_props, [*map(str, Path("/opt/fonts").glob("*"))]
    manager._find_fonts_by_props = lambda *arguments, **options: [*find(*arguments, **options), *fallbacks]
    # It would report a missing font for each label.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
