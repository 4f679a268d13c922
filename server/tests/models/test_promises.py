"""What a request asks for holds, whatever the back end ignores."""

import json
import time

import pytest
from aiohttp import web

from locum.domain.errors import RunFailed
from locum.domain.tools import Function, JsonFormat
from tests.models.talking import AFTER_A_CALL, OSLO, PLACE, ROME, TOOLS, WEATHER, made
from tests.support.model import calls, refuses, says, web_server


@pytest.mark.parametrize(
    "wish",
    [
        {},
        {"functions": TOOLS},
        {"functions": TOOLS, "must_call": True, "parallel_calls": False},
        {"functions": TOOLS, "messages": AFTER_A_CALL},
        {"functions": TOOLS, "messages": AFTER_A_CALL, "response_format": PLACE},
        {"response_format": PLACE},
        {"response_format": JsonFormat()},
    ],
)
async def test_a_good_back_end_is_asked_once_and_as_without_help(talk_with, model, wish):
    helped, unaided = await talk_with(), await talk_with("help = false")
    one, other = await helped(**wish), await unaided(**wish)
    assert (one.text, one.calls, one.usage) == (other.text, other.calls, other.usage)
    assert helped.pieces == unaided.pieces
    first, second = model.requests
    assert first == second


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('{"city": "Oslo", "days": "3"}', {"city": "Oslo", "days": 3}),
        ('{"city": "Oslo", "days": null}', {"city": "Oslo"}),
        ("{'city': 'Oslo', days: 3,}", {"city": "Oslo", "days": 3}),
        ('```json\n{"city": "Os}lo"}\n```', {"city": "Os}lo"}),
        ('{"city": 90210}', {"city": "90210"}),
    ],
)
async def test_slips_are_mended_without_asking_again(ask, model, written, meant):
    model.will(calls(("weather", written)))
    assert (made(await ask(functions=TOOLS)), len(model.requests)) == ([("weather", meant)], 1)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (("weather", {"days": 2}), "'city' is a required property"),
        (("weather", {"city": None}), "'city' is a required property"),
        (("weather", {"city": "Oslo", "days": "a few"}), "$.days"),
        (("weather", '{"city": "Os'), "complete JSON object"),
        (("weather", '{"city": "Bern"}{"city": "Rome"}'), "complete JSON object"),
        (("weather", "[1]"), "complete JSON object"),
        (("forecast", {}), "no function 'forecast'"),
    ],
)
async def test_a_faulty_call_is_explained_to_the_model(ask, model, wrong, told):
    model.will(calls(wrong, before=["Let me see."]), calls(OSLO, before=["Let me see again."]))
    reply = await ask(functions=TOOLS, max_tokens=100)
    assert (made(reply), reply.text) == ([OSLO], "Let me see.")
    assert told in model.requests[1]["messages"][-1]["content"]
    assert (reply.usage.total_tokens, reply.prompt_tokens, model.requests[1]["max_tokens"]) == (30, 10, 95)


async def test_repair_is_bounded(ask, model):
    model.behaviour = lambda request: calls(("weather", {}))
    with pytest.raises(RunFailed, match=r"3 attempts.*'city' is a required property"):
        await ask(functions=TOOLS)
    # The last attempt is emulated, which takes two.
    assert len(model.requests) == 4


async def test_retries_stay_within_the_cap(ask, model):
    model.behaviour = lambda request: calls(("weather", {}))
    assert ((await ask(functions=TOOLS, max_tokens=5)).finish, len(model.requests)) == ("length", 1)


async def test_an_ignored_tool_choice_is_enforced_by_a_schema(ask, model):
    decided = json.dumps([{"name": "weather", "arguments": {"city": "Oslo"}}])
    model.behaviour = lambda request: says(
        decided if "response_format" in request else "I would rather chat."
    )
    reply = await ask(functions=[WEATHER], must_call=True)
    assert (made(reply), reply.text) == ([OSLO], "")
    model.behaviour = lambda request: says("No.")
    with pytest.raises(RunFailed, match="A call to weather is required"):
        await ask(functions=[WEATHER], must_call=True)


async def test_calls_are_limited_here(ask, model):
    model.will(calls(OSLO, ROME), calls(OSLO), says("Fine."), calls(OSLO, before=["Also fine."]))
    assert made(await ask(functions=TOOLS, parallel_calls=False)) == [OSLO]
    for text in ("Fine.", "Also fine."):
        reply = await ask()
        assert (reply.text, reply.calls) == (text, [])


async def test_an_ignored_format_is_mended_or_asked_for_again(ask, model):
    model.will(
        says("Sure!\n```json\n", '{"city": "Oslo"}', "\n```"), says('{"town": 1}'), says('{"city": "Rome"}')
    )
    assert json.loads((await ask(response_format=PLACE)).text) == {"city": "Oslo"}
    assert json.loads((await ask(response_format=PLACE)).text) == {"city": "Rome"}
    model.behaviour = lambda request: says("Prose.")
    with pytest.raises(RunFailed, match="JSON object is needed"):
        await ask(response_format=JsonFormat())
    assert ask.pieces == []


async def test_json_streams_only_while_the_model_keeps_to_it(ask, model):
    right, wrong = says('{"city": "Oslo"}'), says('{"town": 1}')
    model.will(right, wrong, wrong, right)
    await ask(response_format=PLACE)
    with pytest.raises(RunFailed, match="does not meet response_format"):
        await ask(response_format=PLACE)
    assert ask.pieces == ['{"town": 1}']
    assert (await ask(response_format=PLACE)).text == '{"city": "Oslo"}'


async def test_json_that_nobody_watches_is_always_checked_first(ask, model):
    model.will(right := says('{"city": "Oslo"}'), says("Prose."), right)
    for _ in range(2):
        assert (await ask(response_format=PLACE, is_watched=False)).text == '{"city": "Oslo"}'


@pytest.mark.parametrize(
    ("said", "is_remembered"),
    [("response_format is not supported", True), ("Invalid schema for response_format 'place'", False)],
)
async def test_a_refused_schema_goes_into_the_prompt(ask, model, said, is_remembered):
    model.will(refuses(400, said), says('{"city": "Oslo"}'))
    model.behaviour = lambda request: says('{"city": "Rome"}')
    assert (await ask(response_format=PLACE)).text == '{"city": "Oslo"}'
    assert '"required":["city"]' in model.requests[1]["messages"][0]["content"]
    await ask(response_format=PLACE)
    assert ("response_format" not in model.requests[2]) == is_remembered


@pytest.mark.parametrize(
    ("text", "is_kept"), [('{"name": "Ad', True), ('{"name": "clock", "arguments": {', False)]
)
async def test_a_cut_answer_is_kept_unless_it_is_a_call(ask, model, text, is_kept):
    model.will(says(text, finish="length"))
    reply = await ask(functions=TOOLS, response_format=JsonFormat(), is_watched=False)
    assert (reply.finish, reply.text) == ("length", text if is_kept else "")


def doubling(levels):
    steps = {f"n{at}": {"allOf": [{"$ref": f"#/$defs/n{at + 1}"}] * 2} for at in range(levels)}
    return {"$defs": {**steps, f"n{levels}": {}}, "$ref": "#/$defs/n0"}


DRAFT = "http://json-schema.org/draft-07/schema#"
UNUSABLE = {
    "unknown type": {"properties": {"a": {"type": "text"}}},
    "required as text": {"required": "abc"},
    "broken pattern": {"properties": {"a": {"pattern": "("}}},
    "slow pattern": {"properties": {"a": {"$schema": DRAFT, "pattern": "^(a|aa)+$"}}},
    "slow key pattern": {"additionalProperties": False, "patternProperties": {"^(a|aa)+$": {}}},
    "huge pattern": {"properties": {"a": {"pattern": "((a{999}){999}){999}"}}},
    "endless reference": {"$ref": "#"},
    "doubling references": doubling(60),
}


@pytest.mark.parametrize("schema", UNUSABLE.values(), ids=UNUSABLE)
async def test_an_unusable_schema_fails_only_a_strict_function_and_soon(ask, model, monkeypatch, schema):
    monkeypatch.setattr("locum.models.helping.schemas._SECONDS", 0.05)
    arguments = {"a": "a" * 80 + "!", "a" * 80 + "!": 1}
    model.behaviour = lambda request: calls(("f", arguments))
    began = time.process_time()
    assert made(await ask(functions=[Function(name="f", parameters=schema)])) == [("f", arguments)]
    with pytest.raises(RunFailed, match="strict schema for the arguments of f cannot be enforced"):
        await ask(functions=[Function(name="f", parameters=schema, strict=True)])
    assert time.process_time() - began < 2


async def test_a_remote_reference_is_never_fetched(ask, model):
    fetched = []

    async def serve(request):
        fetched.append(request)
        return web.json_response({})

    with web_server([web.get("/schema", serve)]) as url, pytest.raises(RunFailed, match="cannot be enforced"):
        await ask(functions=[Function(name="f", parameters={"$ref": f"{url}/schema"}, strict=True)])
    assert fetched == []
