"""Progress of long jobs: a bar on a terminal, an occasional log line anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn

logger = logging.getLogger("locum")

LINE_SECONDS = 10
# Jobs that overlap share one display, or each would draw over the other.
_bars = Progress(
    SpinnerColumn(),
    *Progress.get_default_columns(),
    console=Console(stderr=True),
    transient=True,
    redirect_stdout=sys.stdout.isatty(),
)


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the fraction done."""
    logger.info("%s", title)
    if not _bars.console.is_interactive:
        yield _lines(title)
        return
    task = _bars.add_task(title)
    _bars.start()
    try:
        yield lambda fraction: _bars.update(task, completed=100 * fraction)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()


def _lines(title: str) -> Callable[[float], None]:
    last = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last >= LINE_SECONDS:
            last = time.monotonic()
            logger.info("%s: %d%%", title, 100 * fraction)

    return report
