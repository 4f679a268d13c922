import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.conversation import Conversation


def test_a_thread_needs_no_body(server):
    thread = server.http.post("/threads").json()
    assert thread | {"id": 0, "created_at": 0} == {
        "id": 0,
        "object": "thread",
        "created_at": 0,
        "metadata": {},
        "tool_resources": {},
    }
    assert server.client.beta.threads.retrieve(thread["id"]).tool_resources.code_interpreter.file_ids == []


def test_threads_are_updated_listed_and_deleted(server, client):
    talk = Conversation(client, "one")
    assert client.beta.threads.update(talk.id, metadata={"a": "b"}).metadata == {"a": "b"}
    assert client.beta.threads.update(talk.id).metadata == {"a": "b"}
    assert server.http.get("/threads", params={"limit": 1}).json()["first_id"] == talk.id
    run = talk.run()
    assert client.beta.threads.delete(talk.id).deleted
    for read in (talk.messages, lambda: talk.say("x"), talk.start, lambda: talk.runs.list(talk.id)):
        with pytest.raises(openai.NotFoundError, match=f"No thread found with id '{talk.id}'."):
            read()
    for operation in (talk.read, talk.steps, talk.cancel):
        with pytest.raises(openai.NotFoundError):
            operation(run)


def test_messages(client):
    talk, messages = Conversation(client), client.beta.threads.messages
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    message = talk.say([{"type": "text", "text": "look"}, image], metadata={"a": "b"})
    assert [part.to_dict() for part in message.content] == [
        {"type": "text", "text": {"value": "look", "annotations": []}},
        {"type": "image_url", "image_url": {**image["image_url"], "detail": "auto"}},
    ]
    assert messages.retrieve(message.id, thread_id=talk.id) == message
    assert messages.update(message.id, thread_id=talk.id, metadata={"c": "d"}).metadata == {"c": "d"}
    with pytest.raises(openai.NotFoundError):
        messages.retrieve(message.id, thread_id=Conversation(client).id)
    assert messages.delete(message.id, thread_id=talk.id).object == "thread.message.deleted"
    assert talk.messages() == []


def test_messages_are_filtered_by_run(client):
    talk = Conversation(client, "one")
    first, _ = talk.run(), talk.run()
    found = client.beta.threads.messages.list(talk.id, run_id=first.id).data
    assert [(m.run_id, m.assistant_id) for m in found] == [(first.id, talk.assistant.id)]


def test_a_thread_with_a_bad_message_is_not_made(server):
    newest = server.client.beta.threads.create().id
    messages = [{"role": "user", "content": "fine"}, {"role": "user", "content": ""}]
    assert server.http.post("/threads", json={"messages": messages}).status_code == 400
    assert server.http.get("/threads").json()["first_id"] == newest


def test_deleting_while_paging_misses_nothing(client):
    talk, messages = Conversation(client, *"abcdefg"), client.beta.threads.messages
    deleted = [messages.delete(m.id, thread_id=talk.id) for m in messages.list(talk.id, limit=2)]
    assert len(deleted) == 7
    assert talk.messages() == []


@pytest.fixture(scope="module")
def twelve(shared_server):
    talk = Conversation(shared_server.client, *"abcdefghijkl")
    assert talk.texts() == list("abcdefghijkl")
    return talk.id, [message.id for message in talk.messages()]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    order=st.sampled_from(["asc", "desc"]),
    limit=st.integers(1, 13),
    after=st.none() | st.integers(0, 11),
    before=st.none() | st.integers(0, 11),
)
def test_a_page_is_a_slice_of_the_list(server, twelve, order, limit, after, before):
    thread_id, ids = twelve
    ids = ids if order == "asc" else ids[::-1]
    between = ids[0 if after is None else after + 1 : before]
    expected = between[-limit:] if after is None and before is not None else between[:limit]
    cursors = {name: ids[at] for name, at in (("after", after), ("before", before)) if at is not None}
    page = server.http.get(
        f"/threads/{thread_id}/messages", params={"order": order, "limit": limit, **cursors}
    ).json()
    assert [message["id"] for message in page["data"]] == expected
    assert page["has_more"] == (len(between) > limit)
    assert [page["first_id"], page["last_id"]] == ([expected[0], expected[-1]] if expected else [None, None])
