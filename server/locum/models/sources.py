"""A configured back end, and each model on it with what is known about that model."""

import asyncio
import math
import time
from typing import Any

from locum.domain.errors import RunFailed
from locum.models import failures, probes
from locum.models.asking import BackendModel, Transport
from locum.models.backend import Backend
from locum.models.chat import Abilities, ChatModel, Window
from locum.models.helping.model import HelpedModel
from locum.settings_file import ModelEntry

# Where the back end does not say, its refusals teach us the real size.
ASSUMED_WINDOW = 128_000
FRESH_SECONDS = 60
RECHECK_SECONDS = 1


class Source:
    def __init__(
        self, name: str, transport: Transport, *, discover: bool = True, starter: str | None = None
    ) -> None:
        """The `starter` model is listed without asking, since its server comes up late."""
        self.name = name
        self.transport = transport
        self.backend = transport if isinstance(transport, Backend) else None
        self.discover = discover
        self.problem: RunFailed | None = None
        # As opposed to a back end that answers but has no listing.
        self.is_away = False
        self.listing: dict[str, dict[str, Any]] = {}
        if starter:
            self.listing[starter] = {"id": starter, "owned_by": "library"}
        self._asked_at = math.inf if starter else -math.inf
        self._asking = asyncio.Lock()

    def listed(self, id: str) -> dict[str, Any] | None:
        return self.listing.get(id) or self.listing.get(f"{id}:latest")

    def is_older(self, seconds: float) -> bool:
        return self.backend is not None and time.monotonic() - self._asked_at >= seconds

    async def refresh(self, unless_younger: float) -> None:
        async with self._asking:
            if self.backend is None or not self.is_older(unless_younger):
                return
            try:
                entries = await self.backend.list_models()
                self.listing = {entry["id"]: entry for entry in entries if isinstance(entry.get("id"), str)}
                self.problem, self.is_away = None, False
            except RunFailed as problem:
                self.problem = RunFailed(failures.reworded(str(problem), self.name), problem.code)
                self.is_away = isinstance(problem, failures.Transient)
            self._asked_at = time.monotonic()


class Served:
    """What locum.toml says outranks what the back end tells, which outranks what is assumed."""

    def __init__(self, source: Source, id: str, entry: ModelEntry) -> None:
        self.source = source
        self.entry = entry
        # By project, since one with a key of its own meets rate limits of its own.
        self.resting_until: dict[int, float] = {}
        window = Window(entry.context_window or ASSUMED_WINDOW, is_enforced=entry.context_window is None)
        abilities = Abilities(
            tools=entry.tools is not False,
            schemas=source.backend is not None if entry.schemas is None else entry.schemas,
            schemas_with_tools=entry.schemas_with_tools is not False,
            starts_in_thought=bool(entry.starts_in_thought),
        )
        self.unaided = BackendModel(source.transport, id, window, abilities)
        self.model: ChatModel = HelpedModel(self.unaided) if entry.help else self.unaided
        self._told = probes.Told()
        self._study_at = self._glance_at = 0.0
        self._studying = asyncio.Lock()

    @property
    def known_window(self) -> int | None:
        window = self.model.window
        return (
            None
            if window.size == ASSUMED_WINDOW and window.is_enforced and not self._told.window
            else window.size
        )

    def listed(self) -> dict[str, Any] | None:
        # llama.cpp serves its one model under any name.
        only = [entry for entry in self.source.listing.values() if entry.get("owned_by") == "llamacpp"]
        return self.source.listed(self.model.name) or (only[0] if len(only) == 1 else None)

    async def glance(self) -> None:
        """Like `study`, but Ollama is not made to load the model, so its window may stay unknown."""
        at, backend, listed = time.monotonic(), self.source.backend, self.listed()
        if backend and listed and at >= max(self._glance_at, self._study_at):
            self._glance_at = at + FRESH_SECONDS
            told = await probes.study(backend, listed, may_load=False)
            told.window = told.window or self._told.window
            self._apply(told)

    async def study(self) -> None:
        """Nearly always returns at once."""
        backend = self.source.backend
        if backend is None or time.monotonic() < self._study_at:
            return
        async with self._studying:
            if time.monotonic() < self._study_at:
                return
            await backend.until_ready()
            await self.source.refresh(RECHECK_SECONDS if self.source.is_away else FRESH_SECONDS)
            if listed := self.listed():
                self._apply(await probes.study(backend, listed))
            if listed and not self._told.may_change:
                self._study_at = math.inf
            else:
                self._study_at = time.monotonic() + (
                    RECHECK_SECONDS if self.source.is_away else FRESH_SECONDS
                )

    def _apply(self, told: probes.Told) -> None:
        """Only news counts, so that what refusals have taught is kept."""
        before, self._told = self._told, told
        entry, window, abilities = self.entry, self.model.window, self.model.abilities
        if told.window and told.window != before.window:
            window.size = min(told.window, entry.context_window or told.window)
            window.is_enforced = not (told.cuts_silently or entry.context_window)
        if entry.tools is None and entry.help and told.tools != before.tools:
            abilities.tools = told.tools
        if entry.schemas_with_tools is None and not told.schemas_with_tools:
            abilities.schemas_with_tools = False
