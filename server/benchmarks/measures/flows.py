"""What the flow engine adds for each node, and how its storage grows."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import pairwise

import asyncpg

from benchmarks.bench import Bench, medians
from benchmarks.client import Json
from benchmarks.measures.cost import under_load
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.script import MODEL, Question
from benchmarks.servers.locum import Locum

_FEW, _MANY = 50, 500
_STORED_EXECUTIONS = 3000
_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
# Tables grow by whole pages, which blurs the figure.
_FLAT = 1.1
_TEXTS = {
    "template": "{{ BEFORE[-4:] }} {{ iteration }} {{ input * 4 }}",
    "prompt": "{{ input }}{{ BEFORE[:0] }}",
}


async def flow_nodes(bench: Bench) -> AsyncIterator[Row]:
    """A run's whole time over its executions. A prompt's has the scripted model's answer in it."""
    async with bench.fresh(Locum) as locum:
        runs = {kind: await _runner(locum, kind, _MANY) for kind in _TEXTS}
        seconds = bench.sizes.seconds / 3
        costs = await bench.rounds(
            {kind: partial(under_load, locum, runs[kind], 1, seconds) for kind in runs}
        )
    time_ms = medians(costs, lambda cost: 1000 / cost.turns_a_second / _MANY)
    cpu_ms = medians(costs, lambda cost: cost.cpu_ms / _MANY)
    yield Row(f"Overhead a node in a flow of {_MANY} executions, ms", time_ms["template"], ("<", 3))
    yield Row("  CPU, server and database, ms", cpu_ms["template"], ("<", 3))
    yield Row("A prompt node with its model call, ms", time_ms["prompt"])
    yield Row("  CPU, server and database, ms", cpu_ms["prompt"])


async def flow_storage(bench: Bench) -> AsyncIterator[Row]:
    """How much all tables and indexes grow on disk. Dead rows count."""
    few, many = await _stored(bench, _FEW), await _stored(bench, _MANY)
    yield Row(f"Stored an execution in runs of {_FEW}, kB", few)
    yield Row(f"Stored an execution in runs of {_MANY}, kB", many)
    yield Row(f"  times that in runs of {_FEW}", many / few, ("<=", _FLAT))


async def _stored(bench: Bench, executions: int) -> float:
    async with bench.fresh(Locum) as locum, asyncpg.create_pool(locum.site.database_url, min_size=1) as db:
        run = await _runner(locum, "template", executions)
        await run()
        before = await db.fetchval(_SIZE)
        for _ in range(_STORED_EXECUTIONS // executions):
            await run()
        return float(await db.fetchval(_SIZE) - before) / _STORED_EXECUTIONS / 1000


async def _runner(locum: Locum, kind: str, executions: int) -> Callable[[], Awaitable[None]]:
    flow = await locum.http.post("/locum/flows", **_document(kind, executions))
    extension = {"architecture": "flow", "flow_id": flow["id"]}
    assistant = await locum.http.post("/assistants", model=MODEL, locum=extension)

    async def run() -> None:
        thread = {"messages": [{"role": "user", "content": str(Question(tokens=1))}]}
        *_, end = [
            e async for e in locum.http.stream("/threads/runs", assistant_id=assistant["id"], thread=thread)
        ]
        state = await locum.http.get(f"/locum/threads/{end['thread_id']}/runs/{end['id']}/flow")
        if (end["status"], state["spent"]["executions"]) != ("completed", executions):
            raise BenchmarkError(f"The flow spent {state['spent']}, and its run ended with {end}")

    return run


def _document(kind: str, executions: int) -> Json:
    """Ten nodes in a row make `_FEW` executions: the last five are in a loop, inside a loop of them all."""
    ids = [f"n{number}" for number in range(10)]
    nodes = [
        {"id": name, "type": kind, kind: _TEXTS[kind].replace("BEFORE", ids[at - 1])}
        for at, name in enumerate(ids)
    ]
    edges: list[Json] = [{"from": start, "to": end} for start, end in pairwise(ids)]
    for start, passes in ((ids[5], 9), (ids[0], executions // _FEW)):
        edges.append({"from": ids[-1], "to": start, "loop": {"max_iterations": passes}})
    return {"nodes": nodes, "edges": edges}
