"""The chatbot architecture: the instructions and the thread, and no tools."""

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from locum.agents.answering import answer
from locum.agents.consult import Brief
from locum.agents.context import RunContext
from locum.agents.rounds import State


async def respond(state: State, runtime: Runtime[RunContext]) -> None:
    await answer(runtime.context, Brief())


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    graph.add_node("respond", respond)
    graph.add_edge(START, "respond")
    return graph
