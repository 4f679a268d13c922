import socket

import pytest

from tests.support.conversation import OPEN_MESSAGE, START, Conversation, names
from tests.support.model import DROP, Gate, refuses, says

# A client that finds one of these in `last_error` runs again by itself.
RETRY_CUES = ("something went wrong", "the server had an error processing your request", "rate limit")


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (refuses(401, "Incorrect key sk-upstream"), "LOCUM_MODEL_API_KEY"),
        (refuses(404, "no such route"), "LOCUM_MODEL_URL"),
        (refuses(400, "bad \x00 parameter"), "bad \x00 parameter"),
        (says(b"<html>Welcome</html>", finish=None), "not a Chat Completions stream"),
        (says(), "empty answer"),
    ],
)
def test_a_refusal_fails_the_run_with_advice(client, model, script, advice):
    model.behaviour = lambda request: script
    talk = Conversation(client, "Hi")
    run = talk.run()
    assert (run.status, run.last_error.code, run.expires_at) == ("failed", "server_error", None)
    assert advice in run.last_error.message
    assert not any(text in run.last_error.message.lower() for text in (*RETRY_CUES, "sk-upstream"))
    model.reset()
    assert talk.run().status == "completed"
    assert talk.texts() == ["Hi", "You said: Hi"]


def test_a_withheld_answer_names_the_filter(client, model):
    model.will(says(finish="content_filter"))
    assert "content filter" in Conversation(client, "Hi").run().last_error.message


def test_a_rate_limit_that_lasts_says_when_to_try_again(client, model):
    model.will(refuses(429, "slow down", retry_after="120"))
    error = Conversation(client, "Hi").run().last_error
    assert error.code == "rate_limit_exceeded"
    assert "try again in 120 second" in error.message


def test_a_stream_that_breaks_keeps_its_text(client, model):
    model.will(says("So far", gate := Gate(), DROP))
    talk, events = Conversation(client, "Hi"), []
    for event in talk.start(stream=True):
        events.append(event)
        if event.event == "thread.message.delta":
            gate.open()
    ending = ["message.delta", "message.incomplete", "run.step.failed", "run.failed"]
    assert names(events) == [*START, *OPEN_MESSAGE, *ending]
    assert events[-2].data.last_error.message == events[-1].data.last_error.message
    assert (talk.texts(), len(model.requests)) == (["Hi", "So far"], 1)


def test_a_back_end_that_is_down(start_server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = start_server(model_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", model="m")
        assert "cannot be reached" in server.output
        run = Conversation(server.client, "Hi").run()
    assert run.status == "failed"
    assert "Check that it is running" in run.last_error.message


def test_a_back_end_that_is_too_slow(start_server, model):
    model.will(says(gate := Gate()))
    talk = Conversation(start_server(model_timeout=1).client, "Hi")
    assert "LOCUM_MODEL_TIMEOUT" in talk.run().last_error.message
    assert gate.abandoned.wait(10)
    assert talk.run().status == "completed"


def test_only_the_configured_key_reaches_the_back_end(start_server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-environment")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-from-environment")
    for key in (None, "sk-upstream"):
        server = start_server(model_api_key=key)
        Conversation(server.client, "Hi").run()
        sent = " ".join(model.headers[-1].values())
        assert "from-environment" not in sent
        assert server.key not in sent
    assert model.headers[-1]["authorization"] == "Bearer sk-upstream"
