"""Keeping, checking and drafting flows."""

import json

import openai
import pytest

from tests.flows.scenes import (
    POLISH,
    Flowing,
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
from tests.support.model import says

A, B, C, D = (template(name, "x") for name in "abcd")


def including(flow_id, **more):
    return {"id": "sub", "type": "flow", "flow_id": flow_id, **more}


def test_a_flow_is_kept_in_versions(server):
    first = save(server, POLISH)
    path = f"/locum/flows/{first['id']}"
    times = {"created_at": first["created_at"], "updated_at": first["created_at"]}
    assert first == {
        "object": "locum.flow",
        "id": first["id"],
        "version": 1,
        "max_model_calls": 6,
        **times,
        **POLISH,
    }

    moved = [{**node, "position": {"x": 1.5, "y": -2}} for node in POLISH["nodes"]]
    second = ok(server.http.post(path, json={**first, "nodes": moved, "output": None, "if_version": 1}))

    assert (second["version"], second["nodes"], "output" in second) == (2, moved, False)
    assert "version 2" in refusal(server.http.post(path, json={"name": "x", "if_version": 1}), 409)
    assert ok(server.http.get(path)) == second == ok(server.http.get("/locum/flows"))["data"][0]
    assert ok(server.http.get(path, params={"version": 1})) == first
    assert ok(server.http.delete(path))["deleted"]
    assert "No flow found" in refusal(server.http.get(path, params={"version": 1}), 404)


@pytest.mark.parametrize(
    ("document", "node", "number", "words"),
    [
        (chain(A, B, loops=[edge("b", "a")]), "a", 1, "is on a cycle"),
        (chain(A, loops=[edge("a", "a")]), "a", 0, "is on a cycle"),
        (chain(A, B, C, loops=[loop("b", "a", 2), loop("c", "b", 2)]), "c", 3, "overlap at node 'b'"),
        (chain(A, B, loops=[loop("b", "a", 2), loop("b", "a", 3)]), "b", 2, "overlap"),
        (chain(A, B, loops=[loop("a", "b", 2)]), "a", 1, "does not come before"),
        (chain(A, loops=[loop("a", "a", 11)]), "a", 0, "LOCUM_MAX_LOOP_ITERATIONS"),
        (chain(A, loops=[loop("a", "a", 2, "nope.x")]), "a", 0, "reads 'nope'"),
        (chain(A, loops=[edge("a", "z")]), None, 0, "names 'z'"),
        (chain(A, template("b", ["{{ typo }}"])), "b", None, "reads 'typo'"),
        (chain(template("a", "{{ b }}"), B), "a", None, "add an edge"),
        ({"nodes": [A, template("b", "{{ history.a }}")]}, "b", None, "add an edge"),
        (chain(template("a", "{{ item }}")), "a", None, "reads 'item'"),
        (chain(template("a", "{{ inputs.n }}")), "a", None, "not among the flow's inputs"),
        (chain(template("a", "{{ oops")), "a", None, "mistake in line 1"),
        (chain(template("input", "x")), "input", None, "another id"),
        (chain(template("a-b", "x")), "a-b", None, "letters, digits"),
        ({"nodes": [A, A]}, "a", None, "More than one"),
        (chain(prompt("a", "x", schema={"type": "thing"})), "a", None, "schema that is not valid"),
        (chain({"id": "a", "type": "prompt"}), "a", None, "missing required field `prompt`"),
        (chain({"id": "a", "type": "magic"}), "a", None, "magic"),
        (chain(including("flow_gone")), "sub", None, "does not exist"),
        (chain(including("flow_research", inputs={"width": 1})), "sub", None, "does not have"),
        (chain(A, output="{{ z }}"), None, None, "The output reads 'z'"),
        (chain(A, inputs={"n": {"type": "integer", "default": "many"}}), None, None, "does not fit"),
        (chain(template("a", ["{{ input }}" * 1500] * 14)), None, None, "20,000 parts"),
        ({"nodes": []}, None, None, "at least one node"),
        (
            chain(
                {
                    "id": "a",
                    "type": "tool",
                    "tool": {"type": "mcp", "url": "http://127.0.0.1", "headers": {"k": "v"}},
                }
            ),
            "a",
            None,
            "only an assistant can hold credentials",
        ),
    ],
)
def test_a_problem_is_refused_and_placed(server, document, node, number, words):
    report = ok(server.http.post("/locum/flows/validate", json=document))

    (problem,) = report["problems"]
    assert (report["valid"], problem["node"], problem["edge"]) == (False, node, number)
    assert words in problem["message"]
    assert node is None or f"'{node}'" in problem["message"]
    assert problem["message"] in refusal(server.http.post("/locum/flows", json=document))


def test_loops_that_wait_for_each_other_are_refused(server):
    steps = [edge("a", "b"), edge("c", "d"), edge("a", "d"), edge("c", "b")]
    document = {"nodes": [A, B, C, D], "edges": [*steps, loop("b", "a", 2), loop("d", "c", 2)]}

    assert "wait for each other" in refusal(server.http.post("/locum/flows", json=document))


def test_the_worst_case_counts_loops_hidden_in_sub_flows(server):
    inner = including(save(server, POLISH)["id"], each="[]", max_items=4)
    document = chain(prompt("a", "x"), inner, C, loops=[loop("sub", "sub", 2), loop("c", "a", 5)])

    assert ok(server.http.post("/locum/flows/validate", json=document)) == {
        "object": "locum.flow.report",
        "valid": True,
        "problems": [],
        "max_model_calls": 5 * (1 + 2 * 4 * 6),
        "loops": [
            {"edge": 3, "from": "c", "to": "a", "max_iterations": 5, "nodes": ["a", "sub", "c"]},
            {"edge": 2, "from": "sub", "to": "sub", "max_iterations": 2, "nodes": ["sub"]},
        ],
    }


def test_concurrency_cannot_multiply_without_end(server):
    document = chain(template("a", "x", each="[]", concurrency=64))
    for _ in range(2):
        document = chain(including(save(server, document)["id"], each="[]", concurrency=64))

    assert "open at once" in refusal(server.http.post("/locum/flows", json=document))


def test_a_flow_cannot_contain_itself(server):
    first = save(server, chain(A))
    second = save(server, chain(including(first["id"])))

    for inner in (first, second):
        response = server.http.post(f"/locum/flows/{first['id']}", json=chain(including(inner["id"])))
        assert "Node 'sub' makes the flow contain itself" in refusal(response)


def test_a_run_is_refused_if_its_flow_cannot_run(server):
    inner = save(server, chain(A))
    talk = Flowing(server, chain(including(inner["id"]), inputs={"n": {"type": "integer"}}))

    def start(**inputs):
        return talk.start(
            extra_body={"locum": {"architecture": "flow", "flow_id": talk.flow_id, "inputs": inputs}}
        )

    for inputs, words in (
        ({}, "needs the input 'n'"),
        ({"n": "x"}, "not what the flow"),
        ({"m": 1}, "no input 'm'"),
    ):
        with pytest.raises(openai.BadRequestError, match=words):
            start(**inputs)
    ok(server.http.delete(f"/locum/flows/{inner['id']}"))
    with pytest.raises(openai.BadRequestError, match="Node 'sub' needs the flow"):
        start(n=1)
    with pytest.raises(openai.NotFoundError, match="No flow found"):
        Flowing(server, inner["id"])


def test_research_is_an_ordinary_flow_that_can_be_copied_but_not_changed(server):
    research = ok(server.http.get("/locum/flows/flow_research"))

    copy = save(server, research)

    assert (copy["nodes"], copy["max_model_calls"]) == (research["nodes"], research["max_model_calls"])
    assert "Save a copy" in refusal(server.http.post("/locum/flows/flow_research", json={}))
    assert "Save a copy" in refusal(server.http.delete("/locum/flows/flow_research"))


def test_a_draft_is_corrected_until_it_is_valid(server, model):
    model.will(says(json.dumps({**POLISH, "output": "{{ essay }}"})), says(json.dumps(POLISH)))

    draft = ok(
        server.http.post("/locum/flows/draft", json={"description": "Add a review", "document": chain(A)})
    )

    assert (draft["document"], draft["report"]["max_model_calls"]) == (POLISH, 6)
    wish, correction = prompts(model)
    assert '"id":"a"' in wish
    assert wish.endswith("Add a review")
    assert "reads 'essay'" in correction


def test_a_draft_that_stays_invalid_is_not_offered(server, model):
    response = server.http.post("/locum/flows/draft", json={"description": "Anything"})

    assert "no valid flow in 3 attempts" in refusal(response)
