"""Tools on a back end that has none. How well real models follow is measured by `make eval`."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.domain.errors import RunFailed
from locum.domain.tools import Function
from locum.models.helping.grammar import simplified
from tests.models.talking import AFTER_A_CALL, OSLO, PLACE, ROME, TOOLS, made, user
from tests.support.conversation import WEATHER, Conversation, eventually
from tests.support.model import Gate, refuses, says

IN_OSLO = [user("Is it cold in Oslo?")]
CHAT = ("chat", {})


def decides(*calls):
    return says(json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls]))


@pytest.fixture
async def ask(talk_with):
    return await talk_with("tools = false")


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "registry.ollama.ai/library/llava-vision:latest does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
        (400, "Function calling is not supported for this model"),
    ],
)
async def test_a_refusal_of_tools_is_noticed_and_remembered(talk_with, model, status, said):
    ask = await talk_with()
    model.will(refuses(status, said), decides(OSLO), decides(OSLO))
    for _ in range(2):
        assert made(await ask(IN_OSLO, functions=TOOLS)) == [OSLO]
    assert ["tools" in request for request in model.requests] == [True, False, False]


async def test_without_help_the_refusal_fails_the_run_at_once(talk_with, model):
    model.will(refuses(400, "tool choice requires --enable-auto-tool-choice"))
    with pytest.raises(RunFailed, match="--enable-auto-tool-choice"):
        await (await talk_with("help = false"))(functions=TOOLS)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("wish", "allowed", "forbidden"),
    [
        ({}, [[OSLO, ROME], [("chat", None)]], [[], [("weather", {})], [("rm", {})]]),
        ({"must_call": True}, [[OSLO]], [[("chat", None)]]),
        ({"parallel_calls": False}, [[OSLO]], [[OSLO, ROME]]),
    ],
)
async def test_the_schema_admits_only_what_the_request_does(ask, model, wish, allowed, forbidden):
    model.will(decides(OSLO))
    await ask(IN_OSLO, functions=TOOLS, **wish)
    validator = jsonschema.Draft202012Validator(model.requests[0]["response_format"]["json_schema"]["schema"])
    for calls in (*allowed, *forbidden):
        written = [{"name": name} | ({} if given is None else {"arguments": given}) for name, given in calls]
        assert validator.is_valid(written) == (calls in allowed)


async def test_the_answer_follows_in_plain_turns_with_the_same_beginning(ask, model):
    model.will(decides(OSLO), says("It is ", "sleeting."))
    reply = await ask(AFTER_A_CALL, functions=TOOLS, temperature=0.5)
    assert (ask.pieces, reply.calls, reply.usage.total_tokens) == (["It is ", "sleeting."], [], 30)
    decision, answer = model.requests
    assert decision["messages"][:3] == answer["messages"][:3]
    assert [set(message) for message in answer["messages"]] == [{"role", "content"}] * 6
    assert ("Sleet" in answer["messages"][3]["content"], answer["temperature"]) == (True, 0.5)


async def test_the_caller_may_take_over_when_no_call_is_wanted(talk_with, model):
    model.will(refuses(400, "m does not support tools"), decides(CHAT))
    reply = await (await talk_with())(functions=TOOLS, may_abstain=True)
    assert (reply.finish, reply.text, reply.usage.total_tokens, len(model.requests)) == (
        "abstained",
        "",
        15,
        2,
    )


async def test_results_reach_a_model_that_is_offered_nothing(ask, model):
    await ask(AFTER_A_CALL)
    ((message,),) = [request["messages"] for request in model.requests]
    assert all(text in message["content"] for text in ("Sleet", "Weather in Oslo?"))


async def test_a_call_written_in_place_of_the_answer_is_never_shown(ask, model):
    model.will(decides(CHAT), says('<tool_call>[{"name": "chat"}]</tool_call>'), says("Hello."))
    assert (await ask(functions=TOOLS)).text == "Hello."
    assert model.requests[2]["messages"] == [user("Hi")]


async def test_a_call_from_nowhere_must_be_insisted_on(ask, model):
    model.will(decides(ROME), decides(CHAT), says("Hello."), decides(ROME), decides(ROME))
    assert (await ask(functions=TOOLS)).text == "Hello."
    assert made(await ask([user("罗马天气怎么样")], functions=TOOLS)) == [ROME]


async def test_a_follow_up_may_draw_on_earlier_turns(ask, model):
    messages = [
        user("I am off to Rome."),
        {"role": "assistant", "content": "Enjoy."},
        user("And the weather?"),
    ]
    model.will(decides(ROME))
    assert (made(await ask(messages, functions=TOOLS)), len(model.requests)) == ([ROME], 1)


async def test_a_result_may_lead_to_another_call(ask, model):
    messages = [*AFTER_A_CALL[:2], {**AFTER_A_CALL[2], "content": "No data. Try Rome."}]
    model.will(decides(OSLO, ROME, ROME, ("weather", {"city": "Bern"})))
    assert made(await ask(messages, functions=TOOLS)) == [ROME]


async def test_a_client_s_own_chat_function_is_a_call(ask, model):
    model.will(decides(CHAT))
    assert made(await ask([user("Open a chat")], functions=[Function(name="chat")])) == [CHAT]


async def test_a_format_holds_for_the_answer(ask, model):
    model.will(decides(CHAT))
    assert json.loads((await ask(AFTER_A_CALL, functions=TOOLS, response_format=PLACE)).text)["city"]


async def test_with_no_schemas_either_it_prompts_parses_repairs_and_retries(ask, model):
    model.will(
        refuses(400, "response_format is not supported"),
        says('<tool_call>[{"name": "weather", "arguments": {"ci'),
        says("Sure: ```[{name: 'weather', arguments: {city: 'Oslo'},}]```"),
    )
    assert made(await ask(IN_OSLO, functions=TOOLS)) == [OSLO]
    assert ["response_format" in request for request in model.requests] == [True, False, False]


KEYWORDS = st.sampled_from(["type", "properties", "items", "$ref", "anyOf", "allOf", "enum", "required", "a"])
LEAVES = st.sampled_from(["object", "array", "string", "#", "#/properties/a", "a", 1, None, True])
ANYTHING = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner))


@given(st.dictionaries(KEYWORDS, ANYTHING))
def test_any_schema_reduces_to_a_sound_one(schema):
    jsonschema.Draft202012Validator.check_schema(simplified(schema))


def test_references_are_written_out():
    schema = {"properties": {"to": {"$ref": "#/$defs/Unit"}}, "$defs": {"Unit": {"enum": ["km", "mi"]}}}
    assert simplified(schema)["properties"] == {"to": {"enum": ["km", "mi"]}}


def test_a_client_sees_ordinary_calls_and_a_streamed_answer(client, model):
    model.listing.append({"id": "toolless"})
    eventually(lambda: "toolless" in [listed.id for listed in client.models.list()])
    model.will(
        refuses(400, "toolless does not support tools"),
        decides(OSLO),
        decides(CHAT),
        says("Sleet", gate := Gate(), "."),
    )
    talk = Conversation(client, "Weather in Oslo?", model="toolless", tools=[WEATHER])
    run = talk.run()
    (call,) = run.required_action.submit_tool_outputs.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == OSLO
    for event in talk.submit(run, "Sleet", stream=True):
        if event.event == "thread.message.delta":
            gate.open()
    assert (talk.texts(), event.data.usage.total_tokens) == (["Weather in Oslo?", "Sleet."], 45)
