"""One model call on behalf of a run: within the model's window and the run's token caps."""

from asyncio import CancelledError
from collections.abc import AsyncIterator, Sequence

from cachetools import LRUCache
from msgspec import Struct, structs

from locum.agents import transcript
from locum.agents.context import RunContext
from locum.agents.images import has_older_images, with_images
from locum.agents.prompt import Meter, Prompt, fit
from locum.agents.rounds import Round
from locum.domain.common import Usage
from locum.domain.errors import LocumError, RunFailed
from locum.domain.runs import Claim, RunCut
from locum.domain.tools import Function
from locum.models.chat import ChatModel, ChatRequest, PromptTooLong, Reply, TextSink
from locum.models.tokens import estimated_usage
from locum.telemetry.watches import CallWatch
from locum.tools.file_search import MAX_TOKENS, Manner, Passage, for_the_model

_ANSWER_TOKENS = 4096
_SHRINK = 0.6
_SMALL_WINDOW = 8192
_NOTHING = Usage()

# The back end's count over ours. It depends on the language, so it is kept by thread.
_scales: LRUCache[tuple[int, str, str], float] = LRUCache(10_000)


class CapReached(LocumError):
    """Ends a run as `incomplete`."""

    def __init__(self, cap: RunCut) -> None:
        super().__init__(cap)
        self.cap = cap


class Brief(Struct, kw_only=True):
    """What a model call adds to the run's instructions and the thread."""

    note: str = ""
    functions: list[Function] = []
    must_call: bool = False
    may_abstain: bool = False
    rounds: Sequence[Round] = ()
    # Shown with the newest message, for a model that did not ask for them.
    passages: Sequence[Passage] | None = None
    # Stands in for the thread. JSON in reply to it is held back until it has been checked.
    prompt: str | None = None


def is_small(model: ChatModel) -> bool:
    """Back ends do not tell a model's size, but the small ones have neither tools nor a large window."""
    return not model.abilities.tools and model.window.size <= _SMALL_WINDOW


def passage_tokens(claim: Claim, window: int) -> int:
    """The room for one round of searches. The rest is for the conversation and the answer."""
    cap = claim.run.max_prompt_tokens
    return min(MAX_TOKENS, window // 4, max(cap - claim.spent.prompt_tokens, 0) // 2 if cap else window)


async def consult(context: RunContext, brief: Brief, on_text: TextSink) -> Reply:
    """Charges the run for the call."""
    run = context.claim.run
    model = await context.facilities.models.resolve(run.model, context.claim.project)
    template = ChatRequest(
        messages=[],
        functions=brief.functions,
        must_call=brief.must_call,
        may_abstain=brief.may_abstain,
        parallel_calls=run.parallel_tool_calls,
        response_format=run.response_format,
        temperature=_temperature(run.temperature, model, brief),
        top_p=run.top_p,
        reasoning_effort=run.reasoning_effort,
        is_watched=context.output.is_watched and brief.prompt is None,
    )
    # So that a run that fails is listed under its model, too.
    context.claim.spent_on.setdefault(model.name, _NOTHING)
    with CallWatch(model):
        async with context.facilities.prompt_slots(model.name).take(context.claim.project):
            return await _Call(context, model, brief).make(template, on_text)


def _temperature(asked: float, model: ChatModel, brief: Brief) -> float:
    """At the API's default, a small model strays from the passages and results that it has been given."""
    return 0 if asked == 1 and is_small(model) and (brief.passages or brief.rounds) else asked


async def aside(context: RunContext, prompt: str, max_tokens: int) -> str:
    """A short question to the model that the client does not see. The run is charged for it.

    Returns nothing where the run's caps or the model's window have no room to spare.
    """

    async def unheard(pieces: list[str]) -> None:
        pass

    claim = context.claim
    caps = (claim.run.max_prompt_tokens, len(prompt)), (claim.run.max_completion_tokens, 2 * max_tokens)
    if any(cap and cap < needed for cap, needed in caps):
        return ""
    model = await context.facilities.models.resolve(claim.run.model, claim.project)
    request = ChatRequest(
        messages=[{"role": "user", "content": prompt}], temperature=0, max_tokens=max_tokens, is_watched=False
    )
    try:
        with CallWatch(model):
            reply = await model.complete(request, claim.project, unheard)
            usage = reply.usage or estimated_usage(len(prompt.encode()), len(reply.text.encode()))
            context.output.charge(model.name, usage)
    except PromptTooLong:
        return ""
    return reply.text


class _Call:
    def __init__(self, context: RunContext, model: ChatModel, brief: Brief) -> None:
        claim = context.claim
        self._context = context
        self._model = model
        self._brief = brief
        self._scale_key = claim.project, claim.run.thread_id, model.name
        self._scale = _scales.get(self._scale_key, 1.0)
        self._meter = Meter(context.facilities.tokens, self._scale)
        self._window = model.window.size
        self._prompt_cap = left_of(
            claim.run.max_prompt_tokens, claim.spent.prompt_tokens, "max_prompt_tokens"
        )
        self._answer_cap = left_of(
            claim.run.max_completion_tokens, claim.spent.completion_tokens, "max_completion_tokens"
        )

    async def make(self, template: ChatRequest, on_text: TextSink) -> Reply:
        context, older_images = self._context, True
        prompt = await self._fit()
        while True:
            messages = await with_images(context, prompt.messages, older=older_images)
            request = structs.replace(template, messages=messages, max_tokens=self._max_tokens(prompt))
            try:
                reply = await self._model.complete(request, context.claim.project, on_text)
            except PromptTooLong as refusal:
                prompt = await self._shorten(prompt, request, refusal)
            except CancelledError:
                self._charge_unfinished(prompt)
                raise
            except RunFailed:
                self._charge_unfinished(prompt)
                # Back ends refuse an image in many words, and an old one must not spoil every later run.
                if not older_images or context.output.is_speaking or not has_older_images(prompt.messages):
                    raise
                older_images = False
            else:
                self._charge(prompt, reply)
                return reply

    async def _fit(self) -> Prompt:
        window, cap = self._window, self._answer_cap
        room = window - (min(cap, window // 2) if cap else min(_ANSWER_TOKENS, window // 4))
        budget = min(room, self._prompt_cap or room)
        claim, brief = self._context.claim, self._brief
        tokens = passage_tokens(claim, window)
        manner: Manner = (
            "bare" if is_small(self._model) else "cited" if claim.run.answers_in_prose else "uncited"
        )
        prompt = await fit(
            "\n\n".join(filter(None, (claim.run.instructions, brief.note))),
            brief.functions,
            transcript.newest_first(self._context) if brief.prompt is None else _alone(brief.prompt),
            [round_.as_messages(tokens, manner) for round_ in brief.rounds],
            preface="" if brief.passages is None else for_the_model(brief.passages, tokens, manner),
            meter=self._meter,
            budget=budget,
            count_above=min(budget, window - (cap or 0)),
        )
        if self._prompt_cap and prompt.size > self._prompt_cap:
            raise CapReached("max_prompt_tokens")
        if not self._model.window.is_enforced and prompt.size > window - window // 16:
            raise self._too_long(f"They take about {prompt.size} tokens of {window}.")
        return prompt

    def _max_tokens(self, prompt: Prompt) -> int | None:
        if self._answer_cap is None and self._model.window.is_enforced:
            return None
        room = max(self._window - prompt.size, self._window // 16)
        return min(self._answer_cap or room, room)

    async def _shorten(self, refused: Prompt, sent: ChatRequest, refusal: PromptTooLong) -> Prompt:
        """A prompt, or a cap on the answer, that asks for less than the one that was refused."""
        self._meter.is_counting = True
        if refusal.window and refusal.window < self._window:
            self._window = self._model.window.size = refusal.window
        prompt = await self._fit()
        while prompt.messages == refused.messages and self._max_tokens(prompt) == sent.max_tokens:
            if self._window < prompt.size * _SHRINK or self._window < 2:
                raise self._too_long(f"The back end said: {refusal}")
            self._window = int(min(self._window, prompt.size + (sent.max_tokens or 0)) * _SHRINK)
            prompt = await self._fit()
        return prompt

    def _too_long(self, detail: str) -> RunFailed:
        return RunFailed(
            "The instructions, the tools, the newest message and its tool outputs do not fit the context "
            f"window of {self._model.name}. Shorten them, or use a model with a larger window. {detail}",
            "invalid_prompt",
        )

    def _charge(self, prompt: Prompt, reply: Reply) -> None:
        if reply.prompt_tokens and prompt.is_counted:
            # A back end that cuts prompts silently reports the cut size, which must not lower the scale.
            floor = 0.4 if self._model.window.is_enforced else 1.0
            seen = self._scale * reply.prompt_tokens / max(prompt.size, 1)
            _scales[self._scale_key] = min(max(seen * 1.03, floor), 3.0)
        reply.usage = reply.usage or _estimate(prompt, reply)
        self._context.output.charge(self._model.name, reply.usage)

    def _charge_unfinished(self, prompt: Prompt) -> None:
        """A back end reports usage only at the end. Text shows that it did the work."""
        output = self._context.output
        if output.is_speaking:
            reply = Reply(output.spoken, [], "length", None)
            output.charge_if_abandoned(self._model.name, _estimate(prompt, reply))


async def _alone(prompt: str) -> AsyncIterator[list[transcript.Group]]:
    yield [[{"role": "user", "content": prompt}]]


def left_of(cap: int | None, spent: int, name: RunCut) -> int | None:
    if cap is not None and spent >= cap:
        raise CapReached(name)
    return cap and cap - spent


def _estimate(prompt: Prompt, reply: Reply) -> Usage:
    written = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    return estimated_usage(prompt.size, len(written.encode()), is_counted=prompt.is_counted)
