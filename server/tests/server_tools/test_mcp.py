import asyncio
import json
from contextlib import asynccontextmanager

import openai
import pytest

from locum.domain.server_tools import McpConfig
from locum.outbound.credentials import NO_CREDENTIALS
from locum.outbound.fetch import Fetcher
from locum.tools.mcp import sessions
from locum.tools.mcp.sessions import Sessions
from locum.tools.mcp.tools import McpServers
from locum.tools.server_tool import ToolFailed
from tests.hosting.scenes import new_key, ok
from tests.support.conversation import Conversation


@pytest.mark.parametrize("path", ["/mcp", "/older", "/sse"])
def test_an_assistant_calls_a_server_of_any_age(agent, mcp, path):
    mcp.key = "mcp-secret"
    notes = agent({"type": "mcp", "url": mcp.url + path, "headers": {"Authorization": "Bearer mcp-secret"}})
    assert notes.call("add", {"a": 2, "b": 3}) == "5"
    assert notes.call("whoami", {"fail": True}).startswith("Error: ")
    assert notes.call("picture") == "[image, which cannot be shown]"
    assert notes.call("whoami") == "you sent [hidden]"
    assert bool(mcp.sessions) == (path == "/older")


def test_operations_are_filtered_and_described(agent, mcp):
    offered = agent({"type": "mcp", "url": f"{mcp.url}/mcp", "operations": ["add", "notes.append"]}).offered()
    assert list(offered) == ["add", "notes_append"]
    assert offered["add"]["description"] == "Adds two numbers."
    assert offered["add"]["parameters"]["required"] == ["a", "b"]


def test_a_thread_keeps_its_session_and_replaces_one_that_is_forgotten(agent, mcp):
    config = {"type": "mcp", "url": f"{mcp.url}/older"}
    first, second = agent(config), agent(config)
    mcp.sessions.clear()
    for each in (first, second, first):
        each.call("add", {"a": 1, "b": 1})
    assert len(mcp.sessions) == 2
    count = int(first.call("notes_append", {"note": "a"}))
    mcp.forgotten.update(mcp.sessions)
    assert int(first.call("notes_append", {"note": "b"})) == count + 1


def test_a_local_command_gets_only_its_own_environment_and_is_restarted(agent):
    notes = agent({"type": "mcp", "name": "notes"})
    environment = json.loads(notes.call("environment"))
    assert environment["MODE"] == "testing"
    assert {n: v for n, v in environment.items() if "LOCUM" in n} == {"LOCUM_TAVILY_API_KEY": "[hidden]"}
    assert [notes.call("notes_append", {"note": "a"}) for _ in range(2)] == ["1", "2"]
    assert notes.call("die").startswith("Error: The request to the MCP server failed")
    assert notes.call("notes_append", {"note": "a"}) == "1"


def test_a_local_command_is_only_for_the_projects_that_it_names(tool_server, model):
    ok(tool_server.http.post("/locum/projects", json={"name": "others"}))
    client = tool_server.sdk(api_key=new_key(tool_server, project="others")["secret"])

    def using(name):
        return {"extra_body": {"locum": {"tools": [{"type": "mcp", "name": name}]}}}

    for name, cause in (("notes", "'projects'"), ("theirs", "not be started"), ("missing", "not be started")):
        with pytest.raises(openai.BadRequestError, match=cause):
            Conversation(client, **using(name))
    assert "'projects'" in Conversation(client, "Go on.").run(**using("notes")).last_error.message


def test_a_bad_config_is_refused_when_it_is_saved(refusal, mcp, site, private):
    mcp.key = "mcp-secret"
    for config, cause in (
        ({}, "either 'url', or the 'name'"),
        ({"command": ["true"]}, "Unknown parameter"),
        ({"name": "true"}, "has no [mcp.true]"),
        ({"name": "theirs"}, "has no [mcp.theirs]"),
        ({"name": "missing"}, "could not be started"),
        ({"url": f"{mcp.url}/mcp?new"}, "status 401"),
        ({"url": f"{mcp.url}/sse"}, "status 401"),
        ({"url": site.serves("/page", "hello")}, "Unexpected content type"),
        ({"url": private.url}, "LOCUM_ALLOW_HOSTS"),
        ({"url": site.redirects("/moved", private.url, 307)}, "not followed"),
    ):
        assert cause in refusal({"type": "mcp", **config})
    assert private.seen == []


@pytest.fixture
async def tools(mcp):
    fetcher = Fetcher([mcp.url.removeprefix("http://")])
    servers = McpServers(fetcher, {})
    server = servers.server(McpConfig(url=f"{mcp.url}/mcp"), NO_CREDENTIALS, "thread")
    yield {tool.function.name: tool for tool in server.tools(await server.listing(), None)}
    await servers.close()
    await fetcher.close()


async def test_only_a_tool_that_says_so_has_no_side_effects(tools):
    assert (tools["add"].has_side_effects, tools["notes.append"].has_side_effects) == (False, True)


async def test_a_session_outlives_a_cancelled_call_and_an_oversized_answer(tools):
    hanging = asyncio.create_task(tools["hang"].call({}))
    assert (await tools["add"].call({"a": 1, "b": 2})).data == {"result": 3}
    hanging.cancel()
    with pytest.raises(ToolFailed, match="larger than 10,000,000"):
        await tools["flood"].call({})
    assert (await tools["add"].call({"a": 1, "b": 2})).text == "3"


async def test_a_handshake_that_nobody_waits_for_is_given_up():
    given_up = asyncio.Event()

    @asynccontextmanager
    async def connect():
        try:
            yield await asyncio.Event().wait()
        finally:
            given_up.set()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Sessions(limit=1).client("key", connect).__aenter__(), 0.01)
    await asyncio.wait_for(given_up.wait(), 30)


async def test_sessions_are_bounded_and_end_when_idle(monkeypatch):
    ended = asyncio.Queue()

    def connecting(name):
        @asynccontextmanager
        async def connect():
            yield name
            ended.put_nowait(name)

        return name, connect

    pool = Sessions(limit=1)
    async with pool.client(*connecting("first")):
        with pytest.raises(ToolFailed, match="busy"):
            await pool.client(*connecting("second")).__aenter__()
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0)
    async with pool.client(*connecting("second")):
        assert await ended.get() == "first"
    assert await ended.get() == "second"
