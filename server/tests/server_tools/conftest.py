import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.server_tools.mcp_server import running_mcp_server
from tests.server_tools.sites import running_site
from tests.support.conversation import Conversation
from tests.support.model import calls, says
from tests.support.server import running_server


@pytest.fixture(scope="session")
def all_sites():
    with ExitStack() as stack:
        yield [stack.enter_context(running_site()) for _ in range(3)]


@pytest.fixture
def sites(all_sites):
    for each in all_sites:
        each.reset()
    return all_sites


@pytest.fixture
def site(sites):
    return sites[0]


@pytest.fixture
def elsewhere(sites):
    """Another origin that the server may reach."""
    return sites[1]


@pytest.fixture
def private(sites):
    """The server may reach it only as its SearXNG."""
    return sites[2]


@pytest.fixture(scope="session")
def shared_mcp():
    with running_mcp_server() as front:
        yield front


@pytest.fixture
def mcp(shared_mcp):
    shared_mcp.reset()
    return shared_mcp


@pytest.fixture(scope="session")
def tool_server(cluster, shared_model, all_sites, shared_mcp, tmp_path_factory):
    config = tmp_path_factory.mktemp("tools") / "locum.toml"
    command = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
    config.write_text(
        f"[mcp.notes]\ncommand = {json.dumps(command)}\nenv = {{ MODE = 'testing' }}\n"
        "secret_env = ['LOCUM_TAVILY_API_KEY']\n"
        "[mcp.missing]\ncommand = ['/no/such/program']\nprojects = ['*']\n"
        "[mcp.theirs]\ncommand = ['/no/such/program']\nprojects = ['others']\n"
    )
    with running_server(
        database_url=cluster.migrated_database(),
        model_url=shared_model.url,
        allow_hosts=",".join(each.url.removeprefix("http://") for each in (*all_sites[:2], shared_mcp)),
        secret_key="a key for tests",
        searxng_url=all_sites[2].url,
        tavily_api_key="tvly-operators-secret",
        config=config,
    ) as server:
        yield server


class Agent(Conversation):
    """An assistant with server tools, whose model calls what the test names."""

    def __init__(self, server, model, *configs, **assistant):
        super().__init__(server.client, "Go on.", extra_body={"locum": {"tools": list(configs)}}, **assistant)
        self.model = model

    def call(self, name, arguments=None, **options):
        """Returns what the model is told."""
        self.model.will(calls((name, arguments or {})))
        asked = len(self.model.requests)
        run = self.run(**options)
        assert len(self.model.requests) == asked + 2, "the call did not fit the tool's schema"
        assert run.status == "completed", run.last_error
        return self.model.requests[-1]["messages"][-1]["content"]

    def offered(self):
        self.model.will(says("Nothing to do."))
        self.run()
        return {tool["function"]["name"]: tool["function"] for tool in self.model.requests[-1]["tools"]}

    def update(self, *configs):
        body = {"locum": {"tools": list(configs)}}
        return self.client.beta.assistants.update(self.assistant.id, extra_body=body)


@pytest.fixture
def agent(tool_server, model):
    return lambda *configs, **assistant: Agent(tool_server, model, *configs, **assistant)


@pytest.fixture
def refusal(tool_server):
    """The message with which saving a tool is refused."""

    def save(config):
        response = tool_server.http.post(
            "/assistants", json={"model": "gpt-4o", "locum": {"tools": [config]}}
        )
        assert response.status_code == 400, response.text
        assert response.json()["error"]["param"].startswith("locum.tools[0]")
        return response.json()["error"]["message"]

    return save
