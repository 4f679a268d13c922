"""Runs over real files, indexed by the default embedder."""

import base64
import signal

import openai
import pytest

from tests.support.conversation import MESSAGE, START, TOOL, WEATHER, Conversation, names
from tests.support.model import Gate, calls, refuses, says, sensible

SEARCH = {"type": "file_search"}
PASSAGES = ["step_details.tool_calls[*].file_search.results[*].content"]
DOCUMENTS = {
    "pumps 😀.txt": "The XK-100 pump moves 40 litres a minute. Its seals are made of nitrile rubber.",
    "refunds.md": "Refunds are paid within 14 days of a return. Shipping costs are not refunded.",
}
PUMP = ("file_search", {"query": "XK-100 flow rate"})


def upload(client, name, text):
    return client.files.create(file=(name, text.encode()), purpose="assistants").id


def store_of(client, documents):
    ids = [upload(client, name, text) for name, text in documents.items()]
    store = client.vector_stores.create()
    assert client.vector_stores.file_batches.create_and_poll(store.id, file_ids=ids).file_counts.failed == 0
    return {"file_search": {"vector_store_ids": [store.id]}}


@pytest.fixture(scope="module")
def resources(shared_server):
    return store_of(shared_server.client, DOCUMENTS)


@pytest.fixture
def talk(client, resources):
    return Conversation(client, "How much does the XK-100 move?", tools=[SEARCH], tool_resources=resources)


def citations(talk):
    text = talk.messages()[-1].content[0].text
    return [talk.client.files.content(a.file_citation.file_id).text for a in text.annotations]


def test_a_streamed_answer_cites_the_right_file_with_offsets_in_utf16(talk, model):
    model.will(calls(PUMP), says("😀 It is", " quick【", "1】 and quiet", "【7】.", " Very【1】"))
    with talk.runs.stream(thread_id=talk.id, assistant_id=talk.assistant.id) as stream:
        events = list(stream)
        accumulated = stream.current_message_snapshot
    assert names(events) == [*START, *TOOL, "run.step.completed", *MESSAGE, "run.completed"]
    marker = "【1:0†pumps 😀.txt】"
    text = talk.messages()[-1].content[0].text
    assert (
        text.value == accumulated.content[0].text.value == f"😀 It is quick{marker} and quiet. Very{marker}"
    )
    units = text.value.encode("utf-16-le")
    assert [units[a.start_index * 2 : a.end_index * 2].decode("utf-16-le") for a in text.annotations] == [
        marker
    ] * 2
    assert citations(talk) == [DOCUMENTS["pumps 😀.txt"]] * 2
    deltas = [e.data.delta.content[0].text for e in events if e.event == "thread.message.delta"]
    assert [(d.value, d.annotations[0].index) for d in deltas if d.annotations] == [(marker, 0), (marker, 1)]

    talk.say("Thanks")
    talk.run(tool_choice="none")
    assert model.requests[-1]["messages"][1] == {
        "role": "assistant",
        "content": "😀 It is quick and quiet. Very",
    }


def test_passages_are_in_the_step_only_on_request(talk, model):
    model.will(calls(PUMP), says("Done"), calls(PUMP), says("Done"))
    streamed = [list(talk.start(stream=True, include=include)) for include in (openai.omit, PASSAGES)]
    steps = [next(e.data for e in events if e.event == "thread.run.step.completed") for events in streamed]
    run = streamed[0][-1].data
    steps += [talk.steps(run)[0], talk.steps(run, include=PASSAGES)[0]]
    best = [step.step_details.tool_calls[0].file_search.results[0] for step in steps]
    assert {result.file_name for result in best} == {"pumps 😀.txt"}
    assert [result.content and result.content[0].text for result in best] == [
        None,
        DOCUMENTS["pumps 😀.txt"],
    ] * 2
    with pytest.raises(openai.BadRequestError, match="include"):
        talk.steps(run, include=["everything"])


def test_an_attachment_is_waited_for_and_searched_with_the_assistants_store(talk, model):
    file_id = upload(talk.client, "note.txt", "The XK-100 in hall B was serviced on Tuesday.")
    talk.say("When was the XK-100 serviced?", attachments=[{"file_id": file_id, "tools": [SEARCH]}])
    model.will(calls(PUMP), says("It was serviced on Tuesday. The pump moves 40 litres a minute."))
    talk.run()
    assert citations(talk) == ["The XK-100 in hall B was serviced on Tuesday.", DOCUMENTS["pumps 😀.txt"]]


def test_options_and_choices(talk, model):
    tools = [WEATHER, {**SEARCH, "file_search": {"max_num_results": 1}}]
    run = talk.run(tools=tools, tool_choice=SEARCH, response_format={"type": "json_object"})
    assert len(talk.steps(run)[0].step_details.tool_calls[0].file_search.results) == 1
    assert talk.texts()[-1] == "{}"


def test_without_a_store_the_tool_is_not_offered(client, model):
    assert Conversation(client, "Hi", tools=[SEARCH]).run().status == "completed"
    assert "tools" not in model.requests[0]
    model.will(calls(PUMP), says("Nothing【1】."))
    talk = Conversation(client, "Hi", tools=[SEARCH])
    assert (
        talk.steps(talk.run(tool_choice="required"))[0].step_details.tool_calls[0].file_search.results == []
    )
    assert talk.texts()[-1] == "Nothing."


def test_a_search_and_a_function_in_one_reply(talk, model):
    model.will(calls(("weather", {"city": "Paris"}), PUMP), says("Sunny, and quick【1】"))
    events = list(talk.start(tools=[SEARCH, WEATHER], stream=True))
    assert names(events) == [*START, *TOOL, "run.step.completed", *TOOL, "run.requires_action"]
    run = talk.settled(talk.submit(events[-1].data, "sunny"))
    assert citations(talk) == [DOCUMENTS["pumps 😀.txt"]]
    assert [m["content"][:5] for m in model.requests[1]["messages"] if m["role"] == "tool"] == [
        "sunny",
        "【1】 p",
    ]
    assert run.usage.total_tokens == sum(step.usage.total_tokens for step in talk.steps(run)) == 30


def test_a_model_that_only_searches_is_made_to_answer(talk, model):
    model.behaviour = lambda request: calls(PUMP) if request.get("tools") else says("Enough")
    assert len(talk.steps(talk.run())) == 3
    assert talk.texts()[-1] == "Enough"


@pytest.mark.parametrize("tools", [[SEARCH], [SEARCH, WEATHER]], ids=["alone", "with a function"])
def test_the_search_is_made_for_a_model_without_tools(start_server, model, tools):
    def never_calls(request):
        if "tools" in request:
            return refuses(400, "scripted does not support tools")
        return says('[{"name": "chat"}]' if "response_format" in request else "Within 14 days.")

    model.behaviour = never_calls
    client = start_server().client
    resources = store_of(client, DOCUMENTS)
    for _ in range(2):
        talk = Conversation(client, "When are refunds paid?", tools=tools, tool_resources=resources)
        assert [step.type for step in talk.steps(talk.run())] == ["tool_calls", "message_creation"]
        assert citations(talk) == [DOCUMENTS["refunds.md"]]


def test_a_small_model_gets_the_best_passage_bare(start_server, model):
    refusal = refuses(400, "scripted does not support tools")
    model.behaviour = lambda request: refusal if "tools" in request else says("Within 14 days.")
    client = start_server(context_window=8192).client
    talk = Conversation(
        client, "When are refunds paid?", tools=[SEARCH], tool_resources=store_of(client, DOCUMENTS)
    )
    talk.run()
    prompt = model.requests[-1]["messages"][-1]["content"]
    assert [text in prompt for text in (*DOCUMENTS.values(), "【")] == [False, True, False]
    assert model.requests[-1]["temperature"] == 0
    assert citations(talk) == [DOCUMENTS["refunds.md"]]


def test_passages_fit_a_window_that_is_learned_late(start_server, model):
    def small_window(request):
        too_long = len(str(request["messages"])) > 4 * 1500
        return refuses(400, "maximum context length is 1500 tokens") if too_long else sensible(request)

    model.behaviour = small_window
    client = start_server().client
    manual = {"manual.txt": " ".join(f"Paris pump rule {n} says to check valve {n}." for n in range(1500))}
    talk = Conversation(client, "Which valve?", tools=[SEARCH], tool_resources=store_of(client, manual))
    assert talk.run().status == "completed"
    assert "check valve" in model.requests[-1]["messages"][-1]["content"]


def test_a_finished_search_is_not_repeated_after_a_crash(start_server, model):
    first = start_server(lease_seconds=1)
    talk = Conversation(
        first.client, "How much?", tools=[SEARCH], tool_resources=store_of(first.client, DOCUMENTS)
    )
    model.will(calls(PUMP, before=["Looking."]), says("Half", gate := Gate()), says("Quick【1】"))
    run = talk.start()
    gate.wait_until_reached()
    first.stop(signal.SIGKILL)
    talk.client = start_server(lease_seconds=1).client
    talk.runs = talk.client.beta.threads.runs
    assert talk.settled(run).status == "completed"
    assert [step.type for step in talk.steps(run)] == ["message_creation", "tool_calls", "message_creation"]
    assert talk.texts() == ["How much?", "Looking.", "Quick【1:0†pumps 😀.txt】"]
    assert len(model.requests) == 3


def test_an_uploaded_image_reaches_the_model(client, model):
    png = b"\x89PNG\r\n\x1a\n" + bytes(30)
    file = client.files.create(file=("a.png", png), purpose="vision")
    assert (
        Conversation(client, [{"type": "image_file", "image_file": {"file_id": file.id}}]).run().status
        == "completed"
    )
    url = "data:image/png;base64," + base64.b64encode(png).decode()
    assert model.requests[0]["messages"][0]["content"] == [
        {"type": "image_url", "image_url": {"url": url, "detail": "auto"}}
    ]


def architecture(name):
    return {"extra_body": {"locum": {"architecture": name}}}


def test_rag_searches_once_and_rewrites_a_follow_up(client, model, resources):
    talk = Conversation(client, "When are refunds paid?", tool_resources=resources, **architecture("rag"))
    model.will(says("Within 14 days."))
    assert names(talk.start(stream=True)) == [*START, *TOOL, "run.step.completed", *MESSAGE, "run.completed"]
    assert citations(talk) == [DOCUMENTS["refunds.md"]]
    (request,) = model.requests
    assert "tools" not in request
    assert request["messages"][-1]["content"].endswith("When are refunds paid?")

    talk.say("And the other one?")
    model.will(says("What are the seals of the XK-100 pump made of?"), says("Nitrile rubber."))
    run = talk.run()
    assert "Within 14 days." in model.requests[1]["messages"][0]["content"]
    assert talk.steps(run)[0].step_details.tool_calls[0].file_search.results[0].file_name == "pumps 😀.txt"
    assert (len(talk.texts()), run.usage.total_tokens) == (4, 30)


def test_a_chatbot_uses_no_tools(talk, model):
    run = talk.run(tools=[SEARCH, WEATHER], **architecture("chatbot"))
    assert [step.type for step in talk.steps(run)] == ["message_creation"]
    assert model.requests[0]["messages"] == [{"role": "user", "content": "How much does the XK-100 move?"}]
    assert "tools" not in model.requests[0]
    assert "chatbot" in talk.run(tool_choice=SEARCH, **architecture("chatbot")).last_error.message
