import os
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from playwright.sync_api import expect

from compat_tests.programs import node_command
from tests.console.scenes import (
    MANUAL,
    WARRANTY,
    answer,
    document,
    downloaded,
    drop,
    playground,
    save,
    say,
)
from tests.durability.scenes import LEASE
from tests.hosting.scenes import Team
from tests.support.conversation import WEATHER
from tests.support.model import Gate, calls, refuses, says, text_of, web_server

ADVICE = """Two jobs keep it running:

| Job | When |
|---|---|
| Rinse the intake filter | Every three months, or monthly in sandy water |
| Drain the housing | Before the first frost |

Drain the housing before the first frost, and store the pump **upright**!【1】 \
It matters, because frost damage is not covered by the warranty.【2】"""


def test_from_nothing_to_a_cited_answer_and_its_run(console, page, server, model, tmp_path):
    team = Team(server, may_inspect=True)
    console.open(key=team.secret)
    expect(page.get_by_text("Build your first assistant")).to_be_visible()
    console.check("assistants-empty")
    console.button("New assistant").press("Enter")
    expect(console.field("Name")).to_be_focused()
    page.keyboard.type("Pump support\n")

    instructions = "You help owners of Tern pumps. Answer from the manuals, and keep it short."
    console.field("Instructions").fill(instructions)
    page.get_by_role("switch", name="File search").press("Space")
    manual = document(tmp_path, "tern-40-manual.pdf", MANUAL)
    drop(page, "Drop documents to search", manual, document(tmp_path, "warranty.pdf", WARRANTY))
    expect(page.get_by_role("list", name="Files").get_by_text("Completed")).to_have_count(2, timeout=90_000)
    save(console)
    (saved,) = team.client.beta.assistants.list()
    assert (saved.name, saved.model, saved.instructions) == ("Pump support", "scripted", instructions)
    assert len(saved.tool_resources.file_search.vector_store_ids) == 1

    model.will(calls(("file_search", {"query": "rinse filter, drain housing, frost"})), says(ADVICE))
    say(console, "How do I look after my Tern 40 over the winter?")
    expect(answer(page).get_by_role("cell", name="Drain the housing")).to_be_visible()
    expect(console.button("Inspect run")).to_be_visible()
    expect(answer(page)).not_to_contain_text("【")
    console.check("playground")

    console.button("Source 1: tern-40-manual.pdf").click()
    expect(page.locator("mark")).to_have_text(
        "Drain the housing before the first frost, and store the pump upright."
    )
    console.check("citation")
    assert downloaded(page, console.button("Download file")) == (manual.name, manual.read_bytes())
    console.button("Close").click()
    console.button("Source 2: warranty.pdf").click()
    expect(page.locator("mark")).to_have_text("Frost damage is not covered.")
    page.keyboard.press("Escape")

    page.reload()
    console.button("Inspect run").click()
    page.get_by_text("File search: 2 passages").click()
    expect(page.get_by_role("list", name="Passages")).to_contain_text("submersible pump")
    expect(page.get_by_role("dialog")).to_contain_text("20 in, 10 out")
    console.check("run-dialog")


def test_an_answer_streams_and_can_be_stopped(console, page, model):
    gate = Gate()
    model.will(says("The **first** part", gate, " and the rest"))
    playground(console)
    say(console, "Go")
    expect(answer(page).locator("strong")).to_have_text("first")
    console.button("Stop").click()
    expect(page.get_by_text("The run was stopped.")).to_be_visible()
    assert gate.abandoned.wait(20)
    say(console, "Again")
    expect(page.get_by_role("article")).to_have_text(
        ["Go", "The first partStoppedInspect run", "Again", "You said: AgainInspect run"]
    )


def test_a_reload_catches_up_with_a_run_under_way(console, page, model):
    gate = Gate()
    model.will(says("Before", gate, " and after"))
    playground(console)
    say(console, "Go")
    expect(answer(page)).to_contain_text("Before")
    page.reload()
    expect(console.button("Stop")).to_be_visible()
    gate.open()
    expect(answer(page)).to_contain_text("Before and after")


def test_changes_are_tried_without_saving_and_not_lost_by_accident(console, page, client, model):
    assistant = playground(console, instructions="Old", metadata={"owner": "app"})
    console.field("Instructions").fill("New")
    console.choose("Model", "other")
    console.choose("Architecture", "Chatbot")
    model.will(refuses(400, "The back end is out of order"))
    say(console, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("out of order")
    assert (model.requests[0]["model"], text_of(model.requests[0]["messages"][0])) == ("other", "New")
    assert client.beta.assistants.retrieve(assistant.id) == assistant

    page.get_by_role("link", name="Threads").click()
    console.button("Stay").click()
    client.beta.assistants.update(assistant.id, name="Renamed elsewhere")
    save(console)
    saved = client.beta.assistants.retrieve(assistant.id)
    assert (saved.name, saved.instructions, saved.metadata) == ("Renamed elsewhere", "New", {"owner": "app"})
    assert saved.locum == {"architecture": "chatbot"}

    console.field("Name").fill("Doomed")
    console.button("Delete assistant").click()
    console.button("Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Assistants")
    assert assistant.id not in [listed.id for listed in client.beta.assistants.list()]


@pytest.fixture
def shop():
    orders = []

    async def order(request):
        orders.append(request.headers["x-key"])
        return web.Response(text="Order 17 is placed")

    async def spec(request):
        return web.json_response(
            {"openapi": "3.1.0", "paths": {"/orders": {"post": {"operationId": "order"}}}}
        )

    with web_server([web.get("/openapi.json", spec), web.post("/orders", order)]) as url:
        yield f"{url}/openapi.json", orders


def test_functions_take_outputs_and_tools_take_approval(console, page, model, shop):
    url, orders = shop
    playground(console, name="Shop")
    console.button("Add tool").click()
    page.get_by_role("menuitem", name="Function").click()
    dialog = page.get_by_role("dialog", name="Function")
    dialog.get_by_label("Name").fill("weather")
    console.field("Parameters").fill("{")
    console.button("Done").click()
    expect(dialog).to_contain_text("This is not a JSON object.")
    console.field("Parameters").fill('{"type": "object", "properties": {"city": {"type": "string"}}}')
    console.field("Parameters").blur()
    console.button("Done").click()

    console.button("Add tool").click()
    page.get_by_role("menuitem", name="OpenAPI service").click()
    console.field("Address").fill(url)
    console.field("Secret headers").fill("X-Key: very-secret")
    page.get_by_role("switch", name="Ask before each call").press("Space")
    console.check("server-tool")
    console.button("Done").click()
    save(console)

    order = ("order", {})
    model.will(calls(("weather", {"city": "Oslo"}), order), calls(order), says("Done"))
    say(console, "Order an umbrella if it rains")
    console.field("Output of weather").fill("Rain")
    expect(console.button("Submit")).to_be_disabled()
    page.get_by_role("radio", name="Deny").click()
    console.check("waiting")
    console.button("Submit").click()
    expect(console.button("Approve")).to_be_visible()
    assert orders == []
    console.button("Approve").click()
    expect(answer(page)).to_contain_text("Done")
    assert orders == ["very-secret"]
    assert "Rain" in map(text_of, model.requests[-1]["messages"])

    console.button("Code").click()
    expect(page.locator("pre")).to_contain_text('os.environ["TOOL_1_X_KEY"]')
    console.button("Close").click()
    console.button("Inspect run").click()
    timeline = page.get_by_role("list", name="Timeline")
    expect(timeline).to_contain_text("Denied")
    timeline.get_by_text("order", exact=True).last.click()
    expect(timeline).to_contain_text("Order 17 is placed")
    console.check("trace")
    assert "very-secret" not in page.content()


@pytest.mark.timeout(600)  # The first test on a machine prepares the sandbox's packages.
def test_code_gives_a_chart_and_a_download(console, page, model, tmp_path):
    (tmp_path / "sales.csv").write_text("month,units\nMay,3\nJune,4\n")
    playground(console, name="Analyst")
    page.get_by_role("switch", name="Code interpreter").press("Space")
    with page.expect_file_chooser() as chooser:
        console.button("Attach files").click()
    chooser.value.set_files(tmp_path / "sales.csv")
    expect(console.button("Download sales.csv")).to_be_visible()
    code = """import csv, matplotlib.pyplot as plt
sales = {row["month"]: int(row["units"]) for row in csv.DictReader(open("/mnt/data/sales.csv"))}
plt.bar(*zip(*sales.items()))
plt.show()
open("/mnt/data/größe.txt", "w").write(str(sum(sales.values())))"""
    model.will(
        calls(("code_interpreter", {"code": code})), says("See [the total](sandbox:/mnt/data/größe.txt).")
    )
    say(console, "Chart it")
    expect(answer(page).locator("img")).to_be_visible(timeout=500_000)
    expect(answer(page).locator("img")).not_to_have_js_property("naturalWidth", 0)
    assert downloaded(page, console.button("the total")) == ("größe.txt", b"7")
    console.check("chart")


@pytest.mark.parametrize("language", ["Python", "JavaScript"])
def test_the_code_for_the_screen_runs(language, console, page, server, model, tmp_path):
    awkward = 'Say "hi" \\ `${x}` {true} 😀\nnull'
    playground(console, tools=[WEATHER], extra_body={"locum": {"architecture": "assistant"}})
    console.field("Instructions").fill(awkward)
    say(console, awkward)
    expect(console.field("Output of weather")).to_be_visible()
    console.button("Code").click()
    page.get_by_role("radio", name=language).click()
    code = page.get_by_role("dialog").locator("pre").text_content()
    assert server.key not in code
    if language == "Python":
        console.check("code")
        command = [sys.executable, "-c", code]
    else:
        node, *_, sdk = node_command("openai-7")
        command = [node, "--input-type=module", "-e", code.replace('"openai"', f'"{sdk}"')]
    environment = {"PATH": os.environ["PATH"], "LOCUM_API_KEY": server.key}
    ran = subprocess.run(command, input="Sunny\n", env=environment, capture_output=True, text=True)
    assert ran.stdout.endswith("The tool said: Sunny"), ran.stderr
    assert model.requests[1] == model.requests[0]


def test_what_models_and_files_say_stays_text(console, page, server, model, tmp_path):
    hits = []

    async def note(request):
        hits.append(request.path)
        return web.Response()

    name = "<img src=x onerror=ran=1>.txt"
    (tmp_path / name).write_text("<script>ran = 1</script> The cellar key is under the blue stone.")
    with web_server([web.get("/{any:.*}", note)]) as url:
        markup = (
            f'<script>ran = 1</script> <img src="{url}/a" onerror="ran = 1"> <iframe src="{url}/b"></iframe>'
        )
        text = f"The cellar key is under the blue stone.【1】\n\n![plot]({url}/c) ![d][d]\n\n[d]: {url}/d\n\n"
        text += f"[one](javascript:ran=1) [two](data:text/html,x) [three](/console/projects)\n\n{markup}"
        model.will(calls(("file_search", {"query": "cellar key"})), says(text))
        playground(console, name=markup[:200], tools=[{"type": "file_search"}])
        drop(page, "Drop documents to search", tmp_path / name)
        expect(page.get_by_role("list", name="Files")).to_contain_text("Completed", timeout=90_000)
        say(console, markup)
        expect(answer(page)).to_contain_text(markup)
        expect(answer(page).get_by_role("link")).to_have_text(["Image: plot", "Image: d"])
        console.button(f"Source 1: {name}").click()
        expect(page.locator("blockquote")).to_contain_text("<script>ran = 1</script>")
        expect(page.locator("main, [role=dialog]").locator("img, script, iframe")).to_have_count(0)
        assert not page.evaluate("'ran' in window")
    assert hits == []


def test_markdown_that_is_nested_without_end_is_shown_as_it_is(console, page, model):
    model.will(says(">" * 5000 + " deep"))
    playground(console)
    say(console, "Go")
    expect(answer(page)).to_contain_text(">>> deep")


def test_an_assistant_runs_a_flow_with_inputs_and_citations(console, page, server, client, model, tmp_path):
    flow = {
        "name": "Look it up",
        "inputs": {"most_words": {"type": "integer", "default": 50}},
        "nodes": [
            {"id": "find", "type": "search", "query": "{{ input }}"},
            {
                "id": "write",
                "type": "prompt",
                "prompt": "In {{ inputs.most_words }} words",
                "sources": "find",
            },
        ],
        "edges": [{"from": "find", "to": "write"}],
    }
    server.http.post("/locum/flows", json=flow).raise_for_status()
    playground(console, name="Researcher")
    console.choose("Architecture", "Flow")
    console.choose("Flow", "Look it up")
    console.field("Most words").fill("12")
    drop(page, "Drop documents to search", document(tmp_path, "warranty.pdf", WARRANTY))
    expect(page.get_by_role("list", name="Files")).to_contain_text("Completed", timeout=90_000)
    save(console)
    model.will(says("Frost damage is not covered.【1】"))
    say(console, "Is frost covered?")
    console.button("Source 1: warranty.pdf").click()
    expect(page.locator("mark")).to_have_text("Frost damage is not covered.")
    assert "In 12 words" in text_of(model.requests[0]["messages"][-1])
    console.button("Close").click()
    console.check("flow-assistant")

    thread_id = page.url.partition("thread=")[2]
    (run,) = client.beta.threads.runs.list(thread_id)
    canvas = page.get_by_role("log").get_by_role("link", name="Open on the canvas")
    expect(canvas).to_have_attribute("href", f"/console/flows/runs/{thread_id}/{run.id}")


def test_the_page_outlasts_a_crash_of_the_server(console, page, model, start_server):
    console.expect_refusal(
        "ERR_INCOMPLETE_CHUNKED_ENCODING", "ERR_CONNECTION_REFUSED", "ERR_CONNECTION_RESET"
    )
    console.server = first = start_server(lease_seconds=LEASE)
    model.will(says("Half of", Gate()), says("The whole answer"))
    playground(console)
    say(console, "Go")
    expect(answer(page)).to_contain_text("Half of")
    first.stop(signal.SIGKILL)
    expect(page.get_by_text("The connection to Locum broke off.")).to_be_visible()
    start_server(lease_seconds=LEASE, port=urlsplit(first.url).port)
    expect(answer(page)).to_contain_text("The whole answer")
    expect(console.button("Send")).to_be_visible()
    page.close()
