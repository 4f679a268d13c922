"""Watching and steering a flow's run."""

import json
import re

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.console.scenes import answer
from tests.files.scenes import embeddings_server, settled, upload
from tests.flows import scenes as flows
from tests.support.model import Gate, says, text_of, web_server
from tests.support.server import running_server

QUESTION = "Can we run the farm's well pump on solar power through the winter?"
# Each text's first sentence is what the model notes. Its name is a file's, or else a page's title.
TEXTS = {
    "pump-manual.md": "The Tern 40 pump draws 750 watts, and three times that as it starts.",
    "water-log.md": "In winter the farm uses 5,400 litres of water a day: 90 minutes of pumping.",
    "Solar yield by month": "In December, one kilowatt of panels yields about 0.9 kWh a day.",
    "Sizing an inverter": "An inverter must carry the motor's starting surge for two seconds.",
    "Batteries in the cold": "Lithium batteries must not be charged below freezing.",
    "Installer's note": "The barn roof has room for 2 kW of panels.",
}
ROUNDS = [
    {"pump watts as it starts": [], "solar yield in December": ["Solar yield by month", "Gone"]},
    {"inverter for a motor's surge": ["Sizing an inverter"], "batteries in frost": ["Batteries in the cold"]},
]
MISSING = "which inverter can start the pump, and whether batteries cope with frost"


@pytest.fixture(scope="module")
def site():
    async def search(request):
        titles = {**ROUNDS[0], **ROUNDS[1]}.get(request.query["q"], [])
        found = [{"url": str(request.url.with_path(f"/{title}")), "title": title} for title in titles]
        return web.json_response({"results": found})

    async def page(request):
        if (title := request.match_info["title"]) not in TEXTS:
            raise web.HTTPNotFound
        return web.Response(text=f"<title>{title}</title><p>{TEXTS[title]}</p>", content_type="text/html")

    with web_server([web.get("/search", search), web.get("/{title}", page)]) as url:
        yield url


@pytest.fixture(scope="module")
def searching_server(bundle, cluster, shared_model, site):
    with (
        embeddings_server() as embeddings,
        running_server(
            database_url=cluster.migrated_database(),
            model_url=shared_model.url,
            searxng_url=site,
            allow_hosts="127.0.0.1",
            **embeddings.settings(),
        ) as server,
    ):
        yield server


@pytest.fixture
def server(searching_server, model):
    return searching_server


def researcher(model, first_review):
    plans, reviews = iter(ROUNDS), iter([(first_review, json.dumps({"missing": MISSING, "done": False}))])

    def behaviour(request):
        asked = " ".join(map(text_of, request["messages"]))
        fields = (
            request.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", {})
        )
        if "queries" in fields:
            return says(json.dumps({"queries": list(next(plans))}))
        if "note" in fields:
            return says(json.dumps({"note": next(t for t in TEXTS.values() if t in asked), "helps": True}))
        if "done" in fields:
            return says(*next(reviews, [json.dumps({"missing": "", "done": True})]))
        return says("Yes, with 2 kW of panels. ", TEXTS["pump-manual.md"])

    model.behaviour = behaviour


def node(page, id):
    return page.get_by_test_id(f"rf__node-{id}")


def card(page, name):
    return page.get_by_role("group", name="Research").get_by_role("button", name=name)


def opened(console, document, **assistant):
    flowing = flows.Flowing(console.server, document, **assistant)
    run = flowing.start()
    console.open(f"/flows/runs/{flowing.id}/{run.id}")
    return flowing, run


def test_research_is_watched_paused_edited_resumed_rerun_and_saved(console, page, model, client, server):
    files = [upload(client, text, name) for name, text in TEXTS.items() if name.endswith(".md")]
    settled(client, client.vector_stores.create(name="Farm", file_ids=files).id)
    researcher(model, review := Gate())
    console.open("/flows")
    expect(page.get_by_text("No flows of your own yet")).to_be_visible()
    page.get_by_role("link", name="Open").click()
    expect(page.get_by_text(re.compile(r"At most \d+ model calls"))).to_be_visible()
    console.button("Run").click()
    console.field("Message").fill(QUESTION)
    console.choose("Vector store", "Farm")
    page.get_by_role("dialog").get_by_text("Inputs").click()
    console.field("Depth").fill("2")
    console.check("flow-start")
    console.button("Start").click()

    expect(card(page, "Decision: Weighing the findings")).to_be_visible()
    expect(card(page, "Query:")).to_have_text([f"Query:{query}" for query in ROUNDS[0]])
    expect(card(page, "Source: Gone")).to_contain_text("failed")
    card(page, "Source: Solar yield by month").click()
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text(TEXTS["Solar yield by month"])
    page.get_by_role("radio", name="Flow").click()
    expect(page.get_by_role("button", name=re.compile("Prompt .* Running"))).to_have_count(1)
    console.check("flow-running")

    console.button("Pause").click()
    expect(page.get_by_text("Pausing")).to_be_visible()
    review.open()
    expect(page.get_by_text("Paused")).to_be_visible()
    page.get_by_role("radio", name="Research").click()
    card(page, f"Decision: Still missing: {MISSING}").click()
    console.button("Edit output").click()
    console.field("Output").fill('{"missing": "the roof')
    console.button("Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("The output must be JSON.")
    console.field("Output").fill('{"missing": "room on the roof", "done": false}')
    console.button("Apply").click()
    expect(card(page, "Decision: Still missing: room on the roof")).to_contain_text("edited")
    console.button("Add a source").click()
    page.get_by_role("radio", name="Text").click()
    console.field("Text").fill(TEXTS["Installer's note"])
    console.field("Title").fill("Installer's note")
    console.button("Add").click()
    expect(card(page, "Source: Installer's note")).to_contain_text("Added by you")
    console.button("Close details").click()
    console.button("Resume").click()

    expect(answer(page)).to_contain_text("Yes, with 2 kW of panels")
    expect(card(page, "Finding: The barn roof")).to_be_visible()
    expect(card(page, "Source: Installer's note")).to_have_count(1)
    expect(card(page, "seen before").first).to_be_visible()
    assert any("room on the roof" in prompt for prompt in flows.prompts(model))
    console.check("flow-research")
    answer(page).get_by_role("button", name="Source 1: pump-manual.md").click()
    expect(page.get_by_role("dialog")).to_contain_text("750 watts")
    page.keyboard.press("Escape")

    model.requests.clear()
    page.get_by_role("radio", name="Flow").click()
    page.get_by_role("button", name="Write the answer").click()
    console.button("Settings").click()
    console.field("Prompt").fill("Briefly: {{ input }}")
    console.button("Rerun").click()
    expect(page.get_by_role("link", name="Open the earlier run")).to_be_visible()
    expect(answer(page)).to_contain_text("Yes, with 2 kW of panels")
    (only,) = flows.prompts(model)
    assert only.endswith(f"Briefly: {QUESTION}")

    console.button("Save as a flow").click()
    console.field("Name").fill("Brief research")
    console.button("Save").click()
    expect(page.get_by_text("Version 1")).to_be_visible()
    (saved,) = flows.ok(server.http.get("/locum/flows"))["data"]
    assert (saved["name"], saved["inputs"]["depth"]["default"]) == ("Brief research", 2)
    assert saved["nodes"][-1]["prompt"] == "Briefly: {{ input }}"


def test_a_run_takes_outputs_and_approval_and_is_cancelled_and_rerun(console, page, model, site):
    fetch = {"type": "web_fetch", "require_approval": True}
    document = flows.chain(
        {"id": "ask", "type": "tool", "tool": "lookup", "arguments": {"query": "<img src=x>"}},
        {"id": "page", "type": "tool", "tool": fetch, "arguments": {"url": f"{site}/Sizing an inverter"}},
        flows.prompt("write", "Sum {{ ask[0].title }}"),
    )
    flows.bracketing(model, Sum=(writing := Gate()))
    opened(console, document, tools=[{"type": "function", "function": {"name": "lookup"}}])
    expect(node(page, "ask")).to_contain_text("Waiting")
    found = {"title": "<script>alert(1)</script>", "url": "javascript:alert(1)", "snippet": "<b>bold</b>"}
    console.field("Output of lookup").fill(json.dumps([found]))
    console.button("Submit").click()
    console.button("Approve").click()
    expect(node(page, "write")).to_contain_text("Running")
    console.button("Cancel run").click()
    console.button("Stop it").click()
    expect(page.get_by_text("The run was stopped.")).to_be_visible()

    page.get_by_role("radio", name="Research").click()
    expect(card(page, "Query: <img src=x>")).to_be_visible()
    card(page, f"Source: {found['title']}").click()
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text("<b>bold</b>")
    expect(details.get_by_role("link")).to_have_count(0)

    writing.open()
    page.get_by_role("radio", name="Flow").click()
    node(page, "write").click()
    console.button("Rerun from here").click()
    expect(answer(page)).to_contain_text(f"Sum {found['title']}")
    expect(node(page, "page")).to_contain_text("Reused")


def test_a_trace_of_500_executions_stays_responsive(console, page):
    finding = {"text": "Fact {{ iteration }}.{{ item }}", "title": "Page {{ item }}"}
    document = flows.chain(
        flows.template("facts", finding, each="range(50) | list", shows="findings"),
        flows.template("verdict", "Go on", shows="decision"),
        loops=[flows.loop("verdict", "facts", 10)],
    )
    meter = page.context.new_cdp_session(page)
    meter.send("Performance.enable", {"timeDomain": "threadTicks"})
    flowing, run = opened(console, document)
    expect(page.get_by_text("Findings500")).to_be_visible()
    assert card(page, "Finding").count() < 100
    page.get_by_role("group", name="Research").evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
    page.get_by_text("Fact 10.49").click()
    expect(page.get_by_role("heading", name="facts · Pass 10 · Item 50")).to_be_visible()
    page.get_by_role("radio", name="Flow").click()
    node(page, "facts").click()
    console.choose("Execution", "Pass 3")
    console.button("Pass 3 · Item 2 Completed").click()
    expect(page.get_by_role("region", name="Details")).to_contain_text("Fact 3.1")
    assert flowing.state(run)["spent"]["executions"] > 500
    cpu = {metric["name"]: metric["value"] for metric in meter.send("Performance.getMetrics")["metrics"]}

    assert cpu["ScriptDuration"] + cpu["LayoutDuration"] + cpu["RecalcStyleDuration"] < 2
