"""The graph that runs a flow or one of its loops: send out the members, gather them, and turn again or end.

An inner loop and a sub-flow are this graph again, run from a member.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypedDict

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, Send

from locum.agents.flows.layout import Region

_STEPS_A_PASS = 2


@dataclass(slots=True)
class _Passes:
    region: Region
    member: Callable[[str, int], Awaitable[bool]]
    again: Callable[[int], Awaitable[bool | None]]
    # Whether each member of the present pass got to its end.
    finished: dict[str, asyncio.Future[bool]] = field(default_factory=dict)
    is_whole: bool = False


class _State(TypedDict):
    number: int


class _Turn(_State):
    member: str


async def _turn(state: _State, runtime: Runtime[_Passes]) -> Command[str]:
    passes, number = runtime.context, state["number"]
    if number:
        has_passed = all(each.result() for each in passes.finished.values())
        again = await passes.again(number) if has_passed else None
        if not again:
            passes.is_whole = again is not None
            return Command(goto=END)
    passes.finished = {member: asyncio.Future() for member in passes.region.members}
    turns = [Send("member", _Turn(number=number + 1, member=member)) for member in passes.region.members]
    return Command(update={"number": number + 1}, goto=turns)


async def _member(state: _Turn, runtime: Runtime[_Passes]) -> None:
    """Members wait for each other here. As edges, they would wait for the slowest of every step as well."""
    passes, name = runtime.context, state["member"]
    is_ready = all([await passes.finished[other] for other in passes.region.waits_for[name]])
    passes.finished[name].set_result(is_ready and await passes.member(name, state["number"]))


def _build() -> StateGraph[_State, _Passes]:
    graph = StateGraph(_State, context_schema=_Passes)
    graph.add_node("turn", _turn, destinations=("member", END))
    graph.add_node("member", _member)
    graph.add_edge(START, "turn")
    graph.add_edge("member", "turn")
    return graph


# The trace is its memory: a checkpoint of every value at every step would grow with the square of the run.
_GRAPH = _build().compile()


async def run(
    region: Region,
    member: Callable[[str, int], Awaitable[bool]],
    again: Callable[[int], Awaitable[bool | None]],
) -> bool:
    """Whether it got to its end. Both functions are given the number of the pass, from 1.

    `again` gives None if it cannot tell yet.
    """
    passes = _Passes(region, member, again)
    steps = _STEPS_A_PASS * (region.max_iterations + 1)
    # Or it would inherit the run's checkpointing, and wait for checkpoints that it never writes.
    inherited = var_child_runnable_config.set(None)
    try:
        await _GRAPH.ainvoke({"number": 0}, {"recursion_limit": steps}, context=passes)
    finally:
        var_child_runnable_config.reset(inherited)
    return passes.is_whole
