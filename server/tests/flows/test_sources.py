"""Search, tool and code nodes, citations, and the research flow."""

import json
import re

import pytest

from tests.files.scenes import filled, upload
from tests.flows.scenes import Flowing, chain, ok, prompt, refusal, save, template
from tests.support.model import Gate, says, text_of

FACTS = ("The Kestrel ferry was built by Orla Venn.", "Orla Venn was born in Tarsk.", "Marrows need water.")


@pytest.fixture(scope="module")
def library(flows_server):
    store, *files = filled(flows_server.client, *FACTS)
    return {"file_search": {"vector_store_ids": [store]}}, files


def cited(talk):
    text = talk.messages()[-1].content[0].text
    assert all(text.value[each.start_index : each.end_index] == each.text for each in text.annotations)
    return [each.file_citation.file_id for each in text.annotations]


@pytest.mark.parametrize("output", ["{{ say }}", "{{ say | trim }}"], ids=["streamed", "whole"])
def test_files_are_cited_through_templates_and_sub_flows(server, model, library, output):
    resources, files = library
    find = {"id": "find", "type": "search", "query": "{{ input }}", "max_results": 2}
    answering = chain(find, prompt("say", "{{ input }}", sources="find"), output=output)
    sub = {"id": "sub", "type": "flow", "flow_id": save(server, answering)["id"]}
    model.behaviour = lambda request: says("Orla Venn built the", " Kestrel ferry.【", "1】")

    for flow in (answering, chain(sub, output="Well. {{ sub }}")):
        talk = Flowing(server, flow, "Who built the Kestrel ferry?", tool_resources=resources)
        assert talk.answer().endswith("Orla Venn built the Kestrel ferry.【1:0†note.txt】")
        assert cited(talk) == files[:1]


@pytest.mark.parametrize(("town", "citation"), [("Tarsk", " [life]"), ("Paris", "")])
def test_an_answer_that_took_hops_cites_the_last_one(server, model, town, citation):
    sources = [{"title": title, "text": text} for title, text in zip(("ferry", "life"), FACTS, strict=False)]
    model.will(says(answer := f"The builder of the Kestrel ferry was born in {town}."))
    flow = chain(template("s", sources), prompt("a", "{{ input }}", sources="s"))

    assert (
        Flowing(server, flow, "Where was the builder of the Kestrel ferry born?").answer()
        == answer + citation
    )


def test_long_sources_are_cut_to_what_bears_on_the_prompt(server, model):
    filler = " ".join(f"Line {number} is about nothing." for number in range(3000))
    sources = [{"text": f"{filler} The {thing} is green.", "title": thing} for thing in ("kettle", "door")]

    Flowing(server, chain(template("s", sources), prompt("a", "Kettle or door?", sources="s"))).answer()

    shown = text_of(model.requests[0]["messages"][-1])
    assert "The kettle is green." in shown
    assert "The door is green." in shown
    assert len(shown) < len(filler)


@pytest.mark.parametrize(("word", "visits", "answer"), [("approve", ["a"], "<Aye.>"), ("no", [], "<>")])
def test_approval_holds_in_a_flow(server, site, word, visits, answer):
    site.pages = {"a": "Aye."}
    get = {
        "id": "get",
        "type": "tool",
        "tool": "web_fetch",
        "arguments": {"url": "{{ input }}"},
        "optional": True,
    }
    guarded = {"tools": [{"type": "web_fetch", "require_approval": True}]}
    talk = Flowing(server, chain(get, output="<{{ get.text }}>"), f"{site.url}/a", guarded)

    run = talk.run()
    assert run.required_action.submit_tool_outputs.tool_calls[0].id.startswith("call_approval_")
    assert site.visits == []

    assert talk.answer(talk.submit(run, word)) == answer
    assert site.visits == visits


def test_a_flow_cannot_widen_the_assistants_domains(server, site):
    get = {"id": "get", "type": "tool", "tool": "web_fetch", "arguments": {"url": "{{ input }}"}}
    narrow = {"tools": [{"type": "web_fetch", "allowed_domains": ["localhost"]}]}

    run = Flowing(server, chain({**get, "domains": "['127.0.0.1']"}), f"{site.url}/a", narrow).run()

    assert "None of its 'domains'" in run.last_error.message
    assert site.visits == []


def test_a_tool_node_can_bring_its_own_service(server, site):
    parameter = {"name": "q", "in": "query", "required": True, "schema": {"type": "string"}}
    paths = {"/search": {"get": {"operationId": "look", "parameters": [parameter]}}}
    spec = {
        "openapi": "3.1.0",
        "info": {"title": "x", "version": "1"},
        "servers": [{"url": site.url}],
        "paths": paths,
    }
    node = {
        "id": "a",
        "type": "tool",
        "tool": {"type": "openapi", "spec": spec},
        "arguments": {"q": "{{ input }}"},
    }
    site.results = {"go": ["there"]}

    assert Flowing(server, chain(node, output="{{ a.results[0].url }}")).answer() == "there"


def test_code_reads_earlier_values(server, environment):
    code = {"id": "c", "type": "code", "code": "{'n': sum(a) + len(history['a']), 'said': input + '{{ x }}'}"}

    answer = Flowing(server, chain(template("a", [1, 2]), code)).answer()
    failed = Flowing(server, chain({**code, "code": "1 / 0"})).run()

    assert json.loads(answer) == {"n": 4, "said": "go{{ x }}"}
    assert "ZeroDivisionError" in failed.last_error.message


class Researcher:
    """Asks the queries that it is given, a list a round, and writes down all that it was shown."""

    def __init__(self, model, *rounds, gate=None):
        self._rounds, self._gate = list(rounds), gate
        model.behaviour = self

    def __call__(self, request):
        shown = text_of(request["messages"][-1])
        facts = " ".join(dict.fromkeys(re.findall(r"(?m)(?:^|(?<=\. ))(?:The|Orla|Tarsk) [^.?]*\.", shown)))
        fields = (
            request.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", {})
        )
        if "queries" in fields:
            return says(json.dumps({"queries": self._rounds.pop(0)}))
        if "note" in fields:
            return says(json.dumps({"note": facts[:400]}))
        if "done" in fields:
            review = {"missing": "more" if self._rounds else "", "done": not self._rounds}
            return says(*filter(None, [self._gate]), json.dumps(review))
        return says(facts)


def test_research_hops_and_takes_a_source_while_paused(server, model, site, library):
    resources, files = library
    site.pages = {"tarsk": "Tarsk lies beside Lake Imber."}
    Researcher(model, ["Kestrel ferry"], ["kestrel  ferry?", "Orla Venn born"], gate=(gate := Gate()))
    talk = Flowing(
        server,
        "flow_research",
        "Where is its builder from?",
        {"inputs": {"web": False}},
        tool_resources=resources,
    )
    run = talk.start()
    talk.pause_at(run, gate)

    assert "404" in refusal(talk.post(run, "sources", url=f"{site.url}/gone"))
    ok(talk.post(run, "sources", url=f"{site.url}/tarsk"))
    extra = upload(server.client, "The lake freezes in March.", "lake.md")
    assert len(ok(talk.post(run, "sources", file_id=extra))["added"]) == 2
    ok(talk.post(run, "resume"))
    answer = talk.answer(run)

    assert f"Tarsk lies beside Lake Imber. [tarsk]({site.url}/tarsk)" in answer
    assert set(cited(talk)) == {*files[:2], extra}
    trace = talk.trace(run).values()
    assert [e["input"]["query"] for e in trace if e["type"] == "search"] == [
        "Kestrel ferry",
        "Orla Venn born",
    ]
    read = [e["output"]["text"] for e in trace if (e["name"], e["type"]) == ("findings", "template")]
    assert len(read) == len(set(read)) == 4
    assert [e["output"]["again"] for e in trace if e["type"] == "loop"] == [True, False]
    assert site.queries == []
    assert ok(talk.post(run, "save"))["inputs"]["web"]["default"] is False


def test_research_quotes_what_it_noted_in_a_long_page(server, model, site):
    filler = " ".join(f"Line {number} is about nothing." for number in range(100))
    site.pages, site.results = {"a": f"{filler} The kettle is green. {filler}"}, {"one": [f"{site.url}/a"]}
    Researcher(model, ["one"])
    talk = Flowing(server, "flow_research")

    (finding,) = talk.trace(talk.run())["findings@1"]["output"]

    assert "The kettle is green." in finding["text"]
    assert len(finding["text"]) <= 500


def test_research_follows_a_finding_when_its_model_repeats_itself(server, model, site, library):
    resources, files = library
    Researcher(model, ["Kestrel ferry"], ["Kestrel ferry"])
    talk = Flowing(server, "flow_research", "Where was she born?", tool_resources=resources)

    talk.answer()

    assert set(cited(talk)) == set(files[:2])
    assert site.queries == ["Kestrel ferry"]


def test_a_source_added_after_the_answer_is_written_still_counts(server, model):
    model.will(says(gate := Gate(), "Nothing."), says("The door is green."))
    talk = Flowing(server, chain(prompt("a", "Colour?", sources="added")))
    run = talk.start()
    talk.pause_at(run, gate)

    ok(talk.post(run, "sources", text="The door is green.", title="My note"))
    ok(talk.post(run, "resume"))

    assert talk.answer(run) == "The door is green. [My note]"


@pytest.mark.parametrize(
    ("inputs", "visits"),
    [
        ({}, {"a", "b", "gone", "c", "d"}),
        ({"allowed_domains": ["localhost"]}, {"b", "d"}),
        ({"depth": 1}, {"a", "b", "gone"}),
        ({"depth": 1, "domain_depths": {"localhost": 2}}, {"a", "b", "gone", "d"}),
        ({"domain_depths": {"localhost": 1}}, {"a", "b", "gone", "c"}),
    ],
)
def test_research_keeps_to_its_depths_and_domains_and_reads_no_page_twice(
    server, model, site, inputs, visits
):
    here, there = site.url, site.url.replace("127.0.0.1", "localhost")
    site.pages = {name: f"The page {name} holds something." for name in "abcd"}
    site.results = {
        "one": [f"{here}/a", f"{there}/b", f"{here}/gone"],
        "two": [f"{here}/a", f"{here}/c", f"{there}/d"],
    }
    Researcher(model, ["one"], ["two"])

    answer = Flowing(server, "flow_research", locum={"inputs": inputs}).answer()

    assert sorted(site.visits) == sorted(visits)
    assert set(re.findall(r"The page (\w)", answer)) == visits - {"gone"}


def test_research_out_of_budget_gives_its_findings(server, model, library):
    resources, files = library
    Researcher(model, ["Kestrel ferry"], ["Orla Venn born"])
    locum = {"inputs": {"web": False}, "budget": {"tokens": 50}}
    talk = Flowing(server, "flow_research", locum=locum, tool_resources=resources)

    assert talk.answer().startswith("- The Kestrel ferry was built by Orla Venn. 【")
    assert files[0] in cited(talk)
