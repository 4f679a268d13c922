"""Where a piece of computing runs."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def compute(work: Callable[[], T], *, is_small: bool) -> asyncio.Future[T]:
    """Starts `work` in a thread, unless it is so small that the hand-over would take longer."""
    loop = asyncio.get_running_loop()
    if not is_small:
        return loop.run_in_executor(None, work)
    done = loop.create_future()
    done.set_result(work())
    return done
