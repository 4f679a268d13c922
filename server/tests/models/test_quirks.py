"""What real back ends have been seen to do."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.domain.errors import RunFailed
from locum.models.chat import PromptTooLong
from locum.models.helping.sieve import Sieve
from tests.models.talking import AFTER_A_CALL, CALL_ID, OSLO, PLACE, ROME, TOOLS, WEATHER, made, user
from tests.support.conversation import Conversation, eventually, function
from tests.support.model import Gate, Script, calls, chunk, refuses, says, sensible

IN_OSLO, IN_ROME = '{"city": "Oslo"}', '{"city": "Rome"}'
LEAK = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'


def delta(name=None, arguments=None, **call):
    function = {key: value for key, value in (("name", name), ("arguments", arguments)) if value is not None}
    return {"tool_calls": [{**call, "function": function}]}


DELTAS = {
    "no index": ([delta("weather", '{"city":', id="a"), delta(arguments=' "Oslo"}')], [OSLO]),
    "always index 0": (
        [delta("weather", IN_OSLO, id="a", index=0), delta("weather", IN_ROME, id="b", index=0)],
        [OSLO, ROME],
    ),
    "whole in one chunk": ([delta("weather", IN_OSLO, id="a", index=0)], [OSLO]),
    "no id": ([delta("weather", IN_OSLO, index=0), delta("weather", IN_ROME, index=1)], [OSLO, ROME]),
    "neither id nor index": ([delta("weather", IN_OSLO), delta("weather", IN_ROME)], [OSLO, ROME]),
    "an empty call": ([delta("weather", IN_OSLO, id="a", index=0), delta("", "", id="", index=1)], [OSLO]),
    "arguments as an object": ([delta("weather", {"city": "Oslo"}, id="a", index=0)], [OSLO]),
    "no arguments": ([delta("clock", id="a", index=0)], [("clock", {})]),
    "leaked in tags": (list(LEAK), [OSLO]),
    "leaked twice": ([LEAK, "\n", LEAK.replace("Oslo", "Rome")], [OSLO, ROME]),
    "leaked bare": (list('{"name": "weather", "parameters": {"city": "Oslo"}}'), [OSLO]),
    "leaked by Mistral": (["[TOOL", '_CALLS][{"name": "weather", "arguments": {"city": "Oslo"}}]'], [OSLO]),
}


@pytest.mark.parametrize(("items", "expected"), DELTAS.values(), ids=DELTAS)
async def test_calls_are_read_however_they_come(ask, model, items, expected):
    model.will(Script(items, "stop"))
    reply = await ask(functions=TOOLS)
    assert (made(reply), reply.text, len(model.requests)) == (expected, "", 1)


@pytest.mark.parametrize(
    "text", [LEAK.replace("weather", "rm"), "1 < 2 <tool_", '{"name": "Ada"}', "<th", "["]
)
async def test_what_only_resembles_a_call_stays_text(ask, model, text):
    model.will(says(*text))
    reply = await ask(functions=TOOLS)
    assert (reply.text, reply.calls) == (text, [])


async def test_a_call_cut_off_at_the_cap_is_never_made(ask, model):
    model.will(calls(("weather", '{"city": "Os'), usage=(10, 20)))
    reply = await ask(functions=TOOLS, max_tokens=20)
    assert (reply.finish, reply.calls, len(model.requests)) == ("length", [], 1)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_fields_stay_out_of_the_answer(ask, model, field):
    model.will(says({field: "Hmm."}, "Yes."))
    assert (await ask()).text == "Yes."


async def test_a_thought_that_the_template_opened(talk_with, model):
    model.will(says("Hmm.</th", "ink>\n\nYes."))
    assert (await (await talk_with("starts_in_thought = true"))()).text == "Yes."


@given(st.sets(st.integers(0, 130)), st.text("ab <>/", max_size=12))
async def test_thoughts_and_calls_are_sieved_wherever_the_chunks_end(cuts, said):
    text = f"\n<think>{said}</think>\n\nSo{said}{LEAK}"
    bounds = sorted({0, *cuts, len(text)})
    heard = []

    async def hear(pieces):
        heard.extend(pieces)

    sieve = Sieve(hear, expects_calls=True, in_thought=False)
    for start, end in pairwise(bounds):
        await sieve.feed([text[start:end]])
    sieve.close()
    assert ("".join(heard), "".join(sieve.held)) == (f"So{said}", LEAK)


@pytest.mark.parametrize("status", [400, 500])
async def test_strict_role_order_is_learned(ask, model, status):
    def gemma(request):
        roles = [message["role"] for message in request["messages"]]
        if "system" in roles:
            return refuses(status, "System role not supported")
        return sensible(request)

    model.will(refuses(status, "Conversation roles must alternate user/assistant/user/assistant/..."))
    messages = [
        {"role": "system", "content": "S"},
        {"role": "assistant", "content": "A"},
        user("1"),
        user("2"),
    ]
    await ask(messages)
    assert [m["role"] for m in model.requests[1]["messages"]] == ["system", "user", "assistant", "user"]
    model.behaviour = gemma
    for _ in range(2):
        await ask(messages)
    assert [m["content"] for m in model.requests[-1]["messages"]] == ["S\n\nBegin.", "A", "1\n\n2"]
    assert len(model.requests) == 5


async def test_mistral_gets_ids_of_nine_characters(ask, model):
    model.will(refuses(400, "Tool call IDs should be alphanumeric strings with length 9!"))
    await ask(AFTER_A_CALL, functions=TOOLS)
    _, asked, answered = model.requests[1]["messages"]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]
    assert (len(answered["tool_call_id"]), answered["tool_call_id"].isalnum()) == (9, True)
    assert AFTER_A_CALL[2]["tool_call_id"] == CALL_ID


async def test_openai_s_reasoning_models(ask, model):
    model.will(
        refuses(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        ),
        refuses(400, "Unsupported value: 'temperature' does not support 0.2 with this model."),
        refuses(400, "Unsupported parameter: 'top_p' is not supported with this model."),
    )
    for _ in range(2):
        await ask(max_tokens=50, temperature=0.2)
    assert len(model.requests) == 5
    assert model.requests[-1].keys() == {
        "model",
        "messages",
        "stream",
        "stream_options",
        "max_completion_tokens",
    }


async def test_a_refusal_that_no_change_cures_is_reported(ask, model):
    model.behaviour = lambda request: Script(
        status=400, body={"error": "'temperature' is unsupported, sorry"}
    )
    with pytest.raises(RunFailed, match=r"It said: 'temperature' is unsupported, sorry$"):
        await ask()
    assert len(model.requests) == 2


async def test_a_forced_call_is_asked_for_in_the_way_that_all_understand(ask, model):
    await ask(functions=[WEATHER], must_call=True, max_tokens=50)
    (request,) = model.requests
    assert (request["tool_choice"], len(request["tools"]), request["max_tokens"]) == ("required", 1, 50)


async def test_tools_come_first_where_a_schema_would_suppress_them(talk_with, model):
    ask = await talk_with("schemas_with_tools = false")
    assert (await ask(functions=TOOLS, response_format=PLACE)).calls
    assert json.loads((await ask(AFTER_A_CALL, functions=TOOLS, response_format=PLACE)).text)["city"]
    sent = [("tools" in request, "response_format" in request) for request in model.requests]
    assert sent == [(True, False), (True, False), (False, True)]


async def test_the_last_usage_wins_wherever_it_comes(ask, model):
    early, late = ({"prompt_tokens": 7, "completion_tokens": count} for count in (1, 3))
    model.will(says("A", chunk({}, "stop", usage=early), chunk(usage=late), finish=None))
    assert (await ask()).usage.total_tokens == 10
    assert model.requests[0]["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    ("ending", "reported"),
    [
        (b'error: {"message": "slot lost"}\n\n', "slot lost"),
        (b'data: {"error": {"message": "slot lost"}}\n\n', "slot lost"),
        (b'{"error": "slot lost"}', "slot lost"),
        (b"", "before its answer was finished"),
    ],
)
async def test_errors_inside_a_200(ask, model, ending, reported):
    model.behaviour = lambda request: says({"role": "assistant"}, ending, finish=None)
    with pytest.raises(RunFailed, match=reported):
        await ask()


OVERFLOWS = [
    "This model's maximum context length is 2048 tokens. However, you requested 9000 tokens",
    "request (9000 tokens) exceeds the available context size (2048 tokens), try increasing it",
    "Trying to keep the first 9000 tokens. The model is loaded with context length of only 2048 tokens",
    "prompt is too long: 9000 tokens > 2048 maximum",
    "The input token count (9000) exceeds the maximum number of tokens allowed (2048).",
]


@pytest.mark.parametrize("said", OVERFLOWS)
async def test_an_overflow_names_the_window(ask, model, said):
    model.will(refuses(400, said))
    with pytest.raises(PromptTooLong) as refusal:
        await ask()
    assert refusal.value.window == 2048


async def test_an_empty_answer_to_a_long_prompt_is_tried_once_more_with_less(ask, model):
    model.will(says())
    reply = await ask([user("old " * 2000), {"role": "assistant", "content": "Yes."}, user("New")])
    assert (reply.text, model.requests[1]["messages"]) == ("You said: New", [user("New")])


async def test_a_silent_cut_is_flagged(ask, model, caplog):
    model.will(says("Eh?", usage=(4096, 2)), says("Yes.", usage=(4096, 2)))
    await ask([user("word " * 4000)])
    assert not caplog.text
    await ask([user("word " * 20_000)])
    assert "seems to cut prompts" in caplog.text


def test_a_run_outlives_an_overflow_missing_ids_and_missing_usage(client, model):
    model.listing.append({"id": "cramped"})
    eventually(lambda: "cramped" in [listed.id for listed in client.models.list()])
    old = [f"Note {number}: {'word ' * 400}" for number in range(12)]
    talk = Conversation(client, *old, "Weather?", tools=[function("weather", city="string")])
    model.will(
        refuses(400, OVERFLOWS[0]),
        Script([delta("weather", IN_OSLO, index=0)], usage=None),
        says("Sleet, all day long.", usage=None),
    )
    run = talk.run(model="cramped")
    (call,) = run.required_action.submit_tool_outputs.tool_calls
    run = talk.settled(talk.submit(run, "Sleet"))
    assert (run.status, call.id[:5]) == ("completed", "call_")
    assert len(model.requests[1]["messages"]) < 6 < len(model.requests[0]["messages"])
    assert 0 < run.usage.completion_tokens < 30 < run.usage.prompt_tokens < 4096


async def test_endless_reasoning_is_cut(ask, model):
    model.will(says(*[{"reasoning_content": "hm" * 50_000}] * 21, Gate()))
    reply = await ask()
    assert (reply.finish, reply.text) == ("length", "")


@pytest.mark.parametrize("key", ["image", "image_url"])
@pytest.mark.parametrize("wrap", [str, lambda url: [url]])
def test_no_address_in_a_content_is_passed_through(server, model, key, wrap):
    content = [{"type": "image", key: wrap(f"{model.url}/models")}]
    response = server.http.post("/chat/completions", json={"model": "scripted", "messages": [user(content)]})
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_image_url")
    assert model.requests == []
