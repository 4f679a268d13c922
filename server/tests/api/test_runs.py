import openai
import pytest

from tests.support.conversation import MESSAGE, OPEN_MESSAGE, START, Conversation, names, until
from tests.support.model import Gate, says


def test_a_polled_run(client, model):
    talk = Conversation(client, "Hello", instructions="Be brief.")
    created = talk.start()
    assert (created.status, created.started_at, created.usage) == ("queued", None, None)
    assert created.expires_at == created.created_at + 600
    run = talk.settled(created)
    assert (run.status, run.expires_at, run.model) == ("completed", None, "gpt-4o")
    assert talk.texts() == ["Hello", "You said: Hello"]
    (step,) = talk.steps(run)
    assert step.step_details.message_creation.message_id == talk.messages()[1].id
    assert step.usage.to_dict() == run.usage.to_dict()
    assert (step.status, run.usage.total_tokens) == ("completed", 13)
    assert talk.runs.steps.retrieve(step.id, thread_id=talk.id, run_id=run.id) == step
    assert talk.runs.list(talk.id).data == [run]
    (request,) = model.requests
    assert request["model"] == "scripted"
    assert request["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
    ]


def test_a_streamed_run_shows_each_object_as_it_is_stored(client, model):
    model.will(says("One", " two", " \x00😀"))
    talk = Conversation(client, "Hello")
    events = list(talk.start(stream=True))
    assert names(events) == [*START, *MESSAGE, "run.completed"]
    assert [e.data.delta.content[0].to_dict() for e in events if e.event == "thread.message.delta"] == [
        {"index": 0, "type": "text", "text": {"value": "One", "annotations": []}},
        {"index": 0, "type": "text", "text": {"value": " two"}},
        {"index": 0, "type": "text", "text": {"value": " \x00😀"}},
    ]
    message, step, run = (event.data for event in events[-3:])
    assert message == talk.messages()[-1]
    assert step.to_dict() | {"expires_at": None} == talk.steps(run)[0].to_dict()
    assert run.to_dict() | {"tool_resources": {}} == talk.read(run).to_dict()


def test_tokens_arrive_as_the_model_writes_them(client, model):
    model.will(says("first", gate := Gate(), " second"))
    talk = Conversation(client, "Hello")
    with talk.start(stream=True) as stream:
        run = until(stream, "thread.message.delta")[0].data
        assert [talk.read(run).status, talk.steps(run)[0].status, talk.messages()[-1].status] == [
            "in_progress"
        ] * 3
        gate.open()
        until(stream, "thread.run.completed")


def test_create_thread_and_run(client):
    assistant = client.beta.assistants.create(model="gpt-4o")
    thread = {"messages": [{"role": "user", "content": "Hi"}], "metadata": {"a": "b"}}
    events = list(client.beta.threads.create_and_run(assistant_id=assistant.id, thread=thread, stream=True))
    assert names(events) == ["created", *START, *MESSAGE, "run.completed"]
    assert (events[0].data.metadata, events[0].data.id) == ({"a": "b"}, events[-1].data.thread_id)
    assert (
        client.beta.threads.create_and_run_poll(assistant_id=assistant.id, thread=thread).status
        == "completed"
    )


def test_a_run_overrides_its_assistant(client, model):
    talk = Conversation(client, "Hi", instructions="Old", temperature=0.1, top_p=0.2)
    run = talk.run(
        model="other",
        instructions="New",
        additional_instructions="More",
        additional_messages=[{"role": "user", "content": "Extra"}],
        temperature=0,
        reasoning_effort="high",
        response_format={"type": "json_object"},
        metadata={"a": "b"},
    )
    assert (run.status, run.instructions, run.metadata) == ("completed", "New\n\nMore", {"a": "b"})
    sent = model.requests[0]
    assert [
        sent[name] for name in ("model", "temperature", "top_p", "reasoning_effort", "response_format")
    ] == [
        *("other", 0, 0.2, "high"),
        {"type": "json_object"},
    ]
    assert sent["messages"][0]["content"].startswith("New\n\nMore")
    assert talk.texts()[:2] == ["Hi", "Extra"]


def test_nulls_inherit(server, model):
    talk = Conversation(server.client, "Hi", instructions="Kept", temperature=0.1)
    options = [
        "model",
        "instructions",
        "tools",
        "temperature",
        "tool_choice",
        "truncation_strategy",
        "stream",
        "x",
    ]
    body = {"assistant_id": talk.assistant.id, **dict.fromkeys(options)}
    run = server.http.post(f"/threads/{talk.id}/runs", json=body).json()
    assert (run["instructions"], run["temperature"], run["tool_choice"]) == ("Kept", 0.1, "auto")
    assert talk.runs.poll(run["id"], talk.id).status == "completed"


def test_an_empty_thread_needs_instructions(client):
    with pytest.raises(openai.BadRequestError, match="Run creation requires a Thread with a user message"):
        Conversation(client).start()
    assert Conversation(client, instructions="Greet.").run().status == "completed"


def test_an_active_run_locks_its_thread(client, model):
    model.will(says("Text", gate := Gate()))
    talk = Conversation(client, "Hi")
    with talk.start(stream=True) as stream:
        events = until(stream, "thread.message.delta")
    run = events[0].data
    with pytest.raises(openai.BadRequestError, match=f"Thread {talk.id} already has an active run {run.id}."):
        talk.start(additional_messages=[{"role": "user", "content": "Lost"}])
    with pytest.raises(openai.BadRequestError) as refusal:
        talk.say("More")
    assert refusal.value.body["message"] == f"Can't add messages to {talk.id} while a run {run.id} is active."
    with pytest.raises(openai.BadRequestError, match="is writing it"):
        client.beta.threads.messages.delete(events[-1].data.id, thread_id=talk.id)
    talk.runs.update(run.id, thread_id=talk.id, metadata={"set": "meanwhile"})
    client.beta.assistants.delete(talk.assistant.id)
    gate.open()

    # Its client has gone, and its assistant too.
    assert (talk.settled(run).status, talk.read(run).metadata) == ("completed", {"set": "meanwhile"})
    assert talk.texts() == ["Hi", "Text"]


def test_cancelling_keeps_the_text_and_closes_the_request(client, model):
    model.will(says("So far", gate := Gate(), " and more"))
    talk = Conversation(client, "Hi")
    with talk.start(stream=True) as stream:
        run = until(stream, "thread.message.delta")[0].data
        gate.wait_until_reached()
        assert talk.cancel(run).status == "cancelling"
        rest = list(stream)
    assert names(rest) == ["run.cancelling", "message.incomplete", "run.step.cancelled", "run.cancelled"]
    assert gate.abandoned.wait(10)
    assert (talk.texts()[-1], talk.messages()[-1].incomplete_details.reason) == ("So far", "run_cancelled")
    with pytest.raises(openai.BadRequestError) as refusal:
        talk.cancel(run)
    assert refusal.value.body["message"] == "Cannot cancel run with status 'cancelled'."
    assert talk.run().status == "completed"


def test_the_completion_cap(client, model):
    talk = Conversation(client, "one two three four five six")
    events = list(talk.start(stream=True, max_completion_tokens=3))
    ending = ["message.delta", "message.incomplete", "run.step.completed", "run.incomplete"]
    assert names(events) == [*START, *OPEN_MESSAGE, *ending]
    assert events[-1].data.incomplete_details.reason == "max_completion_tokens"
    assert (talk.texts()[-1], talk.messages()[-1].incomplete_details.reason) == (
        "You said: one",
        "max_tokens",
    )


def test_usage_is_estimated_where_the_back_end_gives_none(client, model):
    model.will(says("word " * 100, usage=None))
    usage = Conversation(client, "word " * 200).run().usage
    assert 150 < usage.prompt_tokens < 300
    assert 75 < usage.completion_tokens < 150


def test_headers(server):
    headers = server.http.get("/assistants").headers
    assert 0 < int(headers["openai-poll-after-ms"]) <= 100
    assert int(headers["openai-processing-ms"]) >= 0
    assert headers["x-request-id"] != server.http.get("/assistants").headers["x-request-id"]
