"""Fits a conversation into a number of tokens."""

from collections.abc import AsyncIterator, Sequence

import msgspec
from msgspec import Struct

from locum.agents.transcript import Group
from locum.domain.tools import Function
from locum.models.chat import ChatMessage
from locum.models.tokens import TokenCounter

# What a chat template adds around a message, and what an image typically takes.
_MESSAGE_TOKENS = 5
_IMAGE_TOKENS = 800


class Prompt(Struct):
    messages: list[ChatMessage]
    # An upper bound, unless `is_counted`. It exceeds the budget when the essentials alone do.
    size: int
    is_counted: bool


class Meter:
    """Sizes groups in bytes, which no count of tokens exceeds, until told that this is too coarse."""

    def __init__(self, tokens: TokenCounter, scale: float) -> None:
        self._tokens = tokens
        self._scale = scale
        self.is_counting = False

    async def sizes(self, groups: Sequence[Group]) -> list[int]:
        weighed = [_weigh(group) for group in groups]
        if not self.is_counting:
            return [fixed + (len(text) if text.isascii() else len(text.encode())) for text, fixed in weighed]
        counts = await self._tokens.count([text for text, _ in weighed])
        return [
            round((count + fixed) * self._scale) for count, (_, fixed) in zip(counts, weighed, strict=True)
        ]


async def fit(
    instructions: str,
    functions: Sequence[Function],
    past: AsyncIterator[list[Group]],
    rounds: Sequence[Group],
    *,
    preface: str,
    meter: Meter,
    budget: int,
    count_above: int,
) -> Prompt:
    """Always keeps the instructions, the newest message and the newest of this run's `rounds` of calls.

    Then adds whole groups, newest first, while they fit. `preface` goes before the newest message's text.
    """
    system: Group = [{"role": "system", "content": instructions}] if instructions else []
    tools: Group = [{"content": msgspec.json.encode(functions).decode()}] if functions else []
    unanswered, question, earlier = await _up_to_newest_message(past)
    older_rounds = [*reversed(rounds[:-1]), *unanswered]
    if preface:
        question = _prefaced(question, preface)
    essentials = [system + tools, question, *rounds[-1:]]
    groups = [*essentials, *older_rounds, *earlier]
    sizes = await meter.sizes(groups)
    while True:
        if not meter.is_counting and sum(sizes) > count_above:
            meter.is_counting = True
            sizes = await meter.sizes(groups)
        if sum(sizes) > budget or (more := await anext(past, None)) is None:
            break
        groups += more
        sizes += await meter.sizes(more)

    size = sum(sizes)
    is_cut = size > budget
    while size > budget and len(groups) > len(essentials):
        groups.pop()
        size -= sizes.pop()
    kept = groups[len(essentials) :]
    kept_rounds, kept_past = kept[: len(older_rounds)], kept[len(older_rounds) :]
    # A cut conversation starts with the user, as many chat templates insist.
    while is_cut and kept_past and kept_past[-1][0]["role"] != "user":
        kept_past.pop()
        size -= sizes.pop()
    ordered = [system, *reversed(kept_past), question, *reversed(kept_rounds), *rounds[-1:]]
    return Prompt([message for group in ordered for message in group], size, meter.is_counting)


async def _up_to_newest_message(past: AsyncIterator[list[Group]]) -> tuple[list[Group], Group, list[Group]]:
    """The calls of any run that broke off after it, the message itself, and the rest of its page."""
    calls: list[Group] = []
    async for page in past:
        for at, group in enumerate(page):
            if "tool_calls" not in group[0]:
                return calls, group, page[at + 1 :]
            calls.append(group)
    return [], [], []


def _prefaced(newest: Group, preface: str) -> Group:
    if not newest or newest[0]["role"] != "user":
        return [*newest, {"role": "user", "content": preface}]
    content = newest[0]["content"]
    if isinstance(content, str):
        return [{"role": "user", "content": f"{preface}\n\n{content}"}]
    return [{"role": "user", "content": [{"type": "text", "text": preface}, *content]}]


def _weigh(group: Group) -> tuple[str, int]:
    """A group's text, and the tokens that it takes besides."""
    texts, fixed = [], _MESSAGE_TOKENS * len(group)
    for message in group:
        content = message["content"]
        if isinstance(content, str):
            texts.append(content)
        else:
            texts += [part["text"] for part in content if "text" in part]
            fixed += _IMAGE_TOKENS * sum("text" not in part for part in content)
        for call in message.get("tool_calls", ()):
            texts += call["function"].values()
            fixed += _MESSAGE_TOKENS * 2
    return "\n".join(texts), fixed
