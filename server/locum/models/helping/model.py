"""Asks a model, checks what comes back, and asks again in another way where that falls short."""

import logging

import msgspec
from msgspec.structs import replace

from locum.domain.common import Usage
from locum.domain.errors import RunFailed
from locum.domain.runs import Invocation
from locum.domain.tools import JsonFormat, SchemaFormat
from locum.models import turns
from locum.models.chat import ChatMessage, ChatModel, ChatRequest, Reply, TextSink, text_length
from locum.models.failures import SchemaRefused, ToolsRefused
from locum.models.helping import checks, emulation
from locum.models.helping.checks import Mistake
from locum.models.helping.sieve import Sieve, resembles_call
from locum.models.tokens import estimated_usage

log = logging.getLogger("locum")

_ATTEMPTS = 3
_MOST_CHARACTERS_A_TOKEN = 8
_SMALLEST_WINDOW = 2048


class HelpedModel:
    """A `ChatModel` whose replies meet the request. One that does so unaided is asked exactly once."""

    def __init__(self, model: ChatModel) -> None:
        self.name = model.name
        self.window = model.window
        self.unaided = model
        self.abilities = model.abilities
        # Text that has gone out cannot be mended, so JSON streams only from a model that has got it right
        # before and never wrong.
        self.keeps_formats: bool | None = None

    async def complete(self, request: ChatRequest, project: int, on_text: TextSink) -> Reply:
        reply = await _Exchange(self, request, project, on_text).run()
        read = reply.prompt_tokens or 0
        if read >= _SMALLEST_WINDOW // 2 and text_length(request.messages) > read * _MOST_CHARACTERS_A_TOKEN:
            log.warning(
                "The back end of %s read only %d tokens of a much longer prompt, so it seems to cut prompts. "
                "Set LOCUM_CONTEXT_WINDOW to the window that it really uses.",
                self.name,
                read,
            )
        return reply


class _Cut(Exception):
    """The reply ends early, as at a cap or a filter, so there is nothing to check."""

    def __init__(self, reply: Reply, held: list[str]) -> None:
        self.reply = reply
        self.held = held


class _Exchange:
    """The requests behind one reply."""

    def __init__(self, model: HelpedModel, request: ChatRequest, project: int, on_text: TextSink) -> None:
        self._model = model
        self._abilities = model.abilities
        self._request = request
        self._project = project
        self._on_text = on_text
        shape = request.response_format
        self._shape = shape if isinstance(shape, JsonFormat | SchemaFormat) else None
        self._may_send_schemas = True
        self._has_decided = False
        self._correction: str | None = None
        self._shown: list[str] = []
        self._spent: list[Usage] = []
        self._is_reported = False

    async def run(self) -> Reply:
        try:
            reply = await self._persist()
        except _Cut as cut:
            if not (self._shown or self._request.must_call or resembles_call("".join(cut.held))):
                await self._show(cut.held)
            reply = Reply("", [], cut.reply.finish, None)
        reply.text = "".join(self._shown)
        first, *others = self._spent
        # For a single request, the caller's estimate is better than ours.
        if self._is_reported or others:
            reply.usage = sum(others, first)
        if self._is_reported:
            reply.prompt_tokens = first.prompt_tokens
        return reply

    async def _persist(self) -> Reply:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return Reply("", await self._attempt(is_last=attempt == _ATTEMPTS), "stop", None)
            except Mistake as mistake:
                self._correction = str(mistake)
        raise RunFailed(
            f"The model {self._model.name} did not give a usable reply in {_ATTEMPTS} attempts. "
            f"{self._correction} Create the run again, simplify the schema, or try another model."
        )

    async def _attempt(self, *, is_last: bool) -> list[Invocation]:
        request = self._request
        if self._shown and request.functions:
            # The text that led up to a faulty call is out, so only the call is wanted now.
            request = replace(request, must_call=True)
        if self._abilities.tools and not (is_last and request.functions):
            try:
                return await self._natively(request)
            except ToolsRefused as refusal:
                log.warning("Emulating tools for %s. Its back end said: %s", self._model.name, refusal.said)
                self._abilities.tools = False
        if not request.functions or self._has_decided:
            return await self._answer(emulation.answer(request))
        if calls := await self._decide(request):
            return calls
        if request.may_abstain and not self._abilities.tools:
            raise _Cut(Reply("", [], "abstained", None), [])
        self._has_decided, self._correction = True, None
        return await self._answer(emulation.answer(request))

    async def _natively(self, request: ChatRequest) -> list[Invocation]:
        if (
            self._shape
            and request.functions
            and (request.must_call or not self._abilities.schemas_with_tools)
        ):
            reply, held = await self._ask(replace(request, response_format="auto"), may_show=False)
            if calls := await self._calls_in(request, reply, held):
                return calls
            request = replace(request, functions=[])
        return await self._answer(request)

    async def _decide(self, request: ChatRequest) -> list[Invocation]:
        functions = request.functions
        if len(functions) > 1 or not request.must_call:
            functions = emulation.chosen(request, await self._written(request, emulation.choice(request)))
        written = await self._written(request, emulation.calls(request, functions)) if functions else []
        calls = emulation.without_asides(request, await self._checked(request, written))
        return calls if request.must_call else emulation.without_repeats(request, calls)

    async def _written(self, request: ChatRequest, step: ChatRequest) -> list[Invocation]:
        reply, held = await self._ask(step, may_show=False)
        text = "".join(held)
        written = reply.calls or await checks.written_calls(text)
        if written is None and "{" in text and any(function.name in text for function in request.functions):
            raise Mistake("The calls must be complete and valid JSON.")
        return written or []

    async def _answer(self, request: ChatRequest) -> list[Invocation]:
        """Shows the reply's text, and returns its calls."""
        may_show = not (self._shown or request.must_call)
        if self._shape:
            may_show &= bool(request.is_watched and self._model.keeps_formats and not self._correction)
        reply, held = await self._ask(request, may_show=may_show)
        if not (reply.calls or reply.text.strip()) and (shorter := _newer_half(request.messages)):
            # LM Studio answers an overflow with nothing.
            reply, held = await self._ask(replace(request, messages=shorter), may_show=may_show)
        if calls := await self._calls_in(request, reply, held):
            return calls
        has_relapsed = (
            self._has_decided and not self._shape and bool(await checks.written_calls("".join(held)))
        )
        if has_relapsed:
            held = []
        if (reply.calls or has_relapsed) and not (self._shown or "".join(held).strip()):
            raise Mistake("No function may be called now. The answer must be text.")
        await self._show(await self._shaped(self._shape, held) if self._shape else held)
        return []

    async def _calls_in(self, request: ChatRequest, reply: Reply, held: list[str]) -> list[Invocation]:
        if not request.functions:
            return []
        calls, text = reply.calls, "".join(held)
        if text and not calls:
            _, tag, rest = text.partition("<tool_call>")
            calls = await checks.written_calls(rest if tag else text) or []
            offered = {function.name for function in request.functions}
            if not all(call.name in offered for call in calls) or (self._shape and "arguments" not in text):
                calls = []
        return await self._checked(request, calls)

    async def _checked(self, request: ChatRequest, calls: list[Invocation]) -> list[Invocation]:
        if request.must_call and not calls:
            names = " or ".join(function.name for function in request.functions)
            raise Mistake(f"A call to {names} is required.")
        wanted = calls if request.parallel_calls else calls[:1]
        return [await checks.checked_call(call, request.functions) for call in wanted]

    async def _shaped(self, shape: JsonFormat | SchemaFormat, held: list[str]) -> list[str]:
        """What remains to be shown of an answer that must be JSON."""
        text, problem = "".join(self._shown + held), "It is not exactly the JSON that was asked for."
        try:
            if (mended := await checks.checked_answer(text, shape)) == text:
                self._model.keeps_formats = self._model.keeps_formats is not False
                return held
            self._model.keeps_formats = False
            if not self._shown:
                return [mended]
        except Mistake as mistake:
            self._model.keeps_formats, problem = False, str(mistake)
            if not self._shown:
                raise
        raise RunFailed(
            f"The answer of {self._model.name} does not meet response_format. {problem} "
            "Create the run again: this model's answers are now checked before they are sent."
        )

    async def _ask(self, request: ChatRequest, *, may_show: bool) -> tuple[Reply, list[str]]:
        """One answered request, and the part of its text that has not been shown."""
        sent = self._as_sent(request)
        sieve = Sieve(
            self._on_text if may_show else None,
            expects_calls=bool(request.functions) or (self._has_decided and not self._shape),
            in_thought=self._abilities.starts_in_thought,
        )
        try:
            reply = await self._model.unaided.complete(sent, self._project, sieve.feed)
        except SchemaRefused as refusal:
            if sieve.shown or not isinstance(sent.response_format, JsonFormat | SchemaFormat):
                raise
            self._may_send_schemas = False
            self._abilities.schemas &= not refusal.is_lasting or bool(sent.functions)
            return await self._ask(request, may_show=may_show)
        sieve.close()
        self._shown += sieve.shown
        self._spent.append(reply.usage or _estimate(sent, reply))
        self._is_reported |= reply.usage is not None
        if _is_cut_off(sent, reply):
            reply.finish = "length"
        if reply.finish != "stop":
            raise _Cut(reply, sieve.held if request.response_format == self._request.response_format else [])
        return reply, sieve.held

    def _as_sent(self, request: ChatRequest) -> ChatRequest:
        shape = request.response_format
        if isinstance(shape, JsonFormat | SchemaFormat):
            sends_schema = self._abilities.schemas and self._may_send_schemas
            if shape is self._shape and (self._correction or not sends_schema):
                request = replace(request, messages=turns.instructed(request.messages, _in_words(shape)))
            if not sends_schema:
                request = replace(request, response_format="auto")
        if self._correction:
            note = f"Your last reply could not be used. {self._correction} Reply again."
            request = replace(request, messages=turns.followed_by(request.messages, note))
        if request.max_tokens and self._spent:
            left = request.max_tokens - sum(usage.completion_tokens for usage in self._spent)
            if left <= 0:
                raise _Cut(Reply("", [], "length", None), [])
            request = replace(request, max_tokens=left)
        return request

    async def _show(self, pieces: list[str]) -> None:
        if pieces:
            self._shown += pieces
            await self._on_text(pieces)


def _in_words(shape: JsonFormat | SchemaFormat) -> str:
    schema = shape.json_schema.schema if isinstance(shape, SchemaFormat) else None
    wish = "Answer with one JSON object and nothing else."
    return f"{wish} It must match this schema: {msgspec.json.encode(schema).decode()}" if schema else wish


def _is_cut_off(sent: ChatRequest, reply: Reply) -> bool:
    """vLLM reports a call that ran into the cap as finished."""
    if not (reply.calls and sent.max_tokens and reply.usage):
        return False
    return reply.usage.completion_tokens >= sent.max_tokens and not checks.is_json(reply.calls[-1].arguments)


def _newer_half(messages: list[ChatMessage]) -> list[ChatMessage] | None:
    questions = [at for at, message in enumerate(messages) if message["role"] == "user"]
    if len(questions) < 2 or text_length(messages) < _SMALLEST_WINDOW * 2:
        return None
    system = [message for message in messages[:1] if message["role"] == "system"]
    return system + messages[questions[len(questions) // 2] :]


def _estimate(sent: ChatRequest, reply: Reply) -> Usage:
    asked = text_length(sent.messages) + len(msgspec.json.encode(sent.functions))
    written = len(reply.text) + sum(len(call.name + call.arguments) for call in reply.calls)
    return estimated_usage(asked, written)
