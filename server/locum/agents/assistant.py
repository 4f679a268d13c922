"""The assistant architecture: the model and the tools, in a loop."""

import msgspec
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from msgspec import convert, to_builtins

from locum.agents import rag, repetition, searching, transcript
from locum.agents.answering import answer
from locum.agents.consult import Brief
from locum.agents.context import RunContext
from locum.agents.rounds import Call, Round, State, rounds_of
from locum.domain.errors import RunFailed
from locum.domain.ids import new_id
from locum.domain.runs import Run
from locum.domain.tools import (
    FileSearchTool,
    Function,
    FunctionTool,
    NamedCodeInterpreter,
    NamedFileSearch,
    NamedFunction,
)

_HAS_FILES = (
    "The user has uploaded files. Search them with {} before you answer a question that they may cover."
)
_ANSWER_NOW = "No more tools can be called. Answer the user now, from the results so far."


async def model(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context = runtime.context
    run, rounds = context.claim.run, rounds_of(state)
    search = await _search_on_offer(context, rounds)
    brief = _brief(run, rounds, search)
    # A model with no tool calling of its own seldom thinks to search. Unless it calls something, the
    # search is made for it; and with nothing else to call, it is not even asked.
    brief.may_abstain = not rounds and search in brief.functions
    if brief.may_abstain and len(brief.functions) == 1 and not await _has_tool_calling(context):
        return Command(goto="rewrite")

    reply = await answer(context, brief)
    if not reply.calls:
        return Command(goto="rewrite" if reply.finish == "abstained" else END)
    calls = [
        Call(
            new_id("call_"),
            call.name,
            call.arguments,
            is_search=search is not None and call.name == search.name,
        )
        for call in (reply.calls if run.parallel_tool_calls else reply.calls[:1])
    ]
    pending = to_builtins(Round(reply.text.strip(), calls))
    return Command(
        goto="files" if any(call.is_search for call in calls) else "client", update={"pending": pending}
    )


async def files(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context, earlier, round_ = runtime.context, rounds_of(state), convert(state["pending"], Round)
    queries = [(call, [_query_of(call)]) for call in round_.calls if call.is_search]
    if not earlier and len(queries) == 1:
        # A model's wording can lose the very name or number that would find the passage.
        queries[0][1].append(await transcript.question(context))
    await searching.search(context, earlier, queries)
    if len(queries) < len(round_.calls):
        return Command(goto="client", update={"pending": to_builtins(round_)})
    return Command(goto="model", update={"rounds": [to_builtins(round_)], "pending": {}})


async def client(state: State) -> State:
    """Waits, holding nothing but its checkpoint, until the client has run its functions."""
    round_ = convert(state["pending"], Round)
    calls = [call for call in round_.calls if not call.is_search]
    outputs: dict[str, str] = interrupt(to_builtins([call.as_function() for call in calls]))["outputs"]
    for call in calls:
        call.output = outputs[call.id]
    return {"rounds": [to_builtins(round_)], "pending": {}}


async def _search_on_offer(context: RunContext, rounds: list[Round]) -> Function | None:
    run = context.claim.run
    if not any(isinstance(tool, FileSearchTool) for tool in run.tools) or repetition.has_searched_enough(
        rounds
    ):
        return None
    tool = await searching.file_search_of(context)
    is_alone = not any(isinstance(other, FunctionTool) for other in run.tools)
    is_forced = isinstance(run.tool_choice, NamedFileSearch) or (run.tool_choice == "required" and is_alone)
    return tool.function if tool.has_files or is_forced else None


async def _has_tool_calling(context: RunContext) -> bool:
    return (await context.facilities.models.resolve(context.claim.run.model)).abilities.tools


def _brief(run: Run, rounds: list[Round], search: Function | None) -> Brief:
    if run.tool_choice == "none":
        return Brief()
    if repetition.is_stuck(rounds):
        return Brief(rounds=rounds, note=_ANSWER_NOW)
    functions = [tool.function for tool in run.tools if isinstance(tool, FunctionTool)]
    searches = [search] if search else []
    brief = Brief(
        functions=functions + searches, rounds=rounds, note=_HAS_FILES.format(search.name) if search else ""
    )
    # A forced choice holds for the first call alone, or the run could never answer.
    if rounds or run.tool_choice == "auto":
        return brief
    match run.tool_choice:
        case NamedFunction(named):
            brief.functions = [function for function in functions if function.name == named.name]
        case NamedFileSearch():
            brief.functions = searches
        case NamedCodeInterpreter():
            brief.functions = []
    if not brief.functions:
        raise RunFailed(
            "tool_choice cannot be met: this server does not run code_interpreter.", "invalid_prompt"
        )
    brief.must_call = True
    return brief


def _query_of(call: Call) -> str:
    try:
        return str(msgspec.json.decode(call.arguments, type=dict[str, object]).get("query", ""))
    except msgspec.DecodeError:
        return call.arguments


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    graph.add_node("model", model, destinations=("files", "client", "rewrite", END))
    graph.add_node("files", files, destinations=("model", "client"))
    graph.add_node("client", client)
    graph.add_edge(START, "model")
    graph.add_edge("client", "model")
    rag.add_nodes(graph)
    return graph
