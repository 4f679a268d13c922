"""What turns that use a tool cost in CPU."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from benchmarks.bench import Bench, medians
from benchmarks.corpus import CHUNKING, Corpus
from benchmarks.measures.cost import under_load
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.script import Question
from benchmarks.servers.base import ToolServer, checked
from benchmarks.stores import Store

_CHUNKS = 1000

Asker = Callable[[str, str], AsyncIterator[str]]


async def function_call(bench: Bench) -> AsyncIterator[Row]:
    """The model calls a function, gets its result, and answers."""

    async def asker(server: ToolServer) -> Asker:
        return server.ask_with_function

    yield await _rates(bench, "Turns with a function call, per CPU second", asker)


async def file_search(bench: Bench) -> AsyncIterator[Row]:
    """The model searches a store, gets ten passages, and answers."""
    corpus = Corpus(bench.language, _CHUNKS, seed=1)

    async def asker(server: ToolServer) -> Asker:
        store = await Store.load(server, corpus.files(), chunking_strategy=CHUNKING)
        return partial(server.ask_with_search, store.id)

    yield await _rates(bench, "Turns with file_search, per CPU second", asker)


async def _rates(bench: Bench, label: str, asker: Callable[[ToolServer], Awaitable[Asker]]) -> Row:
    async def turn(server: ToolServer, ask: Asker) -> None:
        question = Question()
        answer = ask(await server.new_thread(), str(question))
        if (await checked(answer, bench.language.answer(question))).messages_read != 3:
            raise BenchmarkError(f"{server.name} did not send the question, the call and its result.")

    sizes = bench.sizes
    async with bench.side_by_side(ToolServer) as servers:
        turns = {each.name: (each, partial(turn, each, await asker(each))) for each in servers}
        costs = await bench.rounds(
            {name: partial(under_load, *turns[name], sizes.at_once, sizes.seconds / 2) for name in turns}
        )
    return Row(label, medians(costs, lambda cost: 1000 / cost.cpu_ms), (">=", 5), "highest")
