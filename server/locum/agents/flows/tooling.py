"""A tool node: a call that the server makes, or one that waits for the client's output or approval."""

import dataclasses
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from yarl import URL

from locum.agents import calling, offering
from locum.agents.context import RunContext
from locum.agents.flows.templates import expression, filled
from locum.agents.flows.values import Names, is_too_deep, to_text
from locum.domain.errors import RunFailed
from locum.domain.flows import ToolNode
from locum.domain.ids import new_id
from locum.domain.runs import FunctionCall, Outcome
from locum.domain.server_tools import SearchConfig, ToolConfig, WebFetchConfig, WebSearchConfig
from locum.domain.tools import FunctionTool
from locum.domain.trace import Entry
from locum.outbound.rules import is_within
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

        tool = await _find(context, node, names)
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

    def withdraw(self, *, inside: str) -> None:
        """The client is not asked to act for a sub-flow that has failed."""
        self.requests = [each for each in self.requests if not each.entry.startswith(f"{inside}/")]

    def _answer(self, entry: Entry, call_id: str) -> str | None:
        """The client's answer to exactly this call. Without one, the client is asked."""
        asked = Outcome(entry.input["tool"], to_text(entry.input["arguments"]))
        given = self.answers.pop(entry.id, None)
        if given and (given.name, given.arguments) == (asked.name, asked.arguments):
            return given.output
        self.requests.append(Request(entry.id, FunctionCall(call_id, asked)))
        return None


async def _find(context: RunContext, node: ToolNode, names: Names) -> ServerTool | None:
    """None if there is no such tool here."""
    toolbox = context.facilities.toolbox
    config = _config_of(context, node.tool) if isinstance(node.tool, str) else node.tool
    if config is None:
        return next((t for t in await offering.server_tools(context) if t.function.name == node.tool), None)
    if not toolbox.is_available(config, context.claim.project):
        return None
    if node.domains and (domains := expression(node.domains).value(names)):
        config = _kept_to(config, domains)
    tools = await toolbox.tools(context.claim, [config])
    match [tool for tool in tools if node.name in (None, tool.function.name)]:
        case [tool]:
            return tool
    offered = ", ".join(tool.function.name for tool in tools)
    raise RunFailed(f"Its 'name' must be one of: {offered}.", "invalid_prompt")


def _config_of(context: RunContext, name: str) -> ToolConfig | None:
    """Of a built-in tool: the run's settings for it, or else the defaults."""
    try:
        default: ToolConfig = msgspec.convert({"type": name}, WebFetchConfig | SearchConfig)
    except msgspec.ValidationError:
        return None
    return next((own for own in context.claim.run.server_tools if type(own) is type(default)), default)


def _kept_to(config: ToolConfig, domains: object) -> ToolConfig:
    """A flow can narrow what the assistant allows, and never widen it."""
    if not isinstance(config, WebFetchConfig | WebSearchConfig):
        raise RunFailed("'domains' goes with web_search and web_fetch only.", "invalid_prompt")
    try:
        wanted = msgspec.convert({"allowed_domains": domains}, WebFetchConfig).allowed_domains
    except msgspec.ValidationError as error:
        raise RunFailed(f"Its 'domains' cannot be used: {error}.", "invalid_prompt") from None
    allowed = config.allowed_domains
    both = [
        name
        for name in dict.fromkeys([*wanted, *allowed])
        if all(is_within(URL.build(host=name), side) for side in (wanted, allowed))
    ]
    if not both:
        raise RunFailed("None of its 'domains' is among those that its tool allows.", "invalid_prompt")
    return msgspec.structs.replace(config, allowed_domains=both)


def _data(output: str) -> Any:
    """Later nodes can read the fields of a function's output."""
    with suppress(msgspec.DecodeError, RecursionError):
        if output.lstrip().startswith(("{", "[")) and not is_too_deep(data := msgspec.json.decode(output)):
            return data
    return output
