import pytest
from aiohttp import web

from tests.files.scenes import embeddings_server
from tests.support.model import web_server
from tests.support.server import running_server


class Web:
    """A search engine, and the pages that it finds."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.results, self.pages, self.queries, self.visits = {}, {}, [], []

    async def search(self, request):
        self.queries.append(query := request.query["q"])
        found = self.results.get(query.partition(" site:")[0], [])
        return web.json_response({"results": [{"url": url, "title": "Found"} for url in found]})

    async def page(self, request):
        self.visits.append(name := request.match_info["name"])
        if name not in self.pages:
            raise web.HTTPNotFound
        return web.Response(text=f"<title>{name}</title><p>{self.pages[name]}</p>", content_type="text/html")


@pytest.fixture(scope="session")
def shared_web():
    site = Web()
    with web_server([web.get("/search", site.search), web.get("/{name}", site.page)]) as site.url:
        yield site


@pytest.fixture
def site(shared_web):
    shared_web.reset()
    return shared_web


@pytest.fixture(scope="session")
def flows_server(cluster, shared_model, shared_web):
    with (
        embeddings_server() as embeddings,
        running_server(
            database_url=cluster.migrated_database(),
            model_url=shared_model.url,
            searxng_url=shared_web.url,
            allow_hosts="127.0.0.1,localhost",
            **embeddings.settings(),
        ) as server,
    ):
        yield server


@pytest.fixture
def server(flows_server, model, site):
    return flows_server
