"""The assistant architecture: the model and the tools, in a loop."""

import asyncio

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from msgspec import convert, to_builtins
from msgspec.structs import replace

from locum.agents import calling, offering, rag, searching, transcript
from locum.agents.answering import answer
from locum.agents.coding import run_code
from locum.agents.context import RunContext
from locum.agents.offering import Offered
from locum.agents.rounds import Call, Kind, Round, State, rounds_of
from locum.domain.ids import new_id
from locum.domain.runs import Invocation
from locum.domain.trace import Entry

_CALLS_AT_ONCE = 16
# A round's calls are answered in this order. Those that the client approves go back to the server.
_NODES: dict[Kind, str] = {"search": "files", "code": "code", "server": "server"}


async def model(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context = runtime.context
    run, rounds = context.claim.run, rounds_of(state)
    session = await offering.code_session(context)
    tools = await offering.on_offer(context, rounds, session)
    brief = offering.brief_of(run, rounds, tools)
    # A model with no tool calling of its own seldom thinks to search. Unless it calls something, the
    # search is made for it; and with nothing else to call, it is not even asked.
    if brief.may_abstain and len(brief.functions) == 1 and not await _has_tool_calling(context):
        return Command(goto="rewrite")

    reply = await answer(context, brief, session.made if session else None)
    if not reply.calls:
        return Command(goto="rewrite" if reply.finish == "abstained" else END)
    by_name = {tool.function.name: tool for tool in tools}
    asked = reply.calls if run.parallel_tool_calls else reply.calls[:1]
    return _onward(Round(reply.text.strip(), [_call(call, by_name[call.name]) for call in asked]))


async def files(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context, earlier, round_ = runtime.context, rounds_of(state), _pending(state)
    queries = [(call, [call.argument("query")]) for call in round_.open_calls("search")]
    if not earlier and len(queries) == 1:
        # A model's wording can lose the very name or number that would find the passage.
        queries[0][1].append(await transcript.question(context))
    await searching.search(context, earlier, queries)
    return _onward(round_)


async def code(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context, round_ = runtime.context, _pending(state)
    session = await offering.code_session(context)
    assert session
    await run_code(context.output, session, round_.open_calls("code"))
    return _onward(round_)


async def server(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context, round_ = runtime.context, _pending(state)
    # With the calls' ids stored, whoever takes over after a crash finds them in the trace.
    await context.output.save(always=True)
    tools = {tool.function.name: tool for tool in await offering.server_tools(context)}
    places = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def make(call: Call) -> None:
        if call.name not in tools:
            call.output = "Error: the service no longer offers this tool."
            return
        async with places:
            entry = await calling.call_tool(
                context, tools[call.name], call.arguments, _entry(call), in_conversation=True
            )
        call.output = entry.result

    await calling.together(map(make, round_.open_calls("server")))
    return _onward(round_)


async def client(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    """Waits, holding nothing but its checkpoint, until the client has run its functions or given its word."""
    round_ = _pending(state)
    calls = {call.approval_id or call.id: call for call in round_.calls if call.output is None}
    asked = [replace(call.as_function(), id=call_id) for call_id, call in calls.items()]
    outputs: dict[str, str] = interrupt(to_builtins(asked))["outputs"]
    for call_id, call in calls.items():
        if not call.approval_id:
            call.output = outputs[call_id]
        elif outputs[call_id] != calling.APPROVE:
            entry = calling.denied(calling.with_input(_entry(call), call.arguments), outputs[call_id])
            call.output = (await runtime.context.trace.put(entry, is_remembered=True)).result
        call.approval_id = None
    return _onward(round_)


def _call(asked: Invocation, tool: Offered) -> Call:
    approval_id = calling.approval_id() if tool.needs_approval else None
    return Call(new_id("call_"), asked.name, asked.arguments, tool.kind, approval_id=approval_id)


def _entry(call: Call) -> Entry:
    return Entry(id=call.id, type="tool", name=call.name)


def _pending(state: State) -> Round:
    return convert(state["pending"], Round)


def _onward(round_: Round) -> Command[str]:
    if all(call.output is not None for call in round_.calls):
        return Command(goto="model", update={"rounds": [to_builtins(round_)], "pending": {}})
    node = next((node for kind, node in _NODES.items() if round_.open_calls(kind)), "client")
    return Command(goto=node, update={"pending": to_builtins(round_)})


async def _has_tool_calling(context: RunContext) -> bool:
    model = await context.facilities.models.resolve(context.claim.run.model, context.claim.project)
    return model.abilities.tools


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    answerers = {"files": files, "code": code, "server": server, "client": client}
    graph.add_node("model", model, destinations=(*answerers, "rewrite", END))
    for name, node in answerers.items():
        graph.add_node(name, node, destinations=(*answerers, "model"))
    graph.add_edge(START, "model")
    rag.add_nodes(graph)
    return graph
