import json

import pytest

from tests.support.conversation import WEATHER, Conversation
from tests.support.model import calls, refuses, says, sensible


def long_conversation(client, turns, **assistant):
    talk = Conversation(client, instructions="Always kept.", **assistant)
    messages = [
        {"role": role, "content": f"{role} {turn} " + "lorem ipsum " * 20}
        for turn in range(turns)
        for role in ("user", "assistant")
    ]
    talk.id = client.beta.threads.create(messages=[*messages, {"role": "user", "content": "Question"}]).id
    return talk


def with_window(limit, wording):
    """A back end whose tokens are three characters long."""

    def behaviour(request):
        size = len(json.dumps(request["messages"])) // 3 + request.get("max_tokens", 0)
        return refuses(400, wording.format(limit)) if size > limit else sensible(request)

    return behaviour


def test_last_messages(client, model):
    long_conversation(client, 3).run(truncation_strategy={"type": "last_messages", "last_messages": 3})
    assert [m["content"][:11] for m in model.requests[0]["messages"]] == [
        *("Always kept", "user 2 lore", "assistant 2", "Question")
    ]


def test_a_thread_that_fits_is_sent_whole(client, model):
    long_conversation(client, 300).run()
    assert [m["content"].split()[1] for m in model.requests[0]["messages"][1:-1]] == [
        str(turn) for turn in range(300) for _ in "ua"
    ]


def test_the_prompt_cap_drops_the_oldest_messages(client, model):
    assert long_conversation(client, 50).run(max_prompt_tokens=500).status == "completed"
    sent = model.requests[0]["messages"]
    assert 4 <= len(sent) <= 10
    assert [sent[0]["content"], sent[1]["role"], sent[-2]["content"][:12], sent[-1]["content"]] == [
        *("Always kept.", "user", "assistant 49", "Question")
    ]


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is {} tokens. However, you requested more.",
        "Input exceeds the context window of this model.",
    ],
)
def test_a_thread_longer_than_the_window_is_answered(start_server, model, wording):
    model.behaviour = with_window(2000, wording)
    talk = long_conversation(start_server().client, 200, tools=[WEATHER])
    run = talk.settled(talk.submit(talk.run(), "sunny " * 200))
    assert run.status == "completed"
    sent = model.requests[-1]["messages"]
    assert sent[0]["content"] == "Always kept."
    assert [message["role"] for message in sent[-3:]] == ["user", "assistant", "tool"]
    assert sent[-1]["content"] == "sunny " * 200


def test_calls_and_results_are_dropped_together(start_server, model):
    talk = Conversation(start_server(context_window=1000).client, tools=[WEATHER])
    for turn in range(8):
        model.will(calls(("weather", {"city": "A"}), ("weather", {"city": "B"})), says("Fine"))
        talk.say(f"Question {turn}")
        assert talk.settled(talk.submit(talk.run(), "rain " * 20, "sun " * 20)).status == "completed"
    assert "Question 0" not in str(model.requests[-1])
    for request in model.requests:
        asked = [call["id"] for message in request["messages"] for call in message.get("tool_calls", [])]
        assert asked == [
            message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"
        ]
        assert request["messages"][0]["role"] == "user"


@pytest.mark.parametrize("known_window", [None, 1000])
def test_one_message_larger_than_the_window_fails_and_the_thread_goes_on(start_server, model, known_window):
    model.behaviour = with_window(1000, "maximum context length is {} tokens")
    talk = Conversation(start_server(context_window=known_window).client, "word " * 5000)
    run = talk.run()
    assert (run.status, run.last_error.code) == ("failed", "invalid_prompt")
    assert "do not fit the context window of scripted" in run.last_error.message
    talk.say("Something shorter")
    assert talk.run().status == "completed"
