"""Which models there are, and which one a name stands for."""

import asyncio
import re
from collections.abc import Callable

from msgspec.structs import replace

from locum.domain.common import DEFAULT_PROJECT
from locum.domain.errors import RequestError, RunFailed
from locum.domain.projects import Profile
from locum.models.chat import ChatModel
from locum.models.fallback import Chain
from locum.models.sources import FRESH_SECONDS, RECHECK_SECONDS, Served, Source
from locum.settings_file import ENVIRONMENT_BACKEND, ModelEntry

_OPENAI_NAME = re.compile(r"(ft:)?(gpt-(\d|image|audio)|chatgpt-|o\d(-|$))")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|minilm|\b(bge|e5|gte)\b", re.I)


class Catalog:
    """The models of locum.toml come first, and then those that each back end lists."""

    def __init__(
        self,
        sources: list[Source],
        entries: dict[str, ModelEntry],
        default: str | None,
        window: int | None,
        profile: Callable[[int], Profile],
    ) -> None:
        """`window` applies to the models that have none of their own in `entries`."""
        self.sources = sources
        self._default = default
        self._window = window
        self._profile = profile
        self._discovered: dict[tuple[str, str], Served] = {}
        self.declared: dict[str, Served] = {}
        by_name = {source.name: source for source in sources}
        for name, entry in entries.items():
            self.declared[name] = self._serve(by_name[entry.backend or sources[0].name], name, entry)
        self._named = self.declared | {
            alias: served for served in self.declared.values() for alias in served.entry.aliases
        }

    async def names(self, project: int = DEFAULT_PROJECT) -> list[str]:
        await self._refresh(RECHECK_SECONDS)
        return self._profile(project).models or self._names()

    async def default_name(self, project: int = DEFAULT_PROJECT) -> str:
        allowed = self._profile(project).models
        return allowed[0] if allowed else await self._server_default()

    def chat_names(self, project: int = DEFAULT_PROJECT) -> list[str]:
        return self._profile(project).models or self._server_chat_names()

    def _server_chat_names(self) -> list[str]:
        return [name for name in self._names() if name in self._named or not _NOT_FOR_CHAT.search(name)]

    async def check(self, name: str, project: int) -> None:
        """Refuses a name that is known to be wrong. While a back end is away, none is."""
        if _OPENAI_NAME.match(name):
            return
        served, allowed = await self._find(name), self._profile(project).models
        if not (served or self._unheard()) or not self._is_among(allowed, name, served):
            raise RequestError(self._no_such_model(name, allowed), param="model", code="model_not_found")

    async def resolve(self, name: str, project: int) -> ChatModel:
        """Raises `RunFailed` where nothing can serve the name."""
        served = await self.locate(name, project)
        if served.entry.fallbacks or served.source.name != ENVIRONMENT_BACKEND:
            allowed = self._profile(project).models
            others = {other: self.declared[other] for other in served.entry.fallbacks}
            chain = Chain([served, *(s for n, s in others.items() if self._is_among(allowed, n, s))], project)
            await chain.advance()
            return chain
        await served.study()
        return served.model

    async def locate(self, name: str, project: int) -> Served:
        served, allowed = await self._find(name), self._profile(project).models
        if allowed and not self._is_among(allowed, name, served):
            if not _OPENAI_NAME.match(name):
                raise RunFailed(self._no_such_model(name, allowed))
            name, served = allowed[0], await self._find(allowed[0])
        if served is None and _OPENAI_NAME.match(name):
            served = await self._find(await self._server_default())
        return served or self._serve(self._unheard() or self.sources[0], name, ModelEntry())

    async def _server_default(self) -> str:
        if self._default:
            return self._default
        if not self._names():
            await self._refresh(RECHECK_SECONDS)
        if name := next(iter(self.declared or self._server_chat_names()), None):
            return name
        raise next((source.problem for source in self.sources if source.problem), None) or RunFailed(
            "The model back end lists no chat model. Load one there, or name one in LOCUM_MODEL."
        )

    def _is_among(self, allowed: list[str] | None, name: str, served: Served | None) -> bool:
        """A model that is allowed is so under each of its names."""
        return not allowed or name in allowed or (served is not None and served in map(self._known, allowed))

    def _no_such_model(self, name: str, allowed: list[str] | None) -> str:
        names = ", ".join(allowed or self._names()) or "none"
        return f"The requested model '{name}' does not exist. The models here are: {names}."

    def _names(self) -> list[str]:
        listed = [name for source in self.sources if source.discover for name in source.listing]
        return list(dict.fromkeys([*self._named, *listed, *filter(None, [self._default])]))

    def _unheard(self) -> Source | None:
        return next((source for source in self.sources if source.discover and source.problem), None)

    async def _find(self, name: str) -> Served | None:
        if served := self._known(name):
            return served
        is_expected = name == self._default or _OPENAI_NAME.match(name)
        await self._refresh(FRESH_SECONDS if is_expected else RECHECK_SECONDS)
        served = self._known(name)
        if served is None and name == self._default:
            return self._discover(self._unheard() or self.sources[0], name)
        return served

    def _known(self, name: str) -> Served | None:
        if served := self._named.get(name):
            return served
        for source in self.sources:
            if source.discover and (listed := source.listed(name)):
                return self._discover(source, listed["id"])
        return None

    def _discover(self, source: Source, id: str) -> Served:
        key = source.name, id
        if key not in self._discovered:
            self._discovered[key] = self._serve(source, id, ModelEntry())
        return self._discovered[key]

    def _serve(self, source: Source, name: str, entry: ModelEntry) -> Served:
        return Served(
            source, entry.id or name, replace(entry, context_window=entry.context_window or self._window)
        )

    async def _refresh(self, unless_younger: float) -> None:
        if stale := [s for s in self.sources if s.discover and s.is_older(unless_younger)]:
            await asyncio.gather(*(source.refresh(unless_younger) for source in stale))
