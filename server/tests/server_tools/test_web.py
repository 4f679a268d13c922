"""The searches, on servers that answer as each service's documentation says, and web_fetch."""

import asyncio
import json
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from aiohttp import web

from locum.domain.server_tools import ArxivConfig, PubmedConfig, WebSearchConfig, WikipediaConfig
from locum.settings import Settings
from locum.tools.search import service
from locum.tools.search.tools import Searches
from locum.tools.server_tool import ToolFailed

PDF = Path(__file__).parents[1] / "extraction/samples/manual.pdf"
RESULTS = [
    {"url": "https://docs.example.com/a", "title": "A", "content": "About a.", "score": 0.9},
    {"url": "https://notexample.com/b", "title": "B", "content": None},
    {"url": "https://example.com/c", "title": "C"},
]


@pytest.fixture
def search(site, monkeypatch):
    monkeypatch.setattr(service, "PAUSES", (0, 0))

    async def run(config, query, **settings):
        urls = {f"{name}_url": site.url for name in ("tavily", "arxiv", "pubmed")}
        searches = Searches(Settings(wikipedia_url=site.url + "/{language}", **urls, **settings))
        try:
            return await searches.tool(config).call({"query": query})
        finally:
            await searches.close()

    return run


def test_searxng_is_reached_without_opening_its_host_to_other_tools(agent, private):
    private.serves("/search", {"query": "q", "results": RESULTS, "unresponsive_engines": []})
    talk = agent({"type": "web_search", "allowed_domains": ["example.com"]}, {"type": "web_fetch"})
    found = talk.call("web_search", {"query": "a&b=c"})
    assert found == "A\nhttps://docs.example.com/a\nAbout a.\n\nC\nhttps://example.com/c"
    assert "LOCUM_ALLOW_HOSTS" in talk.call("web_fetch", {"url": private.url})
    assert [seen.query for seen in private.seen] == [{"q": "a&b=c site:example.com", "format": "json"}]


async def test_searxng_failures_are_explained(search, site):
    for answer, cause in (
        (lambda _: web.Response(status=403), "search.formats"),
        ("<html>", "cannot be read"),
        ({"results": [], "unresponsive_engines": [["bing", "timeout"]]}, "did not answer"),
    ):
        site.serves("/search", answer)
        with pytest.raises(ToolFailed, match=cause):
            await search(WebSearchConfig(), "q", searxng_url=site.url)


async def test_tavily(search, site):
    site.serves("/search", {"results": [{**RESULTS[0], "content": "for tvly-secret"}, *RESULTS[1:]]})
    config = WebSearchConfig(max_results=1, allowed_domains=["example.com"])
    result = await search(config, "q", tavily_api_key="tvly-secret")
    assert result.data == [{"title": "A", "url": "https://docs.example.com/a", "snippet": "for [hidden]"}]
    (seen,) = site.seen
    assert (seen.method, seen.headers["Authorization"]) == ("POST", "Bearer tvly-secret")
    assert json.loads(seen.body) == {"query": "q", "max_results": 1, "include_domains": ["example.com"]}


async def test_a_refusal_gives_the_services_reason_without_the_key(search, site):
    for status, error in ((400, "Query is too long."), (432, "The plan's limit is reached.")):
        body = {"detail": {"error": f"{error} {'x' * 440} tvly-secret"}}
        site.serves("/search", lambda _, b=body, s=status: web.json_response(b, status=s))
        with pytest.raises(ToolFailed, match=f"status {status}.*{error}") as failure:
            await search(WebSearchConfig(), "q", tavily_api_key="tvly-secret")
        assert "tvly" not in str(failure.value)


async def test_wikipedia_is_told_whom_to_contact(search, site):
    site.serves(
        "/en/api.php", lambda seen: web.json_response({}, status=200 if "@" in agent_of(seen) else 429)
    )
    with pytest.raises(ToolFailed, match="LOCUM_SEARCH_CONTACT"):
        await search(WikipediaConfig(), "moon")
    await search(WikipediaConfig(), "moon", search_contact="ops@example.com")
    assert agent_of(site.seen[-1]) == f"Locum/{version('locum')} (ops@example.com)"


def agent_of(seen):
    return seen.headers["User-Agent"]


async def test_requests_that_are_made_together_leave_apart():
    pace, began = service.Pace(0.02), time.monotonic()
    await asyncio.gather(*(pace.wait() for _ in range(4)))
    assert time.monotonic() - began > 0.055


async def test_wikipedia(search, site):
    pages = [
        {"pageid": n, "title": f"T{n}", "index": n, "extract": f"E{n}", "fullurl": f"https://w.test/{n}"}
        for n in (2, 1)
    ]
    site.serves("/de/api.php", {"batchcomplete": True, "query": {"pages": pages}})
    german = WikipediaConfig(language="de")
    assert (await search(german, "Mond")).text == "T1\nhttps://w.test/1\nE1\n\nT2\nhttps://w.test/2\nE2"
    assert site.seen[0].query.items() >= {"gsrsearch": "Mond", "gsrlimit": "5", "formatversion": "2"}.items()
    site.serves("/de/api.php", {"batchcomplete": True})
    assert (await search(german, "xyzzy")).text == "No results."
    site.serves("/de/api.php", {"error": {"code": "request_too_long", "info": "Too long."}})
    with pytest.raises(ToolFailed, match="Too long"):
        await search(german, "Mond")


def feed(entry):
    head = f"<title>{'ArXiv Query ' * 50}</title><id>http://arxiv.org/api/x</id>"
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{head}<entry>{entry}</entry></feed>'


@pytest.mark.parametrize(
    ("query", "asked"),
    [
        ('decay of "dark matter"?', {"search_query": 'all:decay AND all:"dark matter"'}),
        ("au:noether AND cat:math.RA", {"search_query": "au:noether AND cat:math.RA"}),
        ("arXiv:2401.00001v2", {"id_list": "2401.00001v2"}),
        ("https://arxiv.org/abs/hep-th/9711200", {"id_list": "hep-th/9711200"}),
    ],
)
async def test_arxiv(search, site, query, asked):
    authors = "".join(f"<author><name>{name}</name></author>" for name in "ABCD")
    entry = "<id>http://arxiv.org/abs/1</id><published>2024-01-02T00:00:00Z</published>"
    site.serves("/query", feed(f"{entry}<title>Two\n  lines</title><summary> x &lt; y </summary>{authors}"))
    assert (await search(ArxivConfig(), query)).data == [
        {
            "title": "Two lines",
            "url": "http://arxiv.org/abs/1",
            "snippet": "A, B, C et al. (2024-01-02) x < y",
        }
    ]
    assert site.seen[0].query == {**asked, "max_results": "5"}


async def test_arxiv_failures_are_not_results(search, site):
    error = feed("<id>http://arxiv.org/api/errors#bad</id><title>Error</title><summary>bad id</summary>")
    for answer, cause in (
        (lambda _: web.Response(status=400, text=error), "status 400.* bad id"),
        (error, "bad id"),
        ("<html>Down</html>", "cannot be read"),
    ):
        site.serves("/query", answer)
        with pytest.raises(ToolFailed, match=cause):
            await search(ArxivConfig(), "q")


async def test_pubmed_waits_out_its_rate_limit(search, site):
    def article(pmid):
        return f"""<PubmedArticle><MedlineCitation><PMID Version="1">{pmid}</PMID><Article>
            <Journal><JournalIssue><PubDate><Year>2020</Year></PubDate></JournalIssue></Journal>
            <ArticleTitle>On <i>E. coli</i> {pmid}</ArticleTitle>
            <Abstract><AbstractText Label="AIM">Look.</AbstractText>
            <AbstractText>Saw.</AbstractText></Abstract>
            <AuthorList><Author><LastName>A</LastName></Author></AuthorList>
        </Article></MedlineCitation></PubmedArticle>"""

    answers = [web.Response(status=429), web.json_response({"esearchresult": {"idlist": ["9", "3"]}})]
    site.serves("/esearch.fcgi", lambda _: answers.pop(0))
    site.serves("/efetch.fcgi", f"<PubmedArticleSet>{article(3)}{article(9)}</PubmedArticleSet>")
    assert (await search(PubmedConfig(), "coli", pubmed_api_key="ncbi-secret")).data == [
        {
            "title": f"On E. coli {pmid}",
            "url": f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/",
            "snippet": "A (2020) AIM: Look. Saw.",
        }
        for pmid in (9, 3)
    ]
    asked = [(seen.query.get("term"), seen.query.get("id"), seen.query["api_key"]) for seen in site.seen]
    assert asked == [("coli", None, "ncbi-secret")] * 2 + [(None, "9,3", "ncbi-secret")]


def test_web_fetch_reads_pages_and_pdfs(agent, site):
    talk = agent({"type": "web_fetch"})

    def read(content_type, body, **arguments):
        url = site.serves("/it", lambda _: web.Response(body=body, headers={"Content-Type": content_type}))
        return talk.call("web_fetch", {"url": url, **arguments}).replace(url, "URL")

    page = "<title>Мир</title><nav>Menu</nav><script>x()</script><h1>Привет</h1><ul><li>один</ul><footer>©"
    for result in (
        read("text/html; charset=windows-1251", page.encode("cp1251")),
        read("text/html", f"<meta charset=windows-1251>{page}".encode("cp1251")),
        read("text/html", page.encode()),
    ):
        assert result == "Мир\nURL\n\nПривет\n\n- один"
    assert "1. Step one" in read("application/octet-stream", PDF.read_bytes())
    assert read("text/plain", b"a" * 12_000 + b"rest", part=2) == "it\nURL\nPart 2 of 2\n\nrest"
    assert "from 1 to 1" in read("text/plain", b"short", part=2)
    assert "JavaScript" in read("text/html", b"<script>render()</script>")
    assert "no text" in read("image/png", b"\x89PNG")
    assert "damaged" in read("application/pdf", b"%PDF-1.7 cut short")


def test_web_fetch_keeps_to_its_domains(agent, refusal, site):
    talk = agent({"type": "web_fetch", "allowed_domains": ["127.0.0.1"]})
    by_name = site.url.replace("127.0.0.1", "localhost")
    for url in (by_name, site.redirects("/moved", by_name)):
        assert "not among the allowed domains" in talk.call("web_fetch", {"url": url})
    assert [seen.target for seen in site.seen] == ["/moved"]
    assert "must be a string" in talk.call("web_fetch", {"url": " "})
    assert "bare names" in refusal({"type": "web_fetch", "allowed_domains": ["https://example.com"]})
