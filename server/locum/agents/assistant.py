"""The assistant architecture: the model and the tools, in a loop."""

import operator
from typing import Annotated, Any, TypedDict

import msgspec
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from locum.agents.consult import CapReached, consult
from locum.agents.context import RunContext
from locum.agents.transcript import Group, calls_with_results
from locum.domain.errors import RunFailed
from locum.domain.ids import new_id
from locum.domain.runs import FunctionCall, Outcome, Run
from locum.domain.tools import Function, FunctionTool, NamedFunction


class State(TypedDict, total=False):
    """Only what this run has added, as plain data. The thread's past stays in its tables."""

    rounds: Annotated[list[Group], operator.add]
    said: str
    calls: list[dict[str, Any]]


async def model(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context = runtime.context
    run, rounds = context.claim.run, state.get("rounds", [])
    functions, must_call = _on_offer(run, is_first=not rounds)
    reply = await consult(context, rounds, functions, must_call=must_call)

    if reply.finish == "length":
        context.output.end_message("max_tokens")
        raise CapReached("max_completion_tokens")
    if not reply.calls and not reply.text.strip():
        raise RunFailed("The model gave an empty answer. Create the run again, or try another model.")
    context.output.end_message("content_filter" if reply.finish == "content_filter" else None)
    if not reply.calls:
        return Command(goto=END)
    calls = [
        FunctionCall(new_id("call_"), Outcome(call.name, call.arguments))
        for call in (reply.calls if run.parallel_tool_calls else reply.calls[:1])
    ]
    return Command(goto="client", update={"said": reply.text.strip(), "calls": msgspec.to_builtins(calls)})


async def client(state: State) -> State:
    """Waits, holding nothing but its checkpoint, until the client has run its functions."""
    outputs: dict[str, str] = interrupt(state["calls"])["outputs"]
    calls = msgspec.convert(state["calls"], list[FunctionCall])
    for call in calls:
        call.function.output = outputs[call.id]
    return {"rounds": [calls_with_results(calls, state["said"])], "calls": []}


def _on_offer(run: Run, *, is_first: bool) -> tuple[list[Function], bool]:
    """The functions that the model sees, and whether it must call one. A forced choice holds for
    the first call alone, or the run could never answer."""
    functions = [tool.function for tool in run.tools if isinstance(tool, FunctionTool)]
    choice = run.tool_choice
    if choice == "none":
        return [], False
    if is_first and isinstance(choice, NamedFunction):
        return [function for function in functions if function.name == choice.function.name], True
    return functions, is_first and choice == "required"


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    graph.add_node("model", model, destinations=("client", END))
    graph.add_node("client", client)
    graph.add_edge(START, "model")
    graph.add_edge("client", "model")
    return graph
