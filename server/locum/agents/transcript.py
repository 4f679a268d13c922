"""A thread's past as chat messages, in groups that are kept or dropped whole."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from locum.agents.context import RunContext
from locum.domain.runs import FunctionCall
from locum.domain.threads import ImageUrlPart, Part, TextPart
from locum.models.chat import ChatMessage
from locum.store import history
from locum.store.database import patiently

Group = list[ChatMessage]

_FIRST_PAGE = 256
_LARGEST_PAGE = 2048


async def newest_first(context: RunContext) -> AsyncIterator[list[Group]]:
    """Yields page by page, so that a long thread is read only as far as it can be used."""
    run = context.claim.run
    strategy = run.truncation_strategy
    messages_left = strategy.last_messages if strategy.type == "last_messages" else None
    answered_runs: set[str | None] = set()
    position, limit = history.NEWEST, min(messages_left or _FIRST_PAGE, _FIRST_PAGE)
    while True:
        entries = await patiently(
            partial(history.before, context.facilities.db, context.claim, position, limit)
        )
        groups: list[Group] = []
        for entry in entries:
            if isinstance(entry, history.Said):
                answered_runs.add(entry.run_id)
                groups.append([{"role": entry.role, "content": _content(entry.content)}])
                if messages_left is not None and (messages_left := messages_left - 1) == 0:
                    yield groups
                    return
            elif entry.run_id in answered_runs:
                # Calls go with the answer that they led to: deleting it makes the model forget them.
                groups.append(calls_with_results(entry.details.tool_calls))
        yield groups
        if len(entries) < limit:
            return
        position, limit = entries[-1].seq, min(limit * 2, _LARGEST_PAGE)


def calls_with_results(calls: Sequence[FunctionCall], said: str = "") -> Group:
    asked = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.function.name, "arguments": call.function.arguments},
        }
        for call in calls
    ]
    return [
        {"role": "assistant", "content": said, "tool_calls": asked},
        *({"role": "tool", "tool_call_id": call.id, "content": call.function.output or ""} for call in calls),
    ]


def _content(parts: list[Part]) -> str | list[dict[str, object]]:
    texts = [part.text.value for part in parts if isinstance(part, TextPart)]
    if len(texts) == len(parts):
        return "\n\n".join(texts)
    return [_part(part) for part in parts]


def _part(part: Part) -> dict[str, object]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text.value}
    if isinstance(part, ImageUrlPart):
        return {
            "type": "image_url",
            "image_url": {"url": part.image_url.url, "detail": part.image_url.detail},
        }
    return {"type": "image_file", "image_file": {"file_id": part.image_file.file_id}}
