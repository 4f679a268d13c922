import openai
import pytest

from tests.support.conversation import (
    MESSAGE,
    START,
    TOOL,
    WEATHER,
    Conversation,
    eventually,
    function,
    names,
)
from tests.support.model import calls, refuses, says

CLOCK = function("clock")
PARIS, ROME = ("weather", {"city": "Paris"}), ("weather", {"city": "Rome"})


def asked(run):
    return [
        (c.function.name, c.function.arguments) for c in run.required_action.submit_tool_outputs.tool_calls
    ]


def test_parallel_calls_streamed(client, model):
    model.will(calls(PARIS, ("clock", "")), says("Sunny at noon"))
    talk = Conversation(client, "Hi", tools=[WEATHER, CLOCK])
    with talk.runs.stream(thread_id=talk.id, assistant_id=talk.assistant.id) as stream:
        assert names(list(stream)) == [*START, *TOOL, "run.requires_action"]
        run, accumulated = stream.current_run, stream.current_run_step_snapshot
    assert asked(run) == [("weather", '{"city": "Paris"}'), ("clock", "{}")]
    assert [(c.function.name, c.function.arguments) for c in accumulated.step_details.tool_calls] == asked(
        run
    )
    (step,) = talk.steps(run)
    assert (step.status, step.usage, step.expires_at, run.usage) == (
        "in_progress",
        None,
        run.expires_at,
        None,
    )

    events = list(talk.submit(run, "sunny", "noon", stream=True))
    assert names(events) == ["run.step.completed", "run.queued", "run.in_progress", *MESSAGE, "run.completed"]
    assert [call.function.output for call in events[0].data.step_details.tool_calls] == ["sunny", "noon"]
    assert [step.usage.total_tokens for step in talk.steps(run)] == [15, 15]
    assert events[-1].data.usage.total_tokens == 30
    _, asking, *results = model.requests[1]["messages"]
    assert [(r["tool_call_id"], r["content"]) for r in results] == [
        (call["id"], output) for call, output in zip(asking["tool_calls"], ["sunny", "noon"], strict=True)
    ]


def test_several_rounds_and_text_before_a_call(client, model):
    model.will(calls(PARIS, before=["Let me look."]), calls(ROME, before=["\n\n"]), says("Both fine"))
    talk = Conversation(client, "Hi", tools=[WEATHER])
    events = list(talk.start(stream=True))
    assert names(events) == [*START, *MESSAGE, *TOOL, "run.requires_action"]
    queued = talk.submit(events[-1].data, "1")
    assert (queued.status, queued.required_action) == ("queued", None)
    run = talk.settled(talk.submit(talk.settled(queued), "2"))
    assert talk.texts() == ["Hi", "Let me look.", "Both fine"]
    assert [step.type for step in talk.steps(run)] == [
        "message_creation",
        "tool_calls",
        "tool_calls",
        "message_creation",
    ]
    assert [(m["role"], m["content"]) for m in model.requests[2]["messages"]] == [
        *(("user", "Hi"), ("assistant", "Let me look."), ("tool", "1")),
        *(("assistant", ""), ("tool", "2")),
    ]


def test_later_runs_remember_results_until_their_answer_is_deleted(client, model):
    model.will(calls(PARIS), says("Done"))
    talk = Conversation(client, "Hi", tools=[WEATHER])
    talk.settled(talk.submit(talk.run(), "secret result"))
    talk.say("Again")
    talk.run(tool_choice="none")
    assert "secret result" in str(model.requests[-1])
    client.beta.threads.messages.delete(talk.messages()[1].id, thread_id=talk.id)
    talk.run(tool_choice="none")
    assert "secret result" not in str(model.requests[-1])


def test_a_run_after_a_failed_one_knows_what_was_done(client, model):
    model.will(calls(PARIS), refuses(400, "no"))
    talk = Conversation(client, "Book it", tools=[WEATHER])
    assert talk.settled(talk.submit(talk.run(), "BOOKED")).status == "failed"
    assert talk.run(truncation_strategy={"type": "last_messages", "last_messages": 1}).status == "completed"
    assert talk.texts() == ["Book it", "The tool said: BOOKED"]
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["user", "assistant", "tool"]


def test_wrong_outputs_are_refused_and_the_run_still_waits(client, model):
    model.will(calls(PARIS, ROME))
    talk = Conversation(client, "Hi", tools=[WEATHER])
    run = talk.run()
    first, second = (call.id for call in run.required_action.submit_tool_outputs.tool_calls)
    with pytest.raises(openai.BadRequestError) as refusal:
        talk.submit(run, "only one")
    assert (
        refusal.value.body["message"]
        == f"Expected tool outputs for call_ids ['{first}', '{second}'], got ['{first}']"
    )
    with pytest.raises(openai.BadRequestError, match="must be less than 512kb"):
        talk.submit(run, "é" * 150_000, "é" * 150_000)
    assert talk.settled(talk.submit(run, "a\x00b", "")).status == "completed"
    with pytest.raises(openai.BadRequestError, match='Runs in status "completed" do not accept tool outputs'):
        talk.submit(run, "late", "late")


def test_a_forced_choice_holds_for_the_first_call_only(client, model):
    talk = Conversation(client, "Hi", tools=[WEATHER, CLOCK])
    run = talk.run(tool_choice={"type": "function", "function": {"name": "clock"}})
    assert asked(run) == [("clock", "{}")]
    assert talk.settled(talk.submit(run, "noon")).status == "completed"
    offered = [([t["function"]["name"] for t in r["tools"]], r.get("tool_choice")) for r in model.requests]
    assert offered == [(["clock"], "required"), (["weather", "clock"], None)]


def test_other_choices(client, model):
    talk = Conversation(client, "Hi", tools=[WEATHER])
    assert talk.run(tool_choice="none").status == "completed"
    assert "tools" not in model.requests[0]
    with pytest.raises(openai.BadRequestError, match="the function 'clock', which is not among"):
        talk.start(tool_choice={"type": "function", "function": {"name": "clock"}})
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        talk.start(tool_choice="required", tools=[])
    model.will(calls(PARIS, ROME))
    assert len(asked(talk.run(tool_choice="required", parallel_tool_calls=False))) == 1


def test_token_caps_are_totals_over_the_run(client, model):
    model.will(calls(PARIS, usage=(10, 30)), says("Fine"), calls(PARIS, usage=(290, 1)))
    talk = Conversation(client, "Hi", tools=[WEATHER])
    talk.settled(talk.submit(talk.run(max_completion_tokens=100), "x"))
    assert [request["max_tokens"] for request in model.requests] == [100, 70]
    run = talk.settled(talk.submit(talk.run(max_prompt_tokens=300), "x"))
    assert (run.status, run.incomplete_details.reason) == ("incomplete", "max_prompt_tokens")


def test_cancelling_a_waiting_run_frees_the_thread_at_once(client):
    talk = Conversation(client, "Hi", tools=[WEATHER])
    run = talk.run()
    assert talk.cancel(run).status == "cancelling"
    talk.say("Never mind")
    cancelled, (step,) = talk.read(run), talk.steps(run)
    assert (cancelled.status, cancelled.required_action, step.status) == ("cancelled", None, "cancelled")
    assert cancelled.usage.total_tokens == step.usage.total_tokens == 15


def test_a_waiting_run_expires(start_server):
    talk = Conversation(start_server(run_expiry=1).client, "Hi", tools=[WEATHER])
    run = talk.run()
    eventually(lambda: talk.read(run).status == "expired")
    assert talk.steps(run)[0].status == "expired"
    with pytest.raises(openai.BadRequestError, match='Runs in status "expired"'):
        talk.submit(run, "late")
    talk.say("The thread is free")


def test_a_waiting_run_survives_a_restart(start_server):
    first = start_server()
    talk = Conversation(first.client, "Hi", tools=[WEATHER])
    run = talk.run()
    first.process.kill()
    talk.client = start_server().client
    talk.runs = talk.client.beta.threads.runs
    assert talk.settled(talk.submit(run, "sunny")).status == "completed"
    assert talk.texts() == ["Hi", "The tool said: sunny"]
