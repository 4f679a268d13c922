"""What a client sees of a flow's run, and what each kind of node does."""

import json

import pytest

from tests.flows.scenes import (
    POLISH,
    Flowing,
    bracketing,
    chain,
    edge,
    loop,
    ok,
    prompt,
    prompts,
    save,
    template,
)
from tests.support.conversation import MESSAGE, START, WEATHER, eventually, names, until
from tests.support.model import Gate, refuses, says


def test_a_loop_reads_the_last_pass_and_stops_when_its_condition_fails(server, model):
    verdicts = [json.dumps({"again": again, "advice": "Be brief."}) for again in (True, False)]
    model.will(says("first"), says(verdicts[0]), says("second"), says(verdicts[1]))
    talk = Flowing(server, POLISH, "tides")

    run = talk.run()

    assert talk.texts() == ["tides", "second"]
    assert prompts(model) == [
        "Write about tides. ",
        "Judge: first",
        "Write about tides. Be brief.",
        "Judge: second",
    ]
    assert run.usage.total_tokens == 60
    assert [step.type for step in talk.steps(run)] == ["message_creation"]
    trace = talk.trace(run)
    assert list(trace) == ["draft@1", "review@1", "review>draft@1", "draft@2", "review@2", "review>draft@2"]
    assert trace["review>draft@2"]["output"] == {"again": False, "reason": "condition"}
    second = trace["draft@2"]
    assert (second["iteration"], second["input"]) == ([2], {"prompt": "Write about tides. Be brief."})
    assert second["usage"]["total_tokens"] == 15
    assert second["started_at"] <= second["ended_at"]
    state = talk.state(run)
    assert (state["status"], state["spent"]["executions"], state["spent"]["tokens"]) == ("ended", 4, 60)


def test_a_loop_stops_at_its_cap(server, model):
    talk = Flowing(server, POLISH)

    run = talk.run()

    assert len(model.requests) == 6
    assert talk.trace(run)["review>draft@3"]["output"] == {"again": False, "reason": "max_iterations"}


@pytest.mark.parametrize(("output", "start", "end"), [(None, "", ""), ("{{ a }}: {{ b }}!", "one: ", "!")])
def test_the_last_prompt_streams(server, model, output, start, end):
    gate = Gate()
    model.will(says("one"), says("Hello", gate, " there"))
    talk = Flowing(server, chain(prompt("a", "x"), prompt("b", "{{ a }}"), output=output))

    with talk.start(stream=True) as stream:
        events = until(stream, "thread.message.delta")
        assert events[-1].data.delta.content[0].text.value == f"{start}Hello"
        gate.open()
        events += stream

    assert names(events) == [*START, *MESSAGE, "run.completed"]
    assert talk.texts()[-1] == f"{start}Hello there{end}"


def test_a_branch_does_not_wait_for_a_slow_one(server, model):
    slow, late = Gate(), Gate()
    bracketing(model, slow=slow, late=late)
    nodes = [
        prompt("a", "slow"),
        prompt("b", "quick"),
        prompt("c", "late {{ b }}"),
        template("d", "{{ a }}{{ c }}"),
    ]
    talk = Flowing(server, {"nodes": nodes, "edges": [edge("a", "d"), edge("b", "c"), edge("c", "d")]})

    run = talk.start()
    slow.wait_until_reached()
    late.wait_until_reached()
    late.open()
    slow.open()

    assert talk.answer(run) == "[slow][late [quick]]"


def test_each_keeps_order_and_its_bound(server, model):
    gates = {name: Gate() for name in "abc"}
    bracketing(model, **gates)
    node = prompt("all", "{{ item }} {{ index }}", each="input | split", concurrency=2, when="item != 'x'")
    talk = Flowing(server, chain(node), "a b x c")

    run = talk.start()
    gates["a"].wait_until_reached()
    gates["b"].wait_until_reached()
    assert set(talk.trace(run)) == {"all", "all#0", "all#1"}
    gates["b"].open()
    gates["c"].open()
    eventually(lambda: talk.statuses(run).get("all#3") == "completed")
    gates["a"].open()

    assert json.loads(talk.answer(run)) == ["[a 0]", "[b 1]", None, "[c 3]"]


def test_a_run_keeps_the_versions_that_it_started_on(server, model):
    gate = Gate()
    bracketing(model, wait=gate)
    inner = save(server, chain(template("t", "old {{ input }} {{ inputs.n }}"), inputs={"n": {"default": 1}}))
    sub = {
        "id": "sub",
        "type": "flow",
        "flow_id": inner["id"],
        "input": "{{ a }}",
        "inputs": {"n": "{{ 1 + 1 }}"},
    }
    talk = Flowing(server, chain(prompt("a", "wait"), sub))

    run = talk.start()
    gate.wait_until_reached()
    ok(server.http.post(f"/locum/flows/{inner['id']}", json={"nodes": [template("t", "new")]}))
    ok(server.http.post(f"/locum/flows/{talk.flow_id}", json={"output": "Now {{ sub }}"}))
    gate.open()

    assert talk.answer(run) == "old [wait] 2"
    assert talk.trace(run)["sub/t"]["parent_id"] == "sub"
    assert talk.answer() == "Now new"


def test_a_clients_functions_are_asked_together_and_nothing_runs_twice(server, model):
    bracketing(model)
    ask = {"id": "ask", "type": "tool", "tool": "weather", "each": "['Oslo', 'Rome']"}
    ask["arguments"] = {"city": "{{ item }}", "days": "{{ iteration }}"}
    total = template("total", "{{ history.ask | flatten | map(attribute='degrees') | sum }}")
    talk = Flowing(server, chain(prompt("a", "x"), ask, total, loops=[loop("ask", "a", 2)]), tools=[WEATHER])

    run = talk.run()
    for days in (1, 2):
        asked = [call.function for call in run.required_action.submit_tool_outputs.tool_calls]
        assert [(f.name, json.loads(f.arguments)) for f in asked] == [
            ("weather", {"city": city, "days": days}) for city in ("Oslo", "Rome")
        ]
        run = talk.settled(talk.submit(run, '{"degrees": 1}', '{"degrees": 20}'))

    assert talk.answer(run) == "42"
    assert len(model.requests) == 2
    assert talk.state(run)["spent"]["executions"] == 7


def test_a_failure_names_its_node_unless_that_is_optional(server, model):
    model.behaviour = lambda request: refuses(400, "No.")
    failing = Flowing(server, chain(template("a", "x"), prompt("b", "x", each="[1]")))
    going_on = Flowing(server, chain(prompt("b", "x", optional=True), template("c", "<{{ b }}>")))

    run = failing.run()

    assert run.status == "failed"
    assert run.last_error.message.startswith("Node 'b#0' failed.")
    assert failing.statuses(run) == {"a": "completed", "b#0": "failed", "b": "failed"}
    assert going_on.answer() == "<>"


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (template("a", "{{ 'a' * 10**9 }}"), "more than 4,000,000 characters"),
        (template("a", "x", each="input"), "did not give a list"),
        (template("a", "x", each="range(5)", max_items=4), "Raise 'max_items' from 4"),
        (prompt("a", "x", sources="[3]"), "not a list of objects"),
        ({"id": "a", "type": "tool", "tool": "weather"}, "not one of the run's functions"),
        ({"id": "a", "type": "search", "query": "x", "vector_store_ids": ["vs_x"]}, "No vector store found"),
        (template("a", "{{ 'a' * 3900000 }}", each="range(20)", concurrency=1), "pass 64 MiB"),
        (template("a", " "), "output is empty"),
    ],
)
def test_what_cannot_run_says_why(server, node, cause):
    assert cause in Flowing(server, chain(node)).run().last_error.message


def test_text_from_users_and_models_is_never_a_template(server, model):
    model.will(says("{{ 9**9**9 }}"))
    inner = save(server, chain(template("t", "{{ input }}")))
    sub = {"id": "b", "type": "flow", "flow_id": inner["id"], "input": "{{ input }} {{ a }}"}

    answer = Flowing(server, chain(prompt("a", "{{ input }}"), sub), "{{ 7 * 7 }}\0").answer()

    assert answer == "{{ 7 * 7 }}\0 {{ 9**9**9 }}"


def test_the_input_is_whole_and_the_conversation_is_there(server):
    talk = Flowing(
        server, chain(template("a", "{{ conversation | map(attribute='role') | join }} {{ input | length }}"))
    )
    talk.run()
    talk.say("x" * 50_000)

    assert talk.answer() == "userassistant 50000"


def test_a_node_has_its_own_settings(server, model):
    own = prompt("a", "x", system="Be {{ inputs.mood }}.", model="other", temperature=0.25, max_tokens=7)
    document = chain(own, prompt("b", "y"), inputs={"mood": {"type": "string"}})

    Flowing(server, document, locum={"inputs": {"mood": "kind"}}, instructions="Be terse.").answer()

    first, second = model.requests
    assert (first["model"], first["temperature"], first["max_tokens"]) == ("other", 0.25, 7)
    assert [request["messages"][0]["content"] for request in (first, second)] == ["Be kind.", "Be terse."]


@pytest.mark.parametrize(
    ("budget", "calls", "named"), [({"executions": 3}, 3, "3 executions"), ({"tokens": 40}, 3, "40 tokens")]
)
def test_a_spent_budget_ends_with_what_there_is(server, model, budget, calls, named):
    model.will(says("first"), says('{"again": true}'), says("second"))
    talk = Flowing(server, POLISH, locum={"budget": budget})

    run = talk.run()

    assert talk.answer(run) == f"second\n\n[The flow stopped early: its budget of {named} is spent.]"
    assert len(model.requests) == calls
    assert talk.state(run)["exhausted"] == next(iter(budget))


def test_time_that_runs_out_stops_a_node_under_way(server, model):
    gate = Gate()
    bracketing(model, stuck=gate)
    talk = Flowing(server, chain(template("a", "So far."), prompt("b", "stuck"), budget={"seconds": 2}))

    run = talk.start()

    assert talk.answer(run) == "So far.\n\n[The flow stopped early: its budget of 2 seconds is spent.]"
    assert talk.statuses(run) == {"a": "completed", "b": "cancelled"}


@pytest.mark.parametrize("fault", [{"when": "1 / 0"}, {"each": "1"}])
def test_an_optional_node_that_cannot_begin_spends_the_budget(server, fault):
    document = chain(template("a", "x", optional=True, **fault), loops=[loop("a", "a", 9)], output="Done")

    answer = Flowing(server, document, locum={"budget": {"executions": 2}}).answer()

    assert answer == "[The flow stopped early: its budget of 2 executions is spent.]"


def test_a_partial_output_that_lacks_a_value_does_not_fail_the_run(server):
    document = chain(template("a", "So far."), template("b", 1), partial_output="{{ b + 1 }}")

    assert Flowing(server, document, locum={"budget": {"executions": 1}}).answer().startswith("So far.")


def test_an_answer_whose_opening_depends_on_it_is_said_once(server, model):
    model.will(says("Hello"))

    talk = Flowing(server, chain(prompt("a", "x"), output="{{ history.a | length }}: {{ a }}"))

    assert talk.answer() == "1: Hello"


def test_the_client_is_not_asked_to_act_for_a_sub_flow_that_has_failed(server, model):
    model.will(says(gate := Gate(), "x"))
    nodes = [
        {"id": "ask", "type": "tool", "tool": "weather"},
        prompt("a", "x"),
        template("b", "{{ 1 / 0 }}"),
    ]
    inner = save(server, {"nodes": nodes, "edges": [edge("a", "b")]})
    sub = {"id": "sub", "type": "flow", "flow_id": inner["id"], "optional": True}
    talk = Flowing(server, chain(sub, output="Done"), tools=[WEATHER])
    run = talk.start()
    eventually(lambda: "sub/ask" in talk.trace(run))

    gate.open()

    assert talk.answer(run) == "Done"


def test_the_runs_own_token_cap_holds(server, model):
    run = Flowing(server, POLISH).run(max_completion_tokens=6)

    assert (run.status, run.incomplete_details.reason) == ("incomplete", "max_completion_tokens")


def test_cancelling_stops_the_nodes(server, model):
    gate = Gate()
    bracketing(model, wait=gate)
    talk = Flowing(server, chain(prompt("a", "wait", each="[1]"), loops=[loop("a", "a", 2)]))
    run = talk.start()
    gate.wait_until_reached()

    talk.cancel(run)

    assert talk.settled(run).status == "cancelled"
    assert gate.abandoned.wait(30)
    assert talk.statuses(run) == {"a@1": "cancelled", "a@1#0": "cancelled"}
