"""A thread's past as chat messages, in groups that are kept or dropped whole."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from msgspec import to_builtins

from locum.agents.context import RunContext
from locum.domain.runs import FunctionCall
from locum.domain.threads import FileCitation, Part, TextPart
from locum.models.chat import ChatMessage
from locum.models.images import MAX_IMAGES
from locum.store import history
from locum.store.database import patiently

Group = list[ChatMessage]

IMAGE_LEFT_OUT = "[An image that is no longer available]"
_FIRST_PAGE = 256
_LARGEST_PAGE = 2048
# One huge result of an earlier run must not push all that came before it out of the window.
_EARLIER_RESULT_BYTES = 8000
_QUESTION_MESSAGES = 3
_QUESTION_CHARACTERS = 2000


async def newest_first(context: RunContext) -> AsyncIterator[list[Group]]:
    """Yields page by page, so that a long thread is read only as far as it can be used."""
    answered_runs: set[str | None] = set()
    images = 0
    async for entries in _pages(context, None, with_calls=True):
        groups: list[Group] = []
        for entry in entries:
            if isinstance(entry, history.Said):
                answered_runs.add(entry.run_id)
                # Back ends take images from the user alone.
                parts = [p for p in entry.content if entry.role == "user" or isinstance(p, TextPart)]
                content = _content(parts, with_images=images < MAX_IMAGES)
                if not isinstance(content, str):
                    images += sum(not isinstance(part, TextPart) for part in entry.content)
                groups.append([{"role": entry.role, "content": content}])
            # Deleting an answer makes the model forget the calls behind it. Those of a run that broke off
            # stay, or running again would do again what they did.
            elif entry.run_id in answered_runs or not entry.run_completed:
                groups.append(calls_with_results(_briefly(entry.calls) if entry.is_ours else entry.calls))
        yield groups


async def _pages(
    context: RunContext, messages: int | None, *, with_calls: bool
) -> AsyncIterator[list[history.Said | history.Called]]:
    """Ends after so many `messages`, or as many as the run's truncation strategy allows."""
    strategy = context.claim.run.truncation_strategy
    allowed = strategy.last_messages if strategy.type == "last_messages" else None
    left = min(filter(None, (messages, allowed)), default=None)
    position: int | None = history.NEWEST
    limit = min(left or _FIRST_PAGE, _FIRST_PAGE)
    while position:
        read = partial(
            history.page, context.facilities.db, context.claim, position, limit, with_calls=with_calls
        )
        entries, position = await patiently(read)
        if left:
            said = [at for at, entry in enumerate(entries) if isinstance(entry, history.Said)]
            if len(said) >= left:
                entries, position = entries[: said[left - 1] + 1], None
            left -= len(said)
        yield entries
        limit = min(limit * 2, _LARGEST_PAGE)


def shortened(text: str, size: int) -> str:
    """At most about `size` bytes. The end stays, since errors and totals stand there."""
    encoded = text.encode()
    if len(encoded) <= size:
        return text
    head, tail = encoded[: size * 3 // 4], encoded[len(encoded) - size // 4 :]
    gap = f"\n[... {len(encoded) - size:,} bytes left out ...]\n"
    return head.decode(errors="ignore") + gap + tail.decode(errors="ignore")


def _briefly(calls: list[FunctionCall]) -> list[FunctionCall]:
    for call in calls:
        call.function.output = shortened(call.function.output or "", _EARLIER_RESULT_BYTES)
    return calls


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


async def latest(context: RunContext, count: int) -> Sequence[tuple[str, str]]:
    """The role and the text of the newest messages, oldest first."""
    said = [
        (entry.role, "\n\n".join(_text(part) for part in entry.content if isinstance(part, TextPart)))
        async for entries in _pages(context, count, with_calls=False)
        for entry in entries
        if isinstance(entry, history.Said)
    ]
    return said[::-1]


async def question(context: RunContext) -> str:
    """What the user has said since the last answer, or else last said."""
    if context.known.question is not None:
        return context.known.question
    asked: list[str] = []
    for role, text in reversed(await latest(context, _QUESTION_MESSAGES)):
        if role == "user":
            asked.append(text[:_QUESTION_CHARACTERS])
        elif asked:
            break
    context.known.question = "\n".join(asked)
    return context.known.question


def _text(part: TextPart) -> str:
    """Without its citations: a model would copy them, and they would name other passages now."""
    text = part.text.value
    for annotation in part.text.annotations:
        if isinstance(annotation, FileCitation):
            text = text.replace(annotation.text, "")
    return text


def _content(parts: list[Part], *, with_images: bool) -> str | list[dict[str, object]]:
    texts = []
    for part in parts:
        if isinstance(part, TextPart):
            texts.append(_text(part))
        elif with_images:
            return [_part(part) for part in parts]
        else:
            texts.append(IMAGE_LEFT_OUT)
    return "\n\n".join(texts)


def _part(part: Part) -> dict[str, object]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": _text(part)}
    image: dict[str, object] = to_builtins(part)
    return image
