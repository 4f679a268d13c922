"""A prompt node's call to the model."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locum.agents.consult import Brief, CapReached, consult, left_of, passage_tokens
from locum.agents.context import RunContext
from locum.agents.flows.citing import Citations, as_passage
from locum.agents.flows.excerpts import excerpt
from locum.agents.flows.steering import Steering
from locum.agents.flows.templates import expression, template
from locum.agents.flows.values import Names
from locum.domain.common import Usage
from locum.domain.errors import RunFailed
from locum.domain.flows import PromptNode, Source
from locum.domain.tools import JsonSchema, ResponseFormat, SchemaFormat
from locum.domain.trace import Entry
from locum.models.chat import Reply
from locum.models.tokens import BYTES_A_TOKEN
from locum.tools.citations import Citer
from locum.tools.file_search import Passage

Listener = Callable[[str], Awaitable[None]]

_SMALLEST_SHARE = 200


class _Asked(Struct, omit_defaults=True):
    prompt: str
    system: str | None = None
    sources: list[Source] | None = None


class Prompter:
    def __init__(self, context: RunContext, steering: Steering, citations: Citations) -> None:
        self._context = context
        self._steering = steering
        self._citations = citations

    async def ask(
        self, node: PromptNode, entry: Entry, names: Names, listener: Listener | None
    ) -> Entry | None:
        """Only the node that gives the answer has a `listener`. None if the budget cut its JSON short."""
        context = self._context
        asked = _Asked(template(node.prompt).text(names), node.system and template(node.system).text(names))
        model = await context.facilities.models.resolve(
            node.model or context.claim.run.model, context.claim.project
        )
        own = self._as_its_own_run(node, asked, model.window.size, is_answer=listener is not None)
        if node.sources:
            room = passage_tokens(own.claim, model.window.size) * BYTES_A_TOKEN
            asked.sources = await asyncio.to_thread(
                _fitted, _sources(node.sources, names), asked.prompt, room
            )
            self._citations.label(asked.sources)
        entry.input = msgspec.to_builtins(asked)
        await context.trace.put(entry, durable=False)

        reply, text = await _consult(own, asked, listener)
        entry = replace(entry, usage=reply.usage)
        await self._steering.record()
        if reply.finish == "content_filter":
            raise RunFailed("The model back end's content filter withheld the answer.", "invalid_prompt")
        if reply.finish == "length" and not self._accepts_cut(node, is_answer=listener is not None):
            return None
        return entry.ended("completed", output=text if node.schema is None else msgspec.json.decode(text))

    def _as_its_own_run(self, node: PromptNode, asked: _Asked, window: int, *, is_answer: bool) -> RunContext:
        """The run with the node's settings, and with what is left of its caps."""
        claim, budget = self._context.claim, max(self._steering.tokens_left, 1)
        run, spent = claim.run, claim.spent
        shape: ResponseFormat = run.response_format if is_answer else "auto"
        if node.schema is not None:
            shape = SchemaFormat(JsonSchema(node.id, schema=node.schema))
        left = left_of(run.max_completion_tokens, spent.completion_tokens, "max_completion_tokens")
        run = replace(
            run,
            model=node.model or run.model,
            instructions=run.instructions if asked.system is None else asked.system,
            temperature=run.temperature if node.temperature is None else node.temperature,
            response_format=shape,
            max_prompt_tokens=left_of(run.max_prompt_tokens, spent.prompt_tokens, "max_prompt_tokens"),
            max_completion_tokens=min(
                filter(None, (left, node.max_tokens, budget if budget < window else None)), default=None
            ),
        )
        return dataclasses.replace(self._context, claim=replace(claim, run=run, spent=Usage()))

    def _accepts_cut(self, node: PromptNode, *, is_answer: bool) -> bool:
        """For a reply that ran into a cap. Text is of use as far as it goes, and JSON is not."""
        claim = self._context.claim
        if (cap := claim.run.max_completion_tokens) and claim.spent.completion_tokens >= cap:
            if is_answer:
                self._context.output.end_message("max_tokens")
            raise CapReached("max_completion_tokens")
        if self._steering.tokens_left <= 0:
            self._steering.exhausted = "tokens"
        elif node.schema is not None:
            raise RunFailed(
                "The model's JSON was cut off. Raise the node's max_tokens, or shorten its prompt."
            )
        return node.schema is None


async def _consult(context: RunContext, asked: _Asked, listener: Listener | None) -> tuple[Reply, str]:
    """The reply, and its text with citations."""
    sources = asked.sources or []
    passages = [as_passage(source, 0, rank) for rank, source in enumerate(sources)]
    is_cited = passages and context.claim.run.answers_in_prose
    citer = Citer(passages, asked.prompt, after_hops=True) if is_cited else None
    written: list[str] = []

    def cited(passage: Passage) -> str:
        source = sources[passage.rank]
        needs_space = source.citation and not source.file_id and written and not written[-1][-1:].isspace()
        return (" " if needs_space else "") + (source.citation or "")

    async def write(items: list[Any]) -> None:
        for item in items:
            written.append(item if isinstance(item, str) else cited(item))
            if listener:
                await listener(written[-1])

    async def hear(pieces: list[str]) -> None:
        await write([item for piece in pieces for item in citer.feed(piece)] if citer else pieces)

    brief = Brief(prompt=asked.prompt, passages=None if asked.sources is None else passages)
    reply = await consult(context, brief, hear)
    await write(citer.finish() if citer else [])
    return reply, "".join(written)


def _sources(source: str, names: Names) -> list[Source]:
    try:
        listed = msgspec.convert(expression(source).value(names) or [], list[Source | str | None])
    except msgspec.ValidationError as error:
        raise RunFailed(
            f"Its sources are not a list of objects with text: {error}.", "invalid_prompt"
        ) from None
    return [Source(each) if isinstance(each, str) else each for each in listed if each]


def _fitted(sources: list[Source], about: str, room: int) -> list[Source]:
    """Each gets an equal share of `room` bytes, and what the short ones leave goes to the long ones."""
    sources = sources[: max(room // _SMALLEST_SHARE, 1)]
    for done, source in enumerate(sorted(sources, key=lambda source: len(source.text))):
        share, size = room // (len(sources) - done), len(source.text.encode())
        if size > share:
            source.text = excerpt(source.text, about, share * len(source.text) // size)
        room -= len(source.text.encode())
    return sources
