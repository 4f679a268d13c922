"""Which models there are, and which one a name stands for."""

import asyncio
import re
import time
from typing import Any

from locum.domain.errors import RequestError, RunFailed
from locum.models.backend import Backend, BackendModel
from locum.models.chat import Abilities, Window
from locum.models.helping.model import HelpedModel

# Where the back end does not say, its refusals teach us the real size.
_ASSUMED_WINDOW = 128_000
_OPENAI_NAME = re.compile(r"(ft:)?(gpt-(\d|image|audio)|chatgpt-|o\d(-|$))")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|minilm|\b(bge|e5|gte)\b", re.I)
_FRESH_SECONDS = 60
_RECHECK_SECONDS = 1


class Catalog:
    def __init__(self, backend: Backend, default: str | None, window: int | None, *, fixed: bool) -> None:
        """A `fixed` catalog has the default model alone, and never asks the back end."""
        self.backend = backend
        self._default = default
        self._window = window
        self._fixed = fixed
        self._models: dict[str, HelpedModel] = {}
        self.problem: RunFailed | None = None
        self._asked_at = float("-inf")
        self._asking = asyncio.Lock()
        self._remember([])

    async def names(self) -> list[str]:
        await self._refresh(_RECHECK_SECONDS)
        return list(self._models)

    async def default(self) -> HelpedModel:
        if not self._models:
            await self._refresh(_RECHECK_SECONDS)
        name = self._default or next((name for name in self._models if not _NOT_FOR_CHAT.search(name)), None)
        if name is None:
            raise self.problem or RunFailed(
                "The model back end lists no chat model. Load one there, or name one in LOCUM_MODEL."
            )
        return self._models[name]

    async def check(self, name: str) -> None:
        """Refuses a name that is known to be wrong. While the back end is away, none is."""
        if not _OPENAI_NAME.match(name) and not await self._find(name) and not self.problem:
            raise RequestError(
                f"The requested model '{name}' does not exist. "
                f"The models here are: {', '.join(self._models) or 'none'}.",
                param="model",
                code="model_not_found",
            )

    async def resolve(self, name: str) -> HelpedModel:
        """Raises `RunFailed` where nothing can serve the name."""
        if model := await self._find(name):
            return model
        if _OPENAI_NAME.match(name):
            return await self.default()
        return self._model({"id": name})

    async def _find(self, name: str) -> HelpedModel | None:
        if name not in self._models:
            await self._refresh(_FRESH_SECONDS if _OPENAI_NAME.match(name) else _RECHECK_SECONDS)
        return self._models.get(name) or self._models.get(f"{name}:latest")

    async def _refresh(self, unless_younger: float) -> None:
        if self._fixed:
            return
        async with self._asking:
            if time.monotonic() - self._asked_at < unless_younger:
                return
            try:
                self._remember(await self.backend.list_models())
                self.problem = None
            except RunFailed as problem:
                self.problem = RunFailed(str(problem), problem.code)
            self._asked_at = time.monotonic()

    def _remember(self, listing: list[dict[str, Any]]) -> None:
        entries = {entry["id"]: entry for entry in listing if isinstance(entry.get("id"), str)}
        if self._default:
            entries.setdefault(self._default, {"id": self._default})
        known, self._models = self._models, {name: self._model(entry) for name, entry in entries.items()}
        for name in known.keys() & entries.keys():
            # What its refusals have taught outlasts a listing that does not know better.
            if self._models[name].window.size == _ASSUMED_WINDOW:
                self._models[name] = known[name]

    def _model(self, entry: dict[str, Any]) -> HelpedModel:
        told = entry.get("max_model_len") or entry.get("context_length")
        size = self._window or (told if isinstance(told, int) else _ASSUMED_WINDOW)
        window = Window(size, is_enforced=self._window is None)
        return HelpedModel(BackendModel(self.backend, entry["id"], window), Abilities())
