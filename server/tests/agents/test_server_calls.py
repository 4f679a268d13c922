"""The assistant's loop around server tools: parallel calls, limits, approval, crashes and the trace."""

import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from aiohttp import web

from locum.agents.calling import call_tool
from locum.domain.tools import Function
from locum.domain.trace import Entry
from locum.tools.server_tool import ServerTool
from tests.durability.scenes import LEASE, seen_from
from tests.support.conversation import MESSAGE, START, WEATHER, Conversation, names
from tests.support.model import Gate, calls, says, text_of, web_server
from tests.support.server import running_server

SETTINGS = {"allow_hosts": "127.0.0.1", "lease_seconds": LEASE}


class Shop:
    """Looks items up, and takes orders. A gate named after the item holds the answer back."""

    def __init__(self):
        self.requests, self.gates = [], {}

    async def answer(self, request):
        item = request.match_info["item"]
        self.requests.append((request.method, item))
        if item in self.gates:
            await self.gates[item].pass_through()
        if item == "broken":
            return web.Response(status=500, text="The shelf fell.")
        return web.Response(text="x" * 2_000_000 + "END" if item == "huge" else f"{request.method} {item}")

    def gate(self, item):
        return self.gates.setdefault(item, Gate())

    def talk(self, client, tools=(), **options):
        item = {"name": "item", "in": "path", "required": True, "schema": {"type": "string"}}
        path = {"parameters": [item], "get": {"operationId": "look"}, "post": {"operationId": "order"}}
        spec = {"openapi": "3.1.0", "servers": [{"url": self.url}], "paths": {"/items/{item}": path}}
        locum = {"tools": [{"type": "openapi", "spec": spec, **options}]}
        return Conversation(client, "Tea, please", tools=tools, extra_body={"locum": locum})


@pytest.fixture
def shop():
    shop = Shop()
    with web_server([web.route("*", "/items/{item}", shop.answer)]) as shop.url:
        yield shop


@pytest.fixture(scope="module")
def tool_server(cluster, shared_model):
    settings = {"database_url": cluster.migrated_database(), "model_url": shared_model.url, **SETTINGS}
    with running_server(tool_timeout=2, **settings) as server:
        yield server


@pytest.fixture
def server(tool_server, model):
    return tool_server


def look(item):
    return "look", {"item": item}


def order(item):
    return "order", {"item": item}


def trace_path(run):
    return f"/locum/threads/{run.thread_id}/runs/{run.id}/trace"


def trace(server, run, **query):
    return server.http.get(trace_path(run), params=query).raise_for_status().json()["data"]


def results(request):
    return [text_of(message) for message in request["messages"] if message["role"] == "tool"]


def test_clients_see_only_the_answer_and_the_trace_has_the_calls(server, model, shop):
    talk = shop.talk(server.client)
    model.will(calls(look("tea"), look("broken")), says("We have tea."))
    events = list(talk.start(stream=True, tool_choice="required"))
    assert names(events) == [*START, *MESSAGE, "run.completed"]
    run = events[-1].data
    assert [step.type for step in talk.steps(run)] == ["message_creation"]
    found, failed = results(model.requests[1])
    assert "GET tea" in found
    assert "The shelf fell." in failed

    entries = trace(server, run)
    by_item = {entry["input"]["item"]: entry for entry in entries}
    assert (by_item["tea"]["status"], by_item["tea"]["output"]) == ("completed", found)
    assert by_item["broken"]["status"] == "failed"
    assert trace(server, run, after=entries[0]["revision"]) == entries[1:]

    talk.say("And again?")
    model.will(says("Still tea."))
    talk.run()
    assert sorted(results(model.requests[2])) == sorted([found, failed])


def test_calls_of_one_round_run_at_once_and_can_be_followed(server, model, shop):
    gates = shop.gate("a"), shop.gate("b")
    model.will(calls(look("a"), look("b")))
    run = shop.talk(server.client).start()
    for gate in gates:
        gate.wait_until_reached()
    with server.http.stream("GET", trace_path(run), params={"stream": "true"}) as response:
        data = (line[6:] for line in response.iter_lines() if line.startswith("data: "))
        assert [json.loads(next(data))["status"] for _ in gates] == ["running", "running"]
        for gate in gates:
            gate.open()
        *ended, last = data
    assert ([json.loads(entry)["status"] for entry in ended], last) == (["completed"] * 2, "[DONE]")


def test_a_slow_call_and_a_huge_result_do_not_fail_the_run(server, model, shop):
    shop.gate("slow")
    model.will(calls(order("slow"), look("huge")), says("Done."))
    assert shop.talk(server.client).run().status == "completed"
    slow, huge = results(model.requests[1])
    assert slow == "Error: The call gave no answer within 2 seconds. It may have taken effect all the same."
    assert len(huge) < 40_000
    assert "left out" in huge


def test_cancelling_a_run_ends_its_calls(server, model, shop):
    gate, talk = shop.gate("tea"), shop.talk(server.client)
    model.will(calls(order("tea")))
    run = talk.start()
    gate.wait_until_reached()
    talk.cancel(run)
    assert talk.settled(run).status == "cancelled"
    assert [entry["status"] for entry in trace(server, run)] == ["cancelled"]
    talk.run(tool_choice="none")
    assert "may or may not have taken effect" in results(model.requests[-1])[0]


@pytest.mark.parametrize("answer", ["approve", "Approve", "approve ", "", "Unknown function: order"])
def test_only_the_exact_word_approves_a_call(server, model, shop, answer):
    talk = shop.talk(server.client, [WEATHER], require_approval=["order"])
    model.will(calls(order("tea"), look("tea"), ("weather", {"city": "Oslo"})), says("Done."))
    run = talk.run()
    asked = run.required_action.submit_tool_outputs.tool_calls
    assert [call.function.name for call in asked] == ["order", "weather"]
    assert shop.requests == [("GET", "tea")]

    assert talk.settled(talk.submit(run, answer, "Rain")).status == "completed"
    is_approved = answer == "approve"
    assert (("POST", "tea") in shop.requests) == is_approved
    assert ("POST tea" if is_approved else "did not approve") in results(model.requests[1])[0]
    assert trace(server, run)[-1]["status"] == ("completed" if is_approved else "denied")
    talk.run(tool_choice="none")
    assert sorted(results(model.requests[2])) == sorted(results(model.requests[1]))


def test_after_a_crash_only_calls_without_side_effects_are_sent_again(start_server, cluster, model, shop):
    first, second = start_server(**SETTINGS), start_server(**SETTINGS)
    gates, talk = [shop.gate(item) for item in ("cut off", "slow", "closed")], shop.talk(first.client)
    model.will(calls(order("first")), calls(order("cut off"), look("slow"), order("closed")), says("Done."))
    run = talk.start()
    for gate in gates:
        gate.wait_until_reached()
    # As if the run had been about to fail: its trace is closed before its end is stored.
    closing = "UPDATE trace_entries SET status = 'cancelled' WHERE run_id = $1 AND entry::text ~ 'closed'"
    cluster.fetch(first.settings["database_url"], closing, run.id)
    first.process.kill()
    shop.gates.clear()

    assert seen_from(second, talk).settled(run).status == "completed"
    orders = [("POST", item) for item in ("closed", "cut off", "first")]
    assert sorted(shop.requests) == [("GET", "slow"), ("GET", "slow"), *orders]
    done, unknown, repeated, _ = results(model.requests[2])
    assert "POST first" in done
    assert "may or may not have taken effect" in unknown
    assert "GET slow" in repeated
    assert sorted(entry["status"] for entry in trace(second, run)) == ["completed"] * 2 + ["unknown"] * 2


async def test_a_fault_in_a_tool_fails_only_its_call(caplog):
    async def call(_):
        raise KeyError(secret)

    secret = "Zq7canary"
    memo = SimpleNamespace(entries=AsyncMock(return_value={}), put=AsyncMock(side_effect=lambda e, **_: e))
    context = SimpleNamespace(trace=memo, facilities=SimpleNamespace(toolbox=SimpleNamespace(seconds=30)))
    tool = ServerTool(Function(name="order"), call, has_side_effects=True)
    entry = await call_tool(context, tool, "{}", Entry(id="call_1", type="tool", name="order"))
    assert (entry.status, "may have taken effect" in entry.error) == ("failed", True)
    assert "call_1" in caplog.text
    assert "KeyError" in caplog.text
    assert secret not in entry.error + caplog.text
