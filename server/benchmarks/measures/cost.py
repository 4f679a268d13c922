"""What turns cost in CPU, with several clients at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.bench import Bench, in_lanes, medians
from benchmarks.report import Row
from benchmarks.script import TOKENS, Question
from benchmarks.servers.base import Server
from benchmarks.servers.locum import Locum

_LONG_ANSWER = 1000
_PAUSE_MS = 20
# A server may go on writing after its last answer.
_SETTLING_SECONDS = 0.25


@dataclass(frozen=True)
class Cost:
    turns_a_second: float
    server_ms: float
    database_ms: float

    @property
    def cpu_ms(self) -> float:
        return self.server_ms + self.database_ms


async def turns(bench: Bench) -> AsyncIterator[Row]:
    """A turn makes a thread, adds a message and streams an answer."""
    async with bench.side_by_side(Server) as servers:
        costs = await bench.rounds({each.name: partial(_fresh_turns, bench, each) for each in servers})
    rate = medians(costs, lambda cost: 1000 / cost.cpu_ms)
    yield Row(f"Turns per CPU second, {bench.sizes.at_once} at once", rate, (">=", 10), "highest")
    yield Row("  server CPU a turn, ms", medians(costs, lambda cost: cost.server_ms), best="lowest")
    yield Row("  database CPU a turn, ms", medians(costs, lambda cost: cost.database_ms), best="lowest")
    yield Row("Turns a second", medians(costs, lambda cost: cost.turns_a_second), best="highest")


async def tokens(bench: Bench) -> AsyncIterator[Row]:
    """What a long answer costs beyond an answer of one token."""

    async def further(server: Server, count: int, pause_ms: int) -> float:
        short = await _fresh_turns(bench, server, 1, share=0.25)
        long = await _fresh_turns(bench, server, count, pause_ms, share=0.25)
        return 1000 * (long.cpu_ms - short.cpu_ms) / (count - 1)

    paces = (("sent at once", _LONG_ANSWER, 0, 1 / 10), (f"{_PAUSE_MS} ms apart", TOKENS, _PAUSE_MS, 1 / 3))
    async with bench.side_by_side(Server) as servers:
        for pace, count, pause_ms, bound in paces:
            costs = await bench.rounds(
                {each.name: partial(further, each, count, pause_ms) for each in servers}
            )
            yield Row(
                f"CPU for each further token, {pace}, µs", medians(costs, float), ("<=", bound), "lowest"
            )


async def long_thread(bench: Bench) -> AsyncIterator[Row]:
    """A thread far longer than the model's window, against one that just fills it."""

    async def one_by_one(thread: str) -> Cost:
        return await under_load(locum, lambda: locum.turn(Question(), thread), 1, bench.sizes.seconds / 3)

    history = bench.language.history(bench.sizes.long_thread)
    async with bench.fresh(Locum) as locum:
        long = await locum.new_thread(history)
        fitting = (await locum.turn(Question(), long)).messages_read
        full = await locum.new_thread(history[-fitting:])
        costs = await bench.rounds({thread: partial(one_by_one, thread) for thread in (long, full)})
    long_ms, full_ms = (median(cost.cpu_ms for cost in costs[thread]) for thread in (long, full))
    yield Row(f"CPU a turn on a thread of {len(history):,} messages, ms", long_ms)
    yield Row(f"  times that on the {fitting:,} that fill the window", long_ms / full_ms, ("<=", 2))


async def _fresh_turns(
    bench: Bench, server: Server, count: int = TOKENS, pause_ms: int = 0, *, share: float = 1
) -> Cost:
    at_once, seconds = bench.sizes.at_once, bench.sizes.seconds * share
    return await under_load(server, lambda: server.turn(Question(count, pause_ms)), at_once, seconds)


async def under_load(
    server: Server, turn: Callable[[], Awaitable[object]], at_once: int, seconds: float
) -> Cost:
    async def lane() -> int:
        done = 0
        while not done or time.perf_counter() - began < seconds:
            await turn()
            done += 1
        return done

    trees = (server.process, server.database)
    before = [tree.cpu_seconds() for tree in trees]
    began = time.perf_counter()
    done = sum(await in_lanes(at_once, lane))
    elapsed = time.perf_counter() - began
    await asyncio.sleep(_SETTLING_SECONDS)
    used = [1000 * (tree.cpu_seconds() - start) / done for tree, start in zip(trees, before, strict=True)]
    return Cost(done / elapsed, *used)
