"""The table: each figure for each server, and whether Locum meets its target."""

import operator
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from benchmarks.servers.locum import Locum
from benchmarks.servers.relay import Relay

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}
_LABEL_WIDTH = 66

Target = tuple[Literal[">=", "<=", "<"], float]


@dataclass(frozen=True)
class Row:
    """A lone figure is Locum's. With `best`, the target is for Locum's figure over the best peer's."""

    label: str
    figures: dict[str, float] | float
    target: Target | None = None
    best: Literal["highest", "lowest"] | None = None

    def line(self, names: Sequence[str]) -> str:
        figures = self.figures if isinstance(self.figures, dict) else {Locum.name: self.figures}
        peers = [figure for name, figure in figures.items() if name not in (Locum.name, Relay.name)]
        judged: float | None = figures[Locum.name]
        ratio = goal = verdict = ""
        if self.best:
            rival = (max if self.best == "highest" else min)(peers, default=0)
            judged = figures[Locum.name] / rival if rival > 0 else None
            ratio = "" if judged is None else f"{number(judged)}x"
        if self.target and judged is not None:
            sign, bound = self.target
            goal = f"{sign} {bound:.3g}{'x' if self.best else ''}"
            verdict = "pass" if _COMPARISONS[sign](judged, bound) else "MISS"
        cells = [number(figures[name]) if name in figures else "" for name in names]
        return _line(self.label, [*cells, ratio, goal, verdict])


def heading(names: Sequence[str]) -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, load average {psutil.getloadavg()[0]:.1f}\n\n"
        + _line("", [*names, "ratio", "target"])
    )


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return named[1] if named else platform.machine()


def number(figure: float) -> str:
    return f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.3g}"


def _line(label: str, cells: Sequence[str]) -> str:
    return (label.ljust(_LABEL_WIDTH) + "".join(cell.rjust(10) for cell in cells)).rstrip()
