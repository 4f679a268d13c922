"""Which tools the assistant architecture offers the model in a round."""

from collections.abc import Sequence

from msgspec import Struct

from locum.agents import repetition, searching
from locum.agents.consult import Brief
from locum.agents.context import RunContext
from locum.agents.rounds import Kind, Round
from locum.domain.runs import Run
from locum.domain.tools import (
    CodeInterpreterTool,
    FileSearchTool,
    Function,
    FunctionTool,
    NamedCodeInterpreter,
    NamedFileSearch,
    NamedFunction,
)
from locum.tools.code_interpreter import Session
from locum.tools.server_tool import ServerTool

_HAS_FILES = (
    "The user has uploaded files. Search them with {} before you answer a question that they may cover."
)
_ANSWER_NOW = "No more tools can be called. Answer the user now, from the results so far."


class Offered(Struct):
    function: Function
    kind: Kind
    note: str = ""
    needs_approval: bool = False


async def code_session(context: RunContext) -> Session | None:
    known, tools = context.known, context.claim.run.tools
    if not known.code_session and any(isinstance(tool, CodeInterpreterTool) for tool in tools):
        known.code_session = await context.facilities.interpreter.open(context.claim)
    return known.code_session


async def server_tools(context: RunContext) -> list[ServerTool]:
    configs = context.claim.run.server_tools
    return await context.facilities.toolbox.tools(context.claim, configs) if configs else []


async def on_offer(context: RunContext, rounds: Sequence[Round], session: Session | None) -> list[Offered]:
    run = context.claim.run
    if run.tool_choice == "none":
        return []
    tools = [Offered(tool.function, "function") for tool in run.tools if isinstance(tool, FunctionTool)]
    tools += [Offered(t.function, "server", "", t.needs_approval) for t in await server_tools(context)]
    if session:
        tools.append(Offered(session.function, "code", session.note))
    if any(isinstance(t, FileSearchTool) for t in run.tools) and not repetition.has_searched_enough(rounds):
        search = await searching.file_search_of(context)
        is_forced = run.tool_choice == NamedFileSearch() or (run.tool_choice == "required" and not tools)
        if search.has_files or is_forced:
            tools.append(Offered(search.function, "search", _HAS_FILES.format(search.function.name)))
    return tools


def brief_of(run: Run, rounds: Sequence[Round], tools: list[Offered]) -> Brief:
    if repetition.is_stuck(rounds):
        return Brief(rounds=rounds, note=_ANSWER_NOW)
    note = "\n\n".join(tool.note for tool in tools if tool.note)
    # A forced choice holds for the first call alone, or the run could never answer.
    is_forced = not rounds and run.tool_choice not in ("auto", "none")
    match run.tool_choice if is_forced else None:
        case NamedFunction(named):
            tools = [tool for tool in tools if tool.function.name == named.name]
        case NamedFileSearch():
            tools = [tool for tool in tools if tool.kind == "search"]
        case NamedCodeInterpreter():
            tools = [tool for tool in tools if tool.kind == "code"]
    return Brief(
        functions=[tool.function for tool in tools],
        rounds=rounds,
        note=note,
        must_call=is_forced,
        may_abstain=not rounds and any(tool.kind == "search" for tool in tools),
    )
