"""A tool node: a call that the server makes, or one that waits for the client's output or approval."""

import dataclasses
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from locum.agents import calling, offering
from locum.agents.context import RunContext
from locum.agents.flows.templates import filled
from locum.agents.flows.values import Names, to_text
from locum.domain.errors import RunFailed
from locum.domain.flows import ToolNode
from locum.domain.ids import new_id
from locum.domain.runs import FunctionCall, Outcome
from locum.domain.server_tools import SearchConfig, ToolConfig, WebFetchConfig
from locum.domain.tools import FunctionTool
from locum.domain.trace import Entry
from locum.tools.server_tool import ServerTool


class Request(Struct):
    """What an execution asks of the client. The call has its output once that is in."""

    entry: str
    call: FunctionCall


class Tools:
    def __init__(self, context: RunContext, answers: dict[str, Outcome]) -> None:
        """`answers` are by execution."""
        self.answers = answers
        self.requests: list[Request] = []
        self._context = context

    async def call(self, node: ToolNode, entry: Entry, names: Names) -> Entry | None:
        """Returns the entry, ended and stored; or None if it waits for the client."""
        context, arguments = self._context, filled(node.arguments, names)
        functions = [tool.function.name for tool in context.claim.run.tools if isinstance(tool, FunctionTool)]
        if isinstance(node.tool, str) and node.tool in functions:
            entry.input = {"tool": node.tool, "arguments": arguments}
            output = self._answer(entry, new_id("call_"))
            if output is not None:
                return await context.trace.put(entry.ended("completed", output=_data(output)))
            await context.trace.put(entry, durable=False)
            return None

        tool = await find_tool(context, node.tool, node.name)
        if tool is None:
            if node.optional:
                return await context.trace.put(entry.ended("skipped"), durable=False)
            raise RunFailed(
                "Its tool is not one of the run's functions or 'locum.tools', or is not set up here.",
                "invalid_prompt",
            )
        entry.input = {"tool": tool.function.name, "arguments": arguments}
        earlier = (await context.trace.entries()).get(entry.id)
        # A call that is found running was approved before the server stopped.
        if tool.needs_approval and not (earlier and earlier.status == "running"):
            word = self._answer(entry, calling.approval_id())
            if word is None:
                return None
            if word != calling.APPROVE:
                return await context.trace.put(calling.denied(entry, word))
        traced = dataclasses.replace(tool, call=lambda given: tool.call(given["arguments"]))
        return await calling.call_tool(context, traced, to_text(entry.input), entry)

    def _answer(self, entry: Entry, call_id: str) -> str | None:
        """The client's answer to exactly this call. Without one, the client is asked."""
        asked = Outcome(entry.input["tool"], to_text(entry.input["arguments"]))
        given = self.answers.pop(entry.id, None)
        if given and (given.name, given.arguments) == (asked.name, asked.arguments):
            return given.output
        self.requests.append(Request(entry.id, FunctionCall(call_id, asked)))
        return None


async def find_tool(context: RunContext, wanted: str | ToolConfig, name: str | None) -> ServerTool | None:
    """None if there is no such tool here."""
    toolbox = context.facilities.toolbox
    if isinstance(wanted, str):
        if listed := [tool for tool in await offering.server_tools(context) if tool.function.name == wanted]:
            return listed[0]
        try:
            wanted = msgspec.convert({"type": wanted}, WebFetchConfig | SearchConfig)
        except msgspec.ValidationError:
            return None
    assert not isinstance(wanted, str)
    if not toolbox.is_available(wanted):
        return None
    tools = await toolbox.tools(context.claim, [wanted])
    match [tool for tool in tools if name in (None, tool.function.name)]:
        case [tool]:
            return tool
    offered = ", ".join(tool.function.name for tool in tools)
    raise RunFailed(f"Its 'name' must be one of: {offered}.", "invalid_prompt")


def _data(output: str) -> Any:
    """Later nodes can read the fields of a function's output."""
    with suppress(msgspec.DecodeError, RecursionError):
        if output.lstrip().startswith(("{", "[")):
            return msgspec.json.decode(output)
    return output
