"""Wikipedia, arXiv and PubMed."""

import re
from dataclasses import replace
from xml.etree.ElementTree import Element

from msgspec import Struct, field

from locum.domain.server_tools import ArxivConfig, PubmedConfig, WikipediaConfig
from locum.tools.search.service import Hit, Service, text_in
from locum.tools.server_tool import ToolFailed

_ARXIV_FIELD = re.compile(r"\b(ti|au|abs|co|jr|cat|rn|id|all|submittedDate):\S")
# Before 2007 an id began with its archive, as hep-th/9711200 does.
_ARXIV_ID = re.compile(r"(?:arxiv:|\S*arxiv\.org/abs/)?((?:\d{4}\.\d{4,5}|[a-z.-]+/\d{7})(?:v\d+)?)", re.I)
# arXiv indexes none of these, so a query that demands one finds nothing.
_STOP_WORD = re.compile("a|an|and|are|as|at|by|for|in|is|of|on|or|the|to|with", re.I)
_AUTHORS_SHOWN = 3


class _Page(Struct):
    title: str
    index: int
    fullurl: str
    extract: str = ""


class _Pages(Struct):
    pages: list[_Page] = []


class _WikiError(Struct):
    info: str


class _WikiAnswer(Struct):
    query: _Pages = field(default_factory=_Pages)
    error: _WikiError | None = None


async def wikipedia(service: Service, config: WikipediaConfig, query: str) -> list[Hit]:
    edition = replace(service, url=service.url.replace("{language}", config.language))
    asked: dict[str, str | int] = {
        "action": "query",
        "format": "json",
        "formatversion": 2,
        "generator": "search",
        "gsrsearch": query,
        "gsrlimit": config.max_results,
        "prop": "extracts|info",
        "exintro": 1,
        "explaintext": 1,
        "exlimit": "max",
        "inprop": "url",
    }
    answer = service.json(await edition.get("api.php", asked), _WikiAnswer)
    if answer.error:
        raise ToolFailed(f"Wikipedia refused the query: {answer.error.info}")
    pages = sorted(answer.query.pages, key=lambda page: page.index)
    return [Hit(page.title, page.fullurl, page.extract) for page in pages]


async def arxiv(service: Service, config: ArxivConfig, query: str) -> list[Hit]:
    if paper := _ARXIV_ID.fullmatch(query):
        asked = {"id_list": paper[1]}
    elif _ARXIV_FIELD.search(query):
        asked = {"search_query": query}
    else:
        terms = [term for term in re.findall(r'"[^"]+"|\w[\w-]*', query) if not _STOP_WORD.fullmatch(term)]
        asked = {"search_query": " AND ".join(f"all:{term}" for term in terms) or query}
    feed = service.xml(await service.get("query", {**asked, "max_results": config.max_results}), "feed")
    hits = []
    for entry in feed.iterfind("{*}entry"):
        url, title, summary, day = (
            text_in(entry.find(f"{{*}}{n}")) for n in ("id", "title", "summary", "published")
        )
        if "/api/errors" in url:
            raise ToolFailed(f"arXiv refused the query: {summary}")
        hits.append(Hit(title, url, _cited(entry.findall("{*}author/{*}name"), day[:10], summary)))
    return hits


class _Found(Struct):
    idlist: list[str] = []
    error: str | None = field(default=None, name="ERROR")


class _PubmedAnswer(Struct):
    esearchresult: _Found


async def pubmed(service: Service, config: PubmedConfig, query: str) -> list[Hit]:
    common = {"db": "pubmed", "tool": "locum"}
    asked: dict[str, str | int] = {"term": query, "retmax": config.max_results, "sort": "relevance"}
    body = await service.get("esearch.fcgi", {**common, **asked, "retmode": "json"})
    found = service.json(body, _PubmedAnswer).esearchresult
    if found.error:
        raise ToolFailed(f"PubMed refused the query: {found.error}")
    if not found.idlist:
        return []
    body = await service.get("efetch.fcgi", {**common, "id": ",".join(found.idlist), "retmode": "xml"})
    records = {text_in(record.find("*/PMID")): record for record in service.xml(body, "PubmedArticleSet")}
    return [_article(pmid, records[pmid]) for pmid in found.idlist if pmid in records]


def _article(pmid: str, record: Element) -> Hit:
    title = text_in(record.find(".//ArticleTitle")) or text_in(record.find(".//BookTitle"))
    year = text_in(record.find(".//PubDate/Year")) or text_in(record.find(".//PubDate/MedlineDate"))
    abstract = " ".join(
        f"{label}: {text_in(part)}" if (label := part.get("Label")) else text_in(part)
        for part in record.iterfind(".//Abstract/AbstractText")
    )
    snippet = _cited(record.findall(".//Author/LastName"), year, abstract)
    return Hit(title, f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/", snippet)


def _cited(authors: list[Element], date: str, abstract: str) -> str:
    names = ", ".join(map(text_in, authors[:_AUTHORS_SHOWN])) + (
        " et al." if authors[_AUTHORS_SHOWN:] else ""
    )
    return " ".join(filter(None, (names, date and f"({date})", abstract)))
