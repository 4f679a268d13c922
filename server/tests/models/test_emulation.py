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


def writes(*calls):
    return says(json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls]))


def chooses(*names):
    return says(json.dumps([{"name": name} for name in names]))


def schema_of(request):
    return jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"])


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
    model.will(refuses(status, said), *[chooses("weather"), writes(OSLO)] * 2)
    for _ in range(2):
        assert made(await ask(IN_OSLO, functions=TOOLS)) == [OSLO]
    assert ["tools" in request for request in model.requests] == [True] + [False] * 4


async def test_without_help_the_refusal_fails_the_run_at_once(talk_with, model):
    model.will(refuses(400, "tool choice requires --enable-auto-tool-choice"))
    with pytest.raises(RunFailed, match="--enable-auto-tool-choice"):
        await (await talk_with("help = false"))(functions=TOOLS)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("wish", "allowed", "forbidden"),
    [
        ({}, [["weather", "clock"], ["small_talk"]], [[], ["rm"]]),
        ({"must_call": True}, [["clock"]], [["small_talk"]]),
        ({"parallel_calls": False}, [["weather"]], [["weather", "clock"]]),
    ],
)
async def test_the_choice_admits_only_what_the_request_does(ask, model, wish, allowed, forbidden):
    model.will(chooses("weather"), writes(OSLO))
    await ask(IN_OSLO, functions=TOOLS, **wish)
    for names in (*allowed, *forbidden):
        assert schema_of(model.requests[0]).is_valid([{"name": name} for name in names]) == (names in allowed)


async def test_calls_are_written_for_the_chosen_functions_alone(ask, model):
    model.will(chooses("weather", "tell_user"), writes(OSLO, ROME))
    assert made(await ask(IN_OSLO, functions=TOOLS)) == [OSLO, ROME]
    admitted = [
        schema_of(model.requests[1]).is_valid([{"name": name, "arguments": arguments}])
        for name, arguments in (OSLO, ("weather", {}), ("clock", {}))
    ]
    assert admitted == [True, False, False]


async def test_one_required_function_needs_no_choice(ask, model):
    model.will(writes(OSLO))
    assert made(await ask(IN_OSLO, functions=TOOLS[:1], must_call=True)) == [OSLO]


async def test_both_steps_begin_alike_up_to_the_last_exchange(ask, model):
    said = [{"role": role, "content": f"{role} {n}"} for n in range(3) for role in ("user", "assistant")]
    model.will(chooses("weather"), writes(OSLO))
    await ask(said[:-1], functions=TOOLS)
    choice, calls = (request["messages"] for request in model.requests)
    assert choice[-5:] == said[:-1]
    assert (calls[:-3], calls[-2:]) == (choice[:-3], choice[-2:])
    assert '"days"' in calls[-3]["content"]


async def test_the_answer_sees_the_results_but_no_functions(ask, model):
    model.will(chooses("tell_user", "weather"), says("It is ", "sleeting."))
    reply = await ask(AFTER_A_CALL, functions=TOOLS, temperature=0.5)
    assert (ask.pieces, reply.calls, reply.usage.total_tokens) == (["It is ", "sleeting."], [], 30)
    answer = model.requests[1]
    message = answer["messages"][-1]
    assert ["Sleet" in message["content"], "clock" in str(answer)] == [True, False]
    assert answer["temperature"] == 0.5


async def test_the_caller_may_take_over_when_no_call_is_wanted(talk_with, model):
    model.will(refuses(400, "m does not support tools"), chooses("small_talk"))
    reply = await (await talk_with())(functions=TOOLS, may_abstain=True)
    assert (reply.finish, reply.text, reply.usage.total_tokens, len(model.requests)) == (
        "abstained",
        "",
        15,
        2,
    )


async def test_results_reach_a_model_that_is_offered_nothing(ask, model):
    await ask(AFTER_A_CALL)
    (message,) = [request["messages"][-1] for request in model.requests]
    assert all(text in message["content"] for text in ("Sleet", "Weather in Oslo?"))


async def test_a_call_written_in_place_of_the_answer_is_never_shown(ask, model):
    model.will(chooses("small_talk"), says('<tool_call>[{"name": "chat"}]</tool_call>'), says("Hello."))
    assert (await ask(functions=TOOLS)).text == "Hello."


@pytest.mark.parametrize(
    "messages", [[user("画一条正弦曲线")], AFTER_A_CALL], ids=["at once", "after a result"]
)
async def test_arguments_may_be_invented(ask, model, messages):
    run = Function(name="run", parameters={"type": "object", "properties": {"code": {"type": "string"}}})
    call = ("run", {"code": "import math\nprint(math.pi)\n" * 200})
    model.will(chooses("run"), writes(call))
    assert made(await ask(messages, functions=[*TOOLS, run])) == [call]


async def test_a_result_may_lead_to_another_call_but_not_to_the_same(ask, model):
    model.will(chooses("weather"), writes(OSLO, ROME, ROME), chooses("weather"), writes(OSLO), says("Sleet."))
    assert made(await ask(AFTER_A_CALL, functions=TOOLS)) == [ROME]
    assert (await ask(AFTER_A_CALL, functions=TOOLS)).text == "Sleet."


@pytest.mark.parametrize(("city", "is_kept"), [("Oslo", True), ("罗马", True), ("Bern", False)])
async def test_a_further_function_needs_a_word_of_the_message(ask, model, city, is_kept):
    calls = [("clock", {}), ("weather", {"city": city})]
    model.will(chooses("clock", "weather"), writes(*calls))
    reply = await ask([user("The time in that city, and is it cold in Oslo? 罗马呢")], functions=TOOLS)
    assert made(reply) == calls[: 1 + is_kept]


async def test_the_user_may_ask_for_a_call_again(ask, model):
    model.will(chooses("weather"), writes(OSLO))
    assert made(await ask([*AFTER_A_CALL, user("And now?")], functions=TOOLS)) == [OSLO]


async def test_a_client_s_function_may_have_the_name_of_a_way_out(ask, model):
    model.will(chooses("trivia"), writes(("trivia", {})))
    assert made(await ask(functions=[Function(name="trivia")])) == [("trivia", {})]
    assert schema_of(model.requests[0]).is_valid([{"name": "trivia_"}])


async def test_a_format_holds_for_the_answer(ask, model):
    model.will(chooses("small_talk"))
    assert json.loads((await ask(AFTER_A_CALL, functions=TOOLS, response_format=PLACE)).text)["city"]


async def test_with_no_schemas_either_it_prompts_parses_repairs_and_retries(ask, model):
    model.will(
        refuses(400, "response_format is not supported"),
        says("I would use [{name: 'weather'}]"),
        says('<tool_call>[{"name": "weather", "arguments": {"ci'),
        chooses("weather"),
        says("Sure: ```[{name: 'weather', arguments: {city: 'Oslo'},}]```"),
    )
    assert made(await ask(IN_OSLO, functions=TOOLS)) == [OSLO]
    assert ["response_format" in request for request in model.requests] == [True] + [False] * 4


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
        chooses("weather"),
        writes(OSLO),
        chooses("small_talk"),
        says("Sleet", gate := Gate(), "."),
    )
    talk = Conversation(client, "Weather in Oslo?", model="toolless", tools=[WEATHER])
    run = talk.run()
    (call,) = run.required_action.submit_tool_outputs.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == OSLO
    for event in talk.submit(run, "Sleet", stream=True):
        if event.event == "thread.message.delta":
            gate.open()
    assert (talk.texts(), event.data.usage.total_tokens) == (["Weather in Oslo?", "Sleet."], 60)
