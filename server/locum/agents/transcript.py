"""A thread's past as chat messages, in groups that are kept or dropped whole."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from msgspec import to_builtins

from locum.agents.context import RunContext
from locum.domain.runs import FunctionCall
from locum.domain.threads import Part, TextPart
from locum.models.chat import ChatMessage
from locum.store import history
from locum.store.database import patiently

Group = list[ChatMessage]

_FIRST_PAGE = 256
_LARGEST_PAGE = 2048
_QUESTION_MESSAGES = 3
_QUESTION_CHARACTERS = 2000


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
            elif entry.run_id in answered_runs and entry.details.functions:
                # Calls go with the answer that they led to: deleting it makes the model forget them.
                groups.append(calls_with_results(entry.details.functions))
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


async def latest(context: RunContext, count: int) -> list[tuple[str, str]]:
    """The role and the text of the newest messages, oldest first."""
    entries = await patiently(
        partial(history.before, context.facilities.db, context.claim, history.NEWEST, count)
    )
    return [
        (entry.role, "\n\n".join(_text(part) for part in entry.content if isinstance(part, TextPart)))
        for entry in reversed(entries)
        if isinstance(entry, history.Said)
    ]


async def question(context: RunContext) -> str:
    """What the user has said since the last answer, or else last said."""
    asked: list[str] = []
    for role, text in reversed(await latest(context, _QUESTION_MESSAGES)):
        if role == "user":
            asked.append(text[:_QUESTION_CHARACTERS])
        elif asked:
            break
    return "\n".join(asked)


def _text(part: TextPart) -> str:
    """Without its citations: a model would copy them, and they would name other passages now."""
    text = part.text.value
    for citation in part.text.annotations:
        text = text.replace(citation.text, "")
    return text


def _content(parts: list[Part]) -> str | list[dict[str, object]]:
    texts = []
    for part in parts:
        if not isinstance(part, TextPart):
            return [_part(part) for part in parts]
        texts.append(_text(part))
    return "\n\n".join(texts)


def _part(part: Part) -> dict[str, object]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": _text(part)}
    image: dict[str, object] = to_builtins(part)
    return image
