"""Pausing, editing, running again, and crashes."""

import pytest

from tests.durability.scenes import LEASE
from tests.flows.scenes import (
    Flowing,
    bracketing,
    chain,
    edge,
    loop,
    ok,
    prompt,
    prompts,
    refusal,
    save,
    template,
)
from tests.support.conversation import MESSAGE, START, WEATHER, Conversation, eventually, names, until
from tests.support.model import Gate, says

THREE = chain(prompt("a", "one"), prompt("b", "two {{ a }}"), prompt("c", "three {{ b }}"))


@pytest.fixture
def gate(model):
    bracketing(model, two=(gate := Gate()))
    return gate


def test_a_stream_goes_on_after_a_pause_and_an_edit(server, model, gate):
    document = {**THREE, "nodes": [prompt("side", "side"), *THREE["nodes"]]}
    talk = Flowing(server, document)

    with talk.start(stream=True) as stream:
        events = until(stream, "thread.run.in_progress")
        run = events[-1].data
        talk.pause_at(run, gate)
        assert talk.read(run).status == "in_progress"
        assert talk.statuses(run) == {"side": "completed", "a": "completed", "b": "completed"}

        ok(talk.post(run, "edit", node="a", output="mine"))
        eventually(lambda: not talk.state(run)["pending_edits"])
        assert talk.statuses(run) == {"side": "completed", "a": "completed", "b": "cancelled"}
        ok(talk.post(run, "resume"))
        events += stream

    assert names(events) == [*START, *MESSAGE, "run.completed"]
    assert talk.texts()[-1] == "[three [two mine]]"
    assert sorted(prompts(model)) == ["one", "side", "three [two mine]", "two [one]", "two mine"]
    assert talk.trace(run)["a"]["origin"] == "edited"


def test_an_edit_made_while_a_node_is_under_way_is_not_lost(server, model, gate):
    talk = Flowing(server, THREE)
    run = talk.start()
    gate.wait_until_reached()

    ok(talk.post(run, "pause"))
    ok(talk.post(run, "edit", node="b", settings={"prompt": "deux {{ a }}"}))
    ok(talk.post(run, "resume"))
    gate.open()

    assert talk.answer(run) == "[three [deux [one]]]"
    saved = ok(talk.post(run, "save", name="mine"))
    assert (saved["name"], saved["nodes"][1]["prompt"]) == ("mine", "deux {{ a }}")
    assert Flowing(server, saved["id"]).answer() == "[three [deux [one]]]"
    assert talk.answer() == "[three [two [one]]]"


def test_editing_one_item_inside_a_sub_flow_redoes_only_what_follows(server, model, gate):
    inner = save(server, chain(prompt("x", "x{{ input }}"), prompt("y", "y{{ x }}")))
    many = {"id": "many", "type": "flow", "flow_id": inner["id"], "each": "[1, 2]", "input": "{{ item }}"}
    talk = Flowing(server, chain(many, prompt("b", "two {{ many | join }}")))
    run = talk.start()
    talk.pause_at(run, gate)
    model.requests.clear()

    ok(talk.post(run, "edit", entry="many#1/x", output="!"))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "[two [y[x1]][y!]]"
    assert prompts(model) == ["y!", "two [y[x1]][y!]"]


def test_a_verdict_and_an_input_can_be_changed(server, gate):
    count = template("n", "{{ iteration }}")
    last = prompt("b", "two {{ history.n | join }}")
    document = chain(
        count, last, loops=[loop("n", "n", 9, "n < inputs.most")], inputs={"most": {"default": 2}}
    )
    talk = Flowing(server, document)
    run = talk.start()
    talk.pause_at(run, gate)

    ok(talk.post(run, "edit", entry="n>n@2", output={"again": True}, inputs={"most": 4}))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "[two 1234]"
    assert ok(talk.post(run, "save"))["inputs"] == {"most": {"default": 4}}


@pytest.mark.parametrize("kind", ["each", "flow", "loop"])
def test_a_changed_input_reaches_what_comes_straight_after_the_pause(server, gate, kind):
    first, inputs = prompt("a", "two"), {"n": {"default": 1}}
    inner = save(server, chain(template("t", "{{ range(input) }}")))
    document = {
        "each": chain(first, template("b", "{{ item }}", each="range(inputs.n)")),
        "flow": chain(first, {"id": "b", "type": "flow", "flow_id": inner["id"], "input": "{{ inputs.n }}"}),
        "loop": chain(
            first, loops=[loop("a", "a", 9, "iteration < inputs.n")], output="{{ range(history.a | length) }}"
        ),
    }[kind]
    talk = Flowing(server, {**document, "inputs": inputs})
    run = talk.start()
    talk.pause_at(run, gate)

    ok(talk.post(run, "edit", inputs={"n": 3}))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "[0,1,2]"


def test_new_settings_apply_to_the_last_pass_of_a_loop_that_was_cut_short(server, gate):
    talk = Flowing(server, chain(template("n", "old"), prompt("b", "two {{ n }}"), loops=[loop("n", "n", 3)]))
    run = talk.start()
    talk.pause_at(run, gate)

    ok(talk.post(run, "edit", entry="n>n@2", output={"again": False}))
    for text in ("newer", "newest"):
        ok(talk.post(run, "edit", node="n", settings={"template": text}))
        ok(talk.post(run, "edit", entry="n>n@2", output={"again": False}))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "[two newest]"
    assert talk.trace(run)["n@1"]["output"] == "old"


def test_an_added_source_reaches_a_sub_flow_that_ran_for_each_item(server, gate):
    inner = save(server, chain(template("t", "{{ added | length }}")))
    many = {"id": "many", "type": "flow", "flow_id": inner["id"], "each": "[1, 2]"}
    talk = Flowing(server, chain(many, prompt("b", "two {{ many | join }}")))
    run = talk.start()
    talk.pause_at(run, gate)

    ok(talk.post(run, "sources", text="More."))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "[two 11]"


def test_a_rerun_goes_on_from_a_node_that_only_a_sub_flow_had_reached(server):
    inner = save(server, chain(template("last", "inner")))
    document = chain({"id": "sub", "type": "flow", "flow_id": inner["id"]}, template("last", "outer"))
    talk = Flowing(server, document, locum={"budget": {"executions": 1}})

    assert talk.answer(talk.rerun(talk.run(), node="last")) == "outer"


def test_a_run_that_waits_for_its_client_can_be_edited(server):
    ask = {"id": "ask", "type": "tool", "tool": "weather", "arguments": {"city": "{{ a }}"}}
    talk = Flowing(server, chain(template("a", "Oslo"), ask), tools=[WEATHER])
    run = talk.run()

    assert ok(talk.post(run, "pause"))["status"] == "paused"
    ok(talk.post(run, "edit", node="a", output="Rome"))
    ok(talk.post(run, "resume"))
    run = talk.settled(talk.submit(run, "cold"))

    assert run.required_action.submit_tool_outputs.tool_calls[0].function.arguments == '{"city":"Rome"}'
    assert talk.answer(talk.submit(run, "warm")) == "warm"


def test_time_that_runs_out_while_pausing_loses_nothing(server, gate):
    document = chain(
        template("a", "kept"), prompt("b", "two"), partial_output="{{ a }}", budget={"seconds": 2}
    )
    talk = Flowing(server, document)
    run = talk.start()
    gate.wait_until_reached()
    talk.post(run, "pause")
    assert gate.abandoned.wait(30)

    talk.post(run, "resume")

    assert talk.answer(run).startswith("kept\n\n[The flow stopped early")


def test_what_cannot_be_steered_is_refused(server, gate):
    talk = Flowing(server, chain(prompt("a", "two"), prompt("b", "x", schema={"type": "object"})))
    run = talk.start()
    assert "Pause the run" in refusal(talk.post(run, "edit", node="a", output="x"))
    assert "Pause the run" in refusal(talk.post(run, "sources", text="x"))
    assert "has ended" in refusal(talk.post(run, "rerun", node="a"))
    talk.pause_at(run, gate)

    for body, words in (
        ({"node": "a"}, "needs an 'output'"),
        ({"output": 1}, "Name a 'node'"),
        ({"node": "b", "output": 1}, "has not reached"),
        ({"entry": "z@1", "output": 1}, "no entry 'z@1'"),
        ({"node": "z", "settings": {}}, "no node 'z'"),
        ({"node": "a", "settings": {"prompt": "{{ z }}"}}, "reads 'z'"),
        ({"node": "a", "settings": {"id": "z"}}, "cannot change"),
        ({"inputs": {"z": 1}}, "no input 'z'"),
    ):
        assert words in refusal(talk.post(run, "edit", **body))
    assert "needs a 'url'" in refusal(talk.post(run, "sources", title="x"))

    talk.cancel(run)
    assert talk.settled(run).status == "cancelled"
    assert "cannot be paused" in refusal(talk.post(run, "pause"))
    plain = Conversation(server.client, "Hi")
    assert "not the run of a flow" in refusal(
        server.http.get(f"/locum/threads/{plain.id}/runs/{plain.run().id}/flow"), 404
    )


def test_an_answer_that_is_going_out_cannot_be_paused(server, model):
    model.will(says("Half", gate := Gate(), " done"))
    talk = Flowing(server, chain(prompt("a", "x")))
    with talk.start(stream=True) as stream:
        run = until(stream, "thread.message.delta")[0].data
        assert "giving its answer" in refusal(talk.post(run, "pause"))
        gate.open()
    assert talk.answer(run) == "Half done"


def test_a_rerun_reuses_what_came_before(server, model):
    bracketing(model)
    nodes = [
        prompt("a", "{{ input }}"),
        prompt("side", "side"),
        prompt("b", "b{{ iteration }}"),
        template("c", "{{ a }}{{ history.b | join }}"),
    ]
    talk = Flowing(server, {"nodes": nodes, "edges": [edge("a", "b"), edge("b", "c"), loop("b", "b", 3)]})
    first = talk.run()
    talk.say("something else")
    model.requests.clear()

    second = talk.rerun(first, entry="b@2")
    assert talk.answer(second) == "[go][b1][b2][b3]"
    assert prompts(model) == ["b2", "b3"]
    assert talk.read(second).usage.total_tokens == 30
    reused = {key for key, entry in talk.trace(second).items() if entry["origin"] == "reused"}
    assert (reused, talk.state(second)["rerun_of"]) == ({"a", "side", "b@1", "b>b@1"}, first.id)

    assert talk.answer(talk.rerun(second, node="b", settings={"prompt": "B"})) == "[go][B][B][B]"
    assert talk.answer(talk.rerun(first, node="a", output="!")) == "![b1][b2][b3]"
    assert talk.answer(talk.rerun(first, node="a")).startswith("[go]")


def test_a_failed_run_can_be_mended(server, model):
    bracketing(model)
    talk = Flowing(server, chain(prompt("a", "one"), template("b", "{{ a + 1 }}")))

    mended = talk.rerun(talk.run(), node="b", settings={"template": "{{ a ~ 1 }}"})

    assert talk.answer(mended) == "[one]1"
    assert len(model.requests) == 1


def test_after_a_crash_finished_nodes_do_not_run_again_and_a_pause_holds(
    start_server, model, cluster, database_url
):
    stuck, gate = Gate(), Gate()
    bracketing(model, b2=stuck, two=gate)
    first = start_server(lease_seconds=LEASE, max_loop_iterations=11)
    each = prompt("all", "{{ item ~ iteration }}", each="['a', 'b']", concurrency=1, when="iteration < 3")
    crashed = Flowing(
        first,
        chain(each, template("t", "{{ history.all | flatten | join }}"), loops=[loop("all", "all", 11)]),
    )
    paused = Flowing(first, THREE)
    crashing, resting = crashed.start(), paused.start()
    paused.pause_at(resting, gate)
    stuck.wait_until_reached()

    first.process.kill()
    first.process.wait()
    stuck.open()
    cluster.fetch(database_url, f"UPDATE runs SET expires_at = 1 WHERE id = '{resting.id}'")
    second = start_server(lease_seconds=LEASE)
    crashed.move_to(second)
    paused.move_to(second)

    assert crashed.answer(crashing) == "[a1][b1][a2][b2]"
    assert crashed.read(crashing).usage.total_tokens == 60
    eventually(lambda: paused.read(resting).expires_at > 1)
    assert (paused.read(resting).status, paused.state(resting)["status"]) == ("in_progress", "paused")
    ok(paused.post(resting, "resume"))
    assert paused.answer(resting) == "[three [two [one]]]"
    assert sorted(prompts(model)) == ["a1", "a2", "b1", "b2", "b2", "one", "three [two [one]]", "two [one]"]
