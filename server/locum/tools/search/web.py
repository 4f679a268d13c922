"""SearXNG and Tavily."""

from contextlib import suppress

from msgspec import Struct
from yarl import URL

from locum.domain.server_tools import WebSearchConfig
from locum.outbound.rules import is_within
from locum.tools.search.service import Hit, Service
from locum.tools.server_tool import ToolFailed


class _Result(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Answer(Struct):
    results: list[_Result]
    unresponsive_engines: list[object] = []


async def searxng(service: Service, config: WebSearchConfig, query: str) -> list[Hit]:
    sites = " OR ".join(f"site:{domain}" for domain in config.allowed_domains)
    body = await service.get("search", {"q": f"{query} {sites}".strip(), "format": "json"})
    answer = service.json(body, _Answer)
    if answer.unresponsive_engines and not answer.results:
        raise ToolFailed("There are no results, but some of SearXNG's engines did not answer.")
    return _hits(answer, config)


async def tavily(service: Service, config: WebSearchConfig, query: str) -> list[Hit]:
    request = {"query": query, "max_results": config.max_results, "include_domains": config.allowed_domains}
    return _hits(service.json(await service.post("search", request), _Answer), config)


def _hits(answer: _Answer, config: WebSearchConfig) -> list[Hit]:
    """Engines take domains as a hint, and a query can undo it, so they are checked here too."""
    hits = []
    for result in answer.results:
        with suppress(ValueError):
            if result.url and is_within(URL(result.url), config.allowed_domains):
                hits.append(Hit(result.title or result.url, result.url, result.content or ""))
    return hits
