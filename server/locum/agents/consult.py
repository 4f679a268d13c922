"""One model call on behalf of a run: within the model's window and the run's token caps."""

from collections.abc import Sequence

from cachetools import LRUCache
from msgspec import structs

from locum.agents import transcript
from locum.agents.context import RunContext
from locum.agents.images import with_images
from locum.agents.prompt import Meter, Prompt, fit
from locum.agents.transcript import Group
from locum.domain.common import Usage
from locum.domain.errors import LocumError, RunFailed
from locum.domain.runs import RunCut
from locum.domain.tools import Function
from locum.models.chat import ChatModel, ChatRequest, ImagesRefused, PromptTooLong, Reply

_ANSWER_TOKENS = 4096
_SHRINK = 0.6
_BYTES_A_TOKEN = 4

# The back end's count over ours. It depends on the language, so it is kept by thread.
_scales: LRUCache[tuple[int, str, str], float] = LRUCache(10_000)


class CapReached(LocumError):
    """Ends a run as `incomplete`."""

    def __init__(self, cap: RunCut) -> None:
        super().__init__(cap)
        self.cap = cap


async def consult(
    context: RunContext, rounds: Sequence[Group], functions: list[Function], *, must_call: bool = False
) -> Reply:
    """Streams the reply's text to the run's output, and charges the run for the call."""
    run = context.claim.run
    model = await context.facilities.models.resolve(run.model)
    call = _Call(context, model, rounds, functions)
    template = ChatRequest(
        messages=[],
        functions=functions,
        must_call=must_call,
        parallel_calls=run.parallel_tool_calls,
        response_format=run.response_format,
        temperature=run.temperature,
        top_p=run.top_p,
        reasoning_effort=run.reasoning_effort,
    )
    return await call.make(template)


class _Call:
    def __init__(
        self, context: RunContext, model: ChatModel, rounds: Sequence[Group], functions: list[Function]
    ) -> None:
        claim = context.claim
        self._context = context
        self._model = model
        self._rounds = rounds
        self._functions = functions
        self._scale_key = claim.project, claim.run.thread_id, model.name
        self._scale = _scales.get(self._scale_key, 1.0)
        self._meter = Meter(context.facilities.tokens, self._scale)
        self._window = model.window.size
        self._prompt_cap = _left(claim.run.max_prompt_tokens, claim.spent.prompt_tokens, "max_prompt_tokens")
        self._answer_cap = _left(
            claim.run.max_completion_tokens, claim.spent.completion_tokens, "max_completion_tokens"
        )

    async def make(self, template: ChatRequest) -> Reply:
        context, older_images = self._context, True
        prompt = await self._fit()
        while True:
            messages = await with_images(context, prompt.messages, older=older_images)
            request = structs.replace(template, messages=messages, max_tokens=self._max_tokens(prompt))
            try:
                reply = await self._model.complete(request, context.claim.project, context.output.write)
            except PromptTooLong as refusal:
                prompt = await self._shorten(prompt, request, refusal)
            except ImagesRefused:
                if not older_images or messages is prompt.messages:
                    raise
                older_images = False
            else:
                self._charge(prompt, reply)
                return reply

    async def _fit(self) -> Prompt:
        window, cap = self._window, self._answer_cap
        room = window - (min(cap, window // 2) if cap else min(_ANSWER_TOKENS, window // 4))
        budget = min(room, self._prompt_cap or room)
        prompt = await fit(
            self._context.claim.run.instructions,
            self._functions,
            transcript.newest_first(self._context),
            self._rounds,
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
        if reply.usage and prompt.is_counted:
            # A back end that cuts prompts silently reports the cut size, which must not lower the scale.
            floor = 0.4 if self._model.window.is_enforced else 1.0
            seen = self._scale * reply.usage.prompt_tokens / max(prompt.size, 1)
            _scales[self._scale_key] = min(max(seen * 1.03, floor), 3.0)
        self._context.output.charge(reply.usage or _estimate(prompt, reply))


def _left(cap: int | None, spent: int, name: RunCut) -> int | None:
    if cap is not None and spent >= cap:
        raise CapReached(name)
    return cap and cap - spent


def _estimate(prompt: Prompt, reply: Reply) -> Usage:
    written = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    asked = prompt.size if prompt.is_counted else prompt.size // _BYTES_A_TOKEN + 1
    return Usage.of(asked, len(written.encode()) // _BYTES_A_TOKEN + 1)
