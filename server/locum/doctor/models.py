"""Trials of one model. They go to it unaided, to show what Locum has to make up for."""

from typing import Any

from locum.doctor.findings import Finding, Outcome, finding
from locum.domain.common import DEFAULT_PROJECT
from locum.domain.tools import Function, JsonSchema, SchemaFormat
from locum.models import failures
from locum.models.chat import ChatModel, ChatRequest, Reply
from locum.models.helping import checks
from locum.models.sources import Served

_SMALL_WINDOW = 8192
# Enough for a model that thinks first.
_MAX_TOKENS = 1024
_CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
_WEATHER = Function(name="get_weather", description="Get the weather in a city.", parameters=_CITY)
_SHAPE = SchemaFormat(JsonSchema("place", schema=_CITY, strict=True))


async def try_model(name: str, served: Served) -> list[Finding]:
    trials = _Trials(served)
    findings = [await finding(name, "reachable", trials.reachable())]
    if findings[0].verdict == "ok":
        for trial in (trials.window, trials.streaming, trials.tools, trials.schemas):
            findings.append(await finding(name, trial.__name__, trial()))
    return [found._replace(detail=failures.reworded(found.detail, served.source.name)) for found in findings]


class _Trials:
    def __init__(self, served: Served) -> None:
        self._served = served
        self._model = served.unaided
        self._pieces = 0

    async def reachable(self) -> Outcome:
        await self._served.study()
        await self._ask(self._model, "Count from 1 to 10. Write nothing else.")
        return "ok", f"{self._model.name} on the back end '{self._served.source.name}'"

    async def window(self) -> Outcome:
        size = self._model.window.size
        if self._served.known_window is None:
            return "note", (
                f"Not told, so {size:,} tokens are assumed until a prompt is refused. If the back end cuts "
                "prompts silently, set context_window in locum.toml or LOCUM_CONTEXT_WINDOW."
            )
        if size < _SMALL_WINDOW:
            return "note", (
                f"{size:,} tokens leave little room for files and history. Raise the back end's limit: "
                "OLLAMA_CONTEXT_LENGTH, -c for llama-server, --max-model-len for vLLM."
            )
        return "ok", f"{size:,} tokens"

    async def streaming(self) -> Outcome:
        if self._pieces > 1:
            return "ok", f"{self._pieces} pieces"
        return "note", "The answer came in one piece. Turn off buffering in any proxy before the back end."

    async def tools(self) -> Outcome:
        question, said = "What is the weather in Paris?", ""
        wish: dict[str, Any] = {"functions": [_WEATHER], "must_call": True}
        try:
            if self._model.abilities.tools and (await self._ask(self._model, question, **wish)).calls:
                return "ok", "native"
        except failures.ToolsRefused as refusal:
            said = f" The back end said: {refusal.said}"
        if not self._served.entry.help:
            return "failed", f"It made no call. Remove help = false from locum.toml.{said}"
        was_known = bool(said) or not self._model.abilities.tools
        self._model.abilities.tools = False
        await self._ask(self._served.model, question, **wish)
        if was_known:
            return "note", f"Emulated by Locum. A model with tool calling of its own does better.{said}"
        return "note", "It takes tools but made no call. Emulation works: set tools = false in locum.toml."

    async def schemas(self) -> Outcome:
        question = "Which city is the capital of France?"
        if self._model.abilities.schemas:
            try:
                reply = await self._ask(self._model, question, response_format=_SHAPE)
                await checks.checked_answer(reply.text, _SHAPE)
                return "ok", "enforced by the back end"
            except (failures.SchemaRefused, checks.Mistake):
                self._model.abilities.schemas = False
        if not self._served.entry.help:
            return "failed", "The back end does not enforce them. Remove help = false from locum.toml."
        await self._ask(self._served.model, question, response_format=_SHAPE)
        return "note", (
            "The back end does not enforce them, so Locum prompts, checks and retries. "
            "Set schemas = false in locum.toml to prompt at the first attempt."
        )

    async def _ask(self, model: ChatModel, question: str, **wishes: Any) -> Reply:
        async def count(pieces: list[str]) -> None:
            self._pieces += len(pieces)

        messages = [{"role": "user", "content": question}]
        cap = min(_MAX_TOKENS, model.window.size // 4)
        request = ChatRequest(messages=messages, temperature=0, max_tokens=cap, **wishes)
        return await model.complete(request, DEFAULT_PROJECT, count)
