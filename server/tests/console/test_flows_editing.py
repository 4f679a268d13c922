"""Drawing and drafting flows on the canvas."""

import json
import re
from itertools import pairwise

from playwright.sync_api import expect

from tests.console.scenes import save
from tests.flows import scenes as flows
from tests.support.model import says, text_of


def node(page, id):
    return page.locator(f".react-flow__node[data-id={id}]")


def add(console, kind):
    console.button("Add node").click()
    console.page.get_by_role("menuitem", name=kind, exact=True).click()
    expect(console.page.get_by_role("heading", name=kind.lower(), exact=True)).to_be_visible()


def stored(console):
    console.page.wait_for_url(re.compile(r"/flows/flow_(?!research)"))
    return flows.ok(console.server.http.get("/locum" + console.page.url.removeprefix(console.url)))


def lies_in(inner, outer):
    return all(
        outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


def test_a_flow_is_drawn_mended_and_saved(console, page):
    console.open("/flows")
    expect(page.get_by_role("heading", name="Research")).to_be_visible()
    console.check("flows")
    page.get_by_role("link", name="New flow").click()
    console.field("Name").fill("Every kind")
    kinds = ["Search", "Prompt", "Tool", "Code", "Template", "Flow"]
    for kind in kinds:
        add(console, kind)
    console.button("Delete node").click()
    expect(node(page, "flow")).to_be_hidden()
    console.button("Undo").click()
    node(page, "flow").click()
    page.keyboard.press("Delete")
    page.keyboard.press("Control+z")
    console.button("Redo").click()
    expect(page.get_by_text("At most 1 model call")).to_be_visible()

    node(page, "prompt").click()
    console.field("Prompt").press_sequentially("{{ serch }}")
    expect(node(page, "prompt")).to_contain_text("1 problem")
    expect(console.field("Prompt")).to_have_accessible_description(re.compile("'serch'"))
    node(page, "tool").locator(".source").drag_to(node(page, "prompt").locator(".target"))
    expect(page.get_by_text("At most 3 model calls")).to_be_visible()

    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(console.field("Prompt")).to_have_value("{{ input }}")
    expect(console.button("1 problem")).to_be_hidden()

    node(page, "tool").locator(".source").drag_to(node(page, "prompt").locator(".target"))
    page.get_by_role("button", name="Loop from tool to prompt").click()
    console.field("Most passes").fill("11")
    console.field("Repeat while").fill("not tool")
    expect(console.field("Most passes")).to_have_accessible_description(re.compile("10"))
    console.check("flow-loop")
    console.field("Most passes").fill("4")
    page.mouse.click(300, 700)
    expect(page.get_by_text("At most 4 model calls")).to_be_visible()

    page.get_by_test_id("rf__edge-3").click(force=True)
    expect(page.get_by_text("template waits for code")).to_be_visible()
    page.keyboard.press("Delete")
    expect(console.button("1 problem")).to_be_visible()

    page.keyboard.press("Control+z")
    console.button("Add input").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("tone")
    dialog.get_by_label("Default").fill("dry")
    console.button("Done").click()
    save(console)
    flow = stored(console)
    assert [each["type"] for each in flow["nodes"]] == [kind.lower() for kind in kinds[:-1]]
    assert flow["edges"] == [
        *(flows.edge(a.lower(), b.lower()) for a, b in pairwise(kinds[:-1])),
        flows.loop("tool", "prompt", 4, "not tool"),
    ]
    assert (flow["name"], flow["inputs"]) == ("Every kind", {"tone": {"type": "string", "default": "dry"}})

    node(page, "code").hover()
    page.mouse.down()
    page.mouse.move(900, 500, steps=5)
    page.mouse.up()
    save(console)
    assert len({each["position"]["x"] for each in stored(console)["nodes"]}) == 2
    console.button("Lay out automatically").click()
    save(console)
    assert stored(console)["nodes"] == flow["nodes"]


def test_the_keyboard_adds_connects_and_saves(console, page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(target, key="Tab"):
        for _ in range(30):
            press(key)
            if target.evaluate("(element) => element === document.activeElement"):
                return
        raise AssertionError(f"{key} does not reach {target}")

    console.open("/flows/new")
    tab_to(console.button("Add node"))
    for name in ("prompt", "prompt_2"):
        press("Enter")
        expect(page.get_by_role("menuitem", name="Prompt")).to_be_focused()
        press("Enter")
        expect(node(page, name)).to_be_visible()
        expect(console.button("Add node")).to_be_focused()
    tab_to(node(page, "prompt_2"))
    press("Enter")
    expect(page.get_by_role("heading", name="prompt_2")).to_be_focused()
    tab_to(console.field("Id"))
    page.keyboard.type("critic")
    tab_to(console.button("Connect to"))
    press("Enter")
    expect(page.get_by_role("menuitem", name="prompt")).to_be_focused()
    press("Enter")
    expect(console.button("Connect to")).to_be_focused()
    press("Escape")
    expect(node(page, "critic")).to_be_focused()
    tab_to(console.button("Save"), "Shift+Tab")
    press("Enter")
    assert stored(console)["edges"] == [
        flows.edge("prompt", "critic"),
        {"from": "critic", "to": "prompt", "loop": {"max_iterations": 3}},
    ]


def test_loops_are_drawn_around_their_nodes_and_no_others(console, page, server):
    names = ["outline", "write", "check", "polish", "review", "publish"]
    loops = [flows.loop("review", "outline", 2), flows.loop("check", "write", 3, "not check")]
    document = flows.chain(*(flows.prompt(name, "{{ input }}") for name in names), loops=loops)
    document["nodes"].append(flows.prompt("aside", "{{ input }}"))
    document["edges"] += [flows.edge("write", "aside"), flows.loop("polish", "polish", 2)]
    flow = flows.save(server, document)
    console.open(f"/flows/{flow['id']}")
    expect(page.get_by_text("At most 22 model calls")).to_be_visible()
    boxes = {name: node(page, name).bounding_box() for name in [*names, "aside"]}
    frames = [frame.bounding_box() for frame in page.locator(".loop-frames rect").all()]
    held = [[name for name, box in boxes.items() if lies_in(box, frame)] for frame in frames]
    assert held == [names[:-1], ["write", "check"], ["polish"]]
    assert all(lies_in(frame, frames[0]) for frame in frames)
    console.check("flow-nested")

    node(page, "check").click()
    console.field("Id").fill("proof")
    console.field("Id").press("Enter")
    expect(page.get_by_role("button", name="while not proof")).to_be_visible()
    console.button("Close details").click()

    console.expect_refusal(409)
    flows.ok(server.http.post(f"/locum/flows/{flow['id']}", json={"name": "Theirs"}))
    console.field("Name").fill("Mine")
    console.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("The flow has changed")
    console.button("Save a copy").click()
    expect(page.get_by_text("Unsaved")).to_be_hidden()
    assert stored(console)["name"] == "Mine"
    console.button("Delete flow").click()
    console.button("Delete").click()
    expect(page.get_by_role("link", name="Theirs")).to_be_visible()
    expect(page.get_by_role("link", name="Mine")).to_be_hidden()


def test_a_draft_is_shown_before_it_is_kept(console, page, model):
    changed = json.loads(json.dumps(flows.POLISH))
    changed["nodes"].append(flows.prompt("french", "Translate: {{ draft }}"))
    changed["edges"].append(flows.edge("review", "french"))
    model.will(*[says("{}")] * 3, says(json.dumps(flows.POLISH)), says(json.dumps(changed)))
    console.expect_refusal(400)
    console.open("/flows")
    console.button("Draft from a description").click()
    console.field("What should the flow do?").fill("Write, and polish")
    console.button("Draft").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("wrote no valid flow")
    console.button("Draft").click()
    expect(dialog).to_contain_text("At most 6 model calls")
    console.button("Keep this draft").click()
    expect(page.get_by_text("Unsaved")).to_be_visible()

    console.button("Change from a description").click()
    console.field("What should change?").fill("Translate it")
    console.button("Draft").click()
    dialog.get_by_role("button", name=re.compile("french .* New")).click()
    expect(dialog).to_contain_text("Translate: {{ draft }}")
    assert "Judge: {{ draft }}" in text_of(model.requests[-1]["messages"][-1])
    expect(node(page.get_by_role("main", include_hidden=True), "french")).to_have_count(0)
    console.check("flow-draft")
    console.button("Keep this draft").click()
    console.button("Undo").click()
    expect(node(page, "french")).to_be_hidden()
    console.button("Redo").click()
    console.button("Save and run").click()
    console.field("Message").fill("tides")
    console.button("Start").click()
    expect(page.get_by_role("article", name="Assistant")).to_contain_text("Write about tides")
    expect(node(page, "french")).to_contain_text("Completed")
    expect(page.get_by_role("button", name="Pass 3 of 3")).to_be_visible()
