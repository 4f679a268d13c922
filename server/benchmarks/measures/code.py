"""What a call of code_interpreter adds to a turn, the second request to the model included."""

import time
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.bench import Bench, medians
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.script import CODE_OUTPUT, Question
from benchmarks.servers.locum import Locum

_TURNS_A_THREAD = 10


async def code_call(bench: Bench) -> AsyncIterator[Row]:
    threads = max(1, bench.sizes.samples // _TURNS_A_THREAD)
    async with bench.fresh(Locum) as locum:
        trials = {name: partial(_threads, locum, threads, name == "code") for name in ("code", "plain")}
        found = await bench.rounds(trials)
    first = medians(found, lambda each: median(turns[0] for turns in each))
    warm = medians(found, lambda each: median(seconds for turns in each for seconds in turns[1:]))
    yield Row("Added by a warm call of code, p50, ms", 1000 * (warm["code"] - warm["plain"]), ("<", 20))
    yield Row(
        "  by a thread's first, with pandas and matplotlib, s", first["code"] - first["plain"], ("<", 2)
    )


async def _threads(locum: Locum, count: int, with_code: bool) -> list[list[float]]:
    """The seconds that each turn of each new thread took."""
    threads = [await locum.new_thread() for _ in range(count)]
    return [[await _turn(locum, thread, with_code) for _ in range(_TURNS_A_THREAD)] for thread in threads]


async def _turn(locum: Locum, thread: str, with_code: bool) -> float:
    await locum.http.post(f"/threads/{thread}/messages", role="user", content=str(Question(tokens=1)))
    body = {"assistant_id": await locum.assistant(), "tools": [{"type": "code_interpreter"}] * with_code}
    began = time.perf_counter()
    events = [event async for event in locum.http.stream(f"/threads/{thread}/runs", **body)]
    seconds = time.perf_counter() - began
    logs = [
        output.get("logs")
        for event in events
        if (event["object"], event.get("status")) == ("thread.run.step", "completed")
        for call in event["step_details"].get("tool_calls", [])
        for output in call["code_interpreter"]["outputs"]
    ]
    if events[-1].get("status") != "completed" or logs != [CODE_OUTPUT] * with_code:
        raise BenchmarkError(f"The code printed {logs}, and the run ended with {events[-1]}")
    return seconds
