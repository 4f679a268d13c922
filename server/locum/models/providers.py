"""Anthropic, Gemini and Bedrock, through LangChain's integrations, which are imported on first use."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

from locum.domain.common import Usage
from locum.domain.errors import RunFailed, SetupError
from locum.domain.runs import Invocation
from locum.models import failures, turns
from locum.models.chat import OwnKey, OwnKeyRefused, Reply, TextSink
from locum.models.dialect import Body
from locum.models.slots import FairSlots
from locum.settings_file import BackendEntry

_INTEGRATIONS = {
    "anthropic": ("langchain_anthropic", "ChatAnthropic"),
    "gemini": ("langchain_google_genai", "ChatGoogleGenerativeAI"),
    "bedrock": ("langchain_aws", "ChatBedrockConverse"),
}
_FINISH_KEYS = ("stop_reason", "finish_reason", "stopReason")
_CUT = ("max_tokens", "model_context_window_exceeded")
_FILTERED = (
    "refusal",
    "safety",
    "recitation",
    "prohibited_content",
    "content_filtered",
    "guardrail_intervened",
)
_SPARE_THREADS = 32


class Provider:
    """A `Transport`."""

    def __init__(
        self,
        name: str,
        entry: BackendEntry,
        key: str | None,
        own_key: OwnKey,
        *,
        concurrency: int,
        timeout: float,
    ) -> None:
        if find_spec(_INTEGRATIONS[entry.provider][0]) is None:
            raise SetupError(
                f"[backends.{name}] in locum.toml needs an extra package. "
                f"In Locum's checkout, run: pip install '.[{entry.provider}]'"
            )
        self._entry = entry
        self._key = key
        self._own_key = own_key
        self._timeout = timeout
        self._slots = FairSlots(concurrency)
        self._models: dict[tuple[str, str | None], Any] = {}
        self._building = asyncio.Lock()
        if entry.provider == "bedrock":
            # boto3 blocks, so each stream holds one of the loop's threads, of which there are few by default.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(concurrency + _SPARE_THREADS))

    async def close(self) -> None:
        for model in self._models.values():
            match self._entry.provider:
                case "anthropic":
                    await model.async_client.close()
                case "gemini":
                    await model.aclose()
                case "bedrock":
                    model.client.close()

    async def reply(self, body: Body, project: int, on_text: TextSink, pieces: list[str]) -> Reply:
        rest = None
        async with self._slots.take(project), aclosing(self._chunks(body, self._own_key(project))) as chunks:
            async for chunk in chunks:
                if text := str(chunk.text):
                    pieces.append(text)
                    await on_text([text])
                # Adding up the text as well would take quadratic time.
                chunk = chunk.model_copy(update={"content": ""})
                rest = chunk if rest is None else rest + chunk
        if rest is None:
            raise failures.broke_off()
        calls = [Invocation(c["name"], c["args"] or "{}") for c in rest.tool_call_chunks if c["name"]]
        return Reply("".join(pieces), calls, _finish(rest.response_metadata), _usage(rest.usage_metadata))

    async def _chunks(self, body: Body, own_key: str | None) -> AsyncGenerator[Any]:
        try:
            model = await self._model(body["model"], own_key or self._key)
            model = model.model_copy(update=self._sampling(body))
            messages = body["messages"]
            if tools := body.get("tools"):
                model = model.bind_tools(tools, tool_choice="any" if "tool_choice" in body else None)
            else:
                # These APIs refuse earlier calls in a request that has no tools.
                messages = turns.without_calls(messages)
            async with aclosing(model.astream(turns.alternating(messages))) as stream:
                while (chunk := await asyncio.wait_for(anext(stream, None), self._timeout)) is not None:
                    yield chunk
        except TimeoutError:
            raise failures.silent(self._timeout) from None
        except Exception as error:  # Each SDK has a tree of its own.
            raise _explain(error, is_own_key=bool(own_key)) from None

    async def _model(self, id: str, key: str | None) -> Any:
        async with self._building:
            if (id, key) not in self._models:
                self._models[id, key] = await asyncio.to_thread(self._build, id, key)
        return self._models[id, key]

    def _build(self, id: str, key: str | None) -> Any:
        entry = self._entry
        module, name = _INTEGRATIONS[entry.provider]
        options: dict[str, Any] = {"base_url": entry.url, "api_key": key, "max_retries": 0}
        if entry.provider == "anthropic":
            # Or else each request's copy of the model would make a client of its own.
            options["async_client"] = import_module("anthropic").AsyncAnthropic(**options)
        elif entry.provider == "bedrock":
            options |= {"region_name": entry.region, "timeout": int(self._timeout) + 1}
        return getattr(import_module(module), name)(
            model=id, **{k: v for k, v in options.items() if v is not None}
        )

    def _sampling(self, body: Body) -> dict[str, Any]:
        is_gemini = self._entry.provider == "gemini"
        # 1 is the default everywhere, and some models refuse to be given both.
        chosen = {name: body[name] if body.get(name, 1) != 1 else None for name in ("temperature", "top_p")}
        if not is_gemini and (chosen["temperature"] or 0) > 1:
            chosen["temperature"] = 1
        if cap := body.get("max_tokens"):
            chosen["max_output_tokens" if is_gemini else "max_tokens"] = cap
        return chosen


def _finish(metadata: dict[str, Any]) -> Literal["stop", "length", "content_filter"]:
    reason = next((metadata[key].lower() for key in _FINISH_KEYS if metadata.get(key)), None)
    if reason is None:
        raise failures.broke_off()
    return "length" if reason in _CUT else "content_filter" if reason in _FILTERED else "stop"


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts:
        return None
    return Usage.of(
        counts["input_tokens"],
        counts["output_tokens"],
        counts.get("input_token_details", {}).get("cache_read") or 0,
        counts.get("output_token_details", {}).get("reasoning") or 0,
    )


def _explain(error: BaseException, *, is_own_key: bool) -> RunFailed:
    cause: Any = error
    while cause is not None:
        response = getattr(cause, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 200)
        else:
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
        if is_own_key and status in (401, 403):
            return OwnKeyRefused(status)
        if isinstance(status, int):
            retry_after = getattr(response, "headers", {}).get("retry-after")
            return failures.refused(status, getattr(cause, "body", None) or str(cause), retry_after)
        cause = cause.__cause__
    if isinstance(error, ValueError):
        return failures.refused(400, str(error))
    return failures.unreachable(str(error) or type(error).__name__)
