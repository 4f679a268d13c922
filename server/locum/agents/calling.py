"""One call of a server tool: traced, limited, and never sent twice if it changes something."""

import asyncio
import logging
import traceback
from collections.abc import Coroutine, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from locum.agents.context import RunContext
from locum.agents.transcript import shortened
from locum.domain.ids import new_id
from locum.domain.runs import APPROVAL_PREFIX
from locum.domain.trace import OUTCOME_UNKNOWN, Entry
from locum.telemetry.watches import traced
from locum.tools.server_tool import MAY_HAVE_ACTED, ServerTool, ToolFailed

log = logging.getLogger("locum")

APPROVE = "approve"
MAX_TEXT_BYTES = 256 * 1024
MAX_DATA_BYTES = 2**20
_REASON_BYTES = 1000


def approval_id() -> str:
    return new_id(APPROVAL_PREFIX)


def denied(entry: Entry, answer: str) -> Entry:
    reason = f"The user did not approve this call, so it was not made. Their answer: {answer}"
    return entry.ended("denied", error=shortened(reason, _REASON_BYTES))


def with_input(entry: Entry, arguments: str) -> Entry:
    try:
        return replace(entry, input=msgspec.json.decode(arguments))
    except msgspec.DecodeError:
        return replace(entry, input=arguments)


async def call_tool(
    context: RunContext, tool: ServerTool, arguments: str, entry: Entry, *, in_conversation: bool = False
) -> Entry:
    """Returns the ended entry. A failure is in its `error`.

    The output is the tool's data, or its text where it has none. `in_conversation` it is always the text,
    and the thread's later runs remember it.
    """
    trace = context.trace
    earlier = (await trace.entries()).get(entry.id)
    # A cancelled call that had ended was undone by an edit to a flow. One that had not was cut off.
    if earlier and earlier.ended_at and earlier.status != "cancelled":
        return earlier
    if earlier and not earlier.ended_at and tool.has_side_effects:
        return await trace.put(earlier.ended("unknown", error=OUTCOME_UNKNOWN), is_remembered=in_conversation)

    entry = with_input(entry, arguments)
    await trace.put(entry, durable=tool.has_side_effects, is_remembered=in_conversation)
    seconds, warning = context.facilities.toolbox.seconds, MAY_HAVE_ACTED if tool.has_side_effects else ""
    try:
        async with asyncio.timeout(seconds):
            entry = entry.ended("completed", output=await _output(tool, entry.input, in_conversation))
    except ToolFailed as failure:
        entry = entry.ended("failed", error=shortened(str(failure), MAX_TEXT_BYTES))
    except TimeoutError:
        entry = entry.ended("failed", error=f"The call gave no answer within {seconds:g} seconds.{warning}")
    except Exception as fault:
        # Failing the run would cut off the calls beside it. The fault's own text may quote a credential.
        frames = "".join(traceback.format_tb(fault.__traceback__))
        log.error("Call %s failed with %s\n%s", entry.id, type(fault).__name__, frames)
        entry = entry.ended("failed", error=f"The call hit a fault of Locum's own, which is logged.{warning}")
    return await trace.put(entry, is_remembered=in_conversation)


async def together(calls: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first to raise stops the others."""
    try:
        async with asyncio.TaskGroup() as group:
            for call in calls:
                group.create_task(call)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _output(tool: ServerTool, arguments: Any, as_text: bool) -> Any:
    if not isinstance(arguments, dict):
        raise ToolFailed("The arguments must be a JSON object.")
    with traced(f"execute_tool {tool.function.name}", {"gen_ai.operation.name": "execute_tool"}):
        result = await tool.call(arguments)
    if as_text or result.data is None:
        return shortened(result.text, MAX_TEXT_BYTES)
    if len(msgspec.json.encode(result.data)) > MAX_DATA_BYTES:
        raise ToolFailed(f"The call was made, but its result is larger than {MAX_DATA_BYTES >> 20} MiB.")
    return result.data
