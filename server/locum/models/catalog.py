"""Which models there are, and which one a name stands for."""

import asyncio
import re

from msgspec.structs import replace

from locum.domain.errors import RequestError, RunFailed
from locum.models.chat import ChatModel
from locum.models.fallback import Chain
from locum.models.sources import FRESH_SECONDS, RECHECK_SECONDS, Served, Source
from locum.settings_file import ENVIRONMENT_BACKEND, ModelEntry

_OPENAI_NAME = re.compile(r"(ft:)?(gpt-(\d|image|audio)|chatgpt-|o\d(-|$))")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|minilm|\b(bge|e5|gte)\b", re.I)


class Catalog:
    """The models of locum.toml come first, and then those that each back end lists."""

    def __init__(
        self, sources: list[Source], entries: dict[str, ModelEntry], default: str | None, window: int | None
    ) -> None:
        """`window` applies to the models that have none of their own in `entries`."""
        self.sources = sources
        self._default = default
        self._window = window
        self._discovered: dict[tuple[str, str], Served] = {}
        self.declared: dict[str, Served] = {}
        by_name = {source.name: source for source in sources}
        for name, entry in entries.items():
            self.declared[name] = self._serve(by_name[entry.backend or sources[0].name], name, entry)
        self._named = self.declared | {
            alias: served for served in self.declared.values() for alias in served.entry.aliases
        }

    async def names(self) -> list[str]:
        await self._refresh(RECHECK_SECONDS)
        return self._names()

    async def default_name(self) -> str:
        if self._default:
            return self._default
        if not self._names():
            await self._refresh(RECHECK_SECONDS)
        if name := next(iter(self.declared or self.chat_names()), None):
            return name
        raise next((source.problem for source in self.sources if source.problem), None) or RunFailed(
            "The model back end lists no chat model. Load one there, or name one in LOCUM_MODEL."
        )

    def chat_names(self) -> list[str]:
        return [name for name in self._names() if name in self._named or not _NOT_FOR_CHAT.search(name)]

    async def check(self, name: str) -> None:
        """Refuses a name that is known to be wrong. While a back end is away, none is."""
        if not _OPENAI_NAME.match(name) and not await self._find(name) and not self._unheard():
            raise RequestError(
                f"The requested model '{name}' does not exist. "
                f"The models here are: {', '.join(self._names()) or 'none'}.",
                param="model",
                code="model_not_found",
            )

    async def resolve(self, name: str) -> ChatModel:
        """Raises `RunFailed` where nothing can serve the name."""
        served = await self.locate(name)
        if served.entry.fallbacks or served.source.name != ENVIRONMENT_BACKEND:
            chain = Chain([served, *(self.declared[other] for other in served.entry.fallbacks)])
            await chain.advance()
            return chain
        await served.study()
        return served.model

    async def locate(self, name: str) -> Served:
        served = await self._find(name)
        if served is None and _OPENAI_NAME.match(name):
            served = await self._find(await self.default_name())
        return served or self._serve(self._unheard() or self.sources[0], name, ModelEntry())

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
