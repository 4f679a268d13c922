"""The search tools, on the services that the operator has named."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import msgspec
from yarl import URL

from locum.domain.server_tools import (
    ArxivConfig,
    PubmedConfig,
    SearchConfig,
    WebSearchConfig,
    WikipediaConfig,
)
from locum.domain.tools import Function
from locum.outbound.credentials import Credentials
from locum.outbound.fetch import Fetcher
from locum.settings import Settings
from locum.tools.search import reference, web
from locum.tools.search.service import Hit, Pace, Service
from locum.tools.server_tool import ServerTool, ToolFailed, ToolResult, redacting, text_argument

Search = Callable[[Service, Any, str], Awaitable[list[Hit]]]

_MAX_SNIPPET = 2000
_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "A few keywords."}},
    "required": ["query"],
}
_DESCRIPTIONS = {
    WebSearchConfig: "Search the web. Returns titles, links and excerpts.",
    WikipediaConfig: "Search Wikipedia. Returns the introductions of articles.",
    ArxivConfig: "Search arXiv for papers in physics, mathematics and computing. Returns abstracts.",
    PubmedConfig: "Search PubMed for papers in medicine and biology. Returns abstracts.",
}


class Searches:
    def __init__(self, settings: Settings) -> None:
        urls = (settings.searxng_url, settings.tavily_url, settings.wikipedia_url)
        hosts = [_host(url) for url in (*urls, settings.arxiv_url, settings.pubmed_url) if url]
        # A fetcher of its own, so that naming a private service does not open it to every other tool.
        self._fetcher = Fetcher([*settings.allowed_hosts, *filter(None, hosts)])
        contact = f" ({settings.search_contact})" if settings.search_contact else ""
        service = partial(Service, fetcher=self._fetcher, user_agent=f"Locum/{version('locum')}{contact}")
        hint = "" if contact else "Setting LOCUM_SEARCH_CONTACT on the server raises its limit."
        wikipedia = service("Wikipedia", url=settings.wikipedia_url, hints={429: hint})
        arxiv = service("arXiv", url=settings.arxiv_url, pace=Pace(3))
        pubmed = service("PubMed", url=settings.pubmed_url, pace=Pace(1 / 3))
        if key := settings.pubmed_api_key:
            credentials = Credentials(URL(pubmed.url).origin(), query={"api_key": key})
            pubmed = replace(pubmed, credentials=credentials, pace=Pace(1 / 10))
        self._adapters: dict[type, tuple[Search, Service]] = {
            WikipediaConfig: (reference.wikipedia, wikipedia),
            ArxivConfig: (reference.arxiv, arxiv),
            PubmedConfig: (reference.pubmed, pubmed),
        }
        if url := settings.searxng_url:
            hints = {403: "Its settings must list json under search.formats.", 429: "Its limiter is on."}
            self._adapters[WebSearchConfig] = web.searxng, service("SearXNG", url=url, hints=hints)
        elif key := settings.tavily_api_key:
            url, hints = settings.tavily_url, {401: "Check LOCUM_TAVILY_API_KEY."}
            credentials = Credentials(URL(url).origin(), {"Authorization": f"Bearer {key}"})
            tavily = service("Tavily", url=url, credentials=credentials, hints=hints)
            self._adapters[WebSearchConfig] = web.tavily, tavily

    @property
    def has_web_search(self) -> bool:
        return WebSearchConfig in self._adapters

    def tool(self, config: SearchConfig) -> ServerTool:
        kind = type(config)
        if kind not in self._adapters:
            raise ToolFailed("web_search needs LOCUM_SEARXNG_URL or LOCUM_TAVILY_API_KEY on the server.")
        name = str(config.__struct_config__.tag)
        function = Function(name=name, description=_DESCRIPTIONS[kind], parameters=_PARAMETERS)
        return ServerTool(function, partial(_call, *self._adapters[kind], config))

    async def close(self) -> None:
        await self._fetcher.close()


def _host(url: str) -> str | None:
    """None where the host depends on the language. It must then be public, or in LOCUM_ALLOW_HOSTS."""
    address = URL(url.replace("{language}", "*"))
    return None if "*" in address.raw_authority else f"{address.host_subcomponent}:{address.port}"


async def _call(
    search: Search, service: Service, config: SearchConfig, arguments: dict[str, Any]
) -> ToolResult:
    redact = service.credentials.redact
    with redacting(redact):
        found = await search(service, config, text_argument(arguments, "query"))
    hits = redact(msgspec.to_builtins(found[: config.max_results]))
    for hit in hits:
        hit["snippet"] = hit["snippet"][:_MAX_SNIPPET]
    text = "\n\n".join(f"{hit['title']}\n{hit['url']}\n{hit['snippet']}".strip() for hit in hits)
    return ToolResult(text or "No results.", hits)
