"""A back end for matplotlib, so that `plt.show()` works without a screen."""

from importlib import import_module

from .display import show_figures

FigureCanvas = import_module("matplotlib.backends.backend_agg").FigureCanvasAgg


def show(*, block: bool | None = None) -> None:
    show_figures()
