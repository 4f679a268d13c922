import time
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.hosting.scenes import Team
from tests.support.conversation import WEATHER, Conversation
from tests.support.model import calls, refuses, says

_THREADS = """
    WITH project AS (SELECT id FROM projects WHERE name = $1),
    made AS (
        INSERT INTO threads (project_id, id, created_at, metadata, tool_resources)
        SELECT id, 'thread_' || n, 1798000000 + n, json_build_object('customer', 'c' || n), '{}'
        FROM project, generate_series(1, 10000) n ORDER BY n
        RETURNING project_id, id
    )
    INSERT INTO messages (project_id, id, thread_id, created_at, role, status, content, attachments, metadata)
    SELECT project_id, 'msg_' || id || '_' || n, id, 1798000000, 'user', 'completed',
        json_build_array(json_build_object('type', 'text', 'text', json_build_object(
            'value', 'Where is the parcel for ' || id || '? ' || repeat('It is late. ', 30)
        ))), '[]', '{}'
    FROM made, generate_series(1, 4) n
"""


@contextmanager
def working_at_most(page, seconds):
    """Counts the processor time of the page's thread, which other programs' load does not stretch."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    started = time.monotonic()
    yield
    metrics = {
        metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
    }
    session.detach()
    print(f"{metrics['TaskDuration']:.2f} s of work in {time.monotonic() - started:.2f} s")
    assert 0 < metrics["TaskDuration"] < seconds


def test_a_thread_is_found_inspected_and_rerun_from_an_edit(console, page, client, model):
    talk = Conversation(client, "Will it rain in Bergen?", name="Forecaster", tools=[WEATHER])
    client.beta.threads.update(talk.id, metadata={"customer": "c-1041"})
    model.will(calls(("weather", {"city": "Bergen"})), says("Yes, 14 mm today."), refuses(400, "No capacity"))
    talk.settled(talk.submit(talk.run(), "14 mm"))
    talk.say("And tomorow?")
    talk.run()
    talk.say("Hello?")

    console.open("/threads")
    page.get_by_role("searchbox").fill("IN BERGEN")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("row").last).to_contain_text("customer=c-1041")
    console.check("threads")
    page.get_by_role("link", name="Will it rain in Bergen?").click()
    runs = page.get_by_role("region", name="Runs")
    expect(runs.get_by_role("alert")).to_contain_text("No capacity")
    console.button("Inspect run").click()
    runs.get_by_text("weather", exact=True).click()
    expect(runs.locator("pre")).to_have_text(['{ "city": "Bergen" }', "14 mm"])
    expect(runs.get_by_role("listitem")).to_contain_text(["15 tokens", "Answer15 tokens"])
    console.check("thread")

    model.will(says("Dry."))
    console.button("Edit and rerun").nth(1).click()
    console.field("Message").fill("And tomorrow?")
    expect(page.get_by_role("dialog")).to_contain_text("Forecaster")
    console.button("Rerun as a new thread").click()
    expect(page.get_by_role("article")).to_have_text(
        ["Will it rain in Bergen?", "Yes, 14 mm today.", "And tomorrow?", "Dry.Inspect run"]
    )
    assert talk.id not in page.url
    assert talk.texts()[2:] == ["And tomorow?", "Hello?"]

    console.button("Delete thread").click()
    console.button("Delete").click()
    page.get_by_role("searchbox").fill(f"rerun_of={talk.id}")
    expect(page.get_by_text("No thread matches")).to_be_visible()


def test_a_key_that_may_not_inspect_is_told_so(console, page, server):
    console.expect_refusal(403)
    console.open("/threads", key=Team(server).secret)
    expect(page.get_by_role("alert")).to_contain_text("right to inspect")


def test_ten_thousand_threads(console, page, server, cluster):
    team = Team(server, may_inspect=True)
    cluster.fetch(server.settings["database_url"], _THREADS, team.name)
    requests = []
    page.on("request", lambda request: "/v1/" in request.url and requests.append(request.url))
    console.open("/threads", key=team.secret)
    expect(page.locator("tbody tr")).to_have_count(50)
    assert len(requests) <= 3
    with working_at_most(page, 2):
        console.button("Show more").click()
        expect(page.locator("tbody tr")).to_have_count(100)
    with working_at_most(page, 2):
        page.get_by_role("searchbox").fill("parcel for thread_7?")
        expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="customer=c7 ").click()
    expect(page.get_by_role("article")).to_have_count(4)
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("parcel for thread_7?")


def test_a_thread_of_two_thousand_messages(console, page, client, model):
    text = "Step {} has a **bold** claim and `code`:\n\n- one\n- two"
    messages = [{"role": ("user", "assistant")[n % 2], "content": text.format(n)} for n in range(2000)]
    thread = client.beta.threads.create(messages=messages)
    assistant = client.beta.assistants.create(model="gpt-4o", tools=[WEATHER])
    console.open(f"/assistants/{assistant.id}?thread={thread.id}")
    shown = page.locator("article")
    expect(shown).to_have_count(100)
    expect(shown.last).to_be_in_viewport()
    for count in range(200, 2000, 100):
        page.get_by_text("Show earlier messages").dispatch_event("click")
        expect(shown).to_have_count(count)
    with working_at_most(page, 2):
        page.get_by_text("Show earlier messages").dispatch_event("click")
        expect(shown).to_have_count(2000)
    expect(shown.first).to_contain_text("Step 0 ")

    model.will(says(*["word "] * 300, "end"))
    with working_at_most(page, 2):
        page.get_by_placeholder("Write a message").press_sequentially("Twenty letters typed")
    with working_at_most(page, 4):
        page.keyboard.press("Enter")
        expect(shown.last).to_contain_text("word end")
        expect(shown).to_have_count(2002)
        expect(page.get_by_text("Inspect run")).to_be_visible()
    expect(shown.last).to_be_in_viewport()


def test_a_trace_of_five_hundred_entries(console, page, server):
    node = {"id": "double", "type": "template", "each": "inputs.numbers", "template": "{{ item * 2 }}"}
    numbers = {"type": "array", "default": list(range(500))}
    flow = {"name": "Wide", "inputs": {"numbers": numbers}, "nodes": [node | {"max_items": 500}]}
    flow_id = server.http.post("/locum/flows", json=flow).raise_for_status().json()["id"]
    talk = Conversation(
        server.client, "Go", extra_body={"locum": {"architecture": "flow", "flow_id": flow_id}}
    )
    talk.run()
    console.open(f"/threads/{talk.id}")
    with working_at_most(page, 3):
        page.get_by_text("double", exact=True).click()
        page.get_by_text("double · item 500").click()
        expect(page.locator(".timeline .timeline > li")).to_have_count(500)
        expect(page.locator(".timeline .timeline pre")).to_have_text(["998"])
