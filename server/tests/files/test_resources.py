import openai
import pytest

from locum.domain.errors import RequestError
from locum.retrieval.library import Library
from locum.retrieval.opening import open_indexes
from locum.settings import Settings
from locum.store.database import Database
from tests.files.scenes import PNG, counts, filled, found, refusal, settled, upload
from tests.support.conversation import Conversation

SEARCH, CODE = {"type": "file_search"}, {"type": "code_interpreter"}


def attaching(file_id, *tools):
    return {"role": "user", "content": "Look", "attachments": [{"file_id": file_id, "tools": list(tools)}]}


def showing(file_id):
    return [{"type": "image_file", "image_file": {"file_id": file_id}}]


def resources_of(client, thread_id):
    return client.beta.threads.retrieve(thread_id).tool_resources


def test_attachments_gather_in_the_thread(client):
    talk, first, second = Conversation(client), upload(client), upload(client, "Ana drinks tea.")
    attachments = [{"file_id": first, "tools": [SEARCH]}, {"file_id": first, "tools": [CODE, SEARCH]}]
    assert talk.say("Look", attachments=attachments).to_dict()["attachments"] == attachments
    talk.run(additional_messages=[attaching(second, SEARCH), attaching(first, SEARCH, CODE)])
    resources = resources_of(client, talk.id)
    assert resources.code_interpreter.file_ids == [first]
    store = settled(client, *resources.file_search.vector_store_ids)
    assert (counts(store), store.expires_after) == ({"completed": 2, "total": 2}, None)


def test_a_new_thread_takes_an_inline_store_and_attachments_together(client):
    inline, attached = upload(client), upload(client)
    thread = {
        "messages": [attaching(attached, SEARCH)],
        "tool_resources": {
            "file_search": {"vector_stores": [{"file_ids": [inline], "metadata": {"a": "b"}}]}
        },
    }
    run = client.beta.threads.create_and_run_poll(
        assistant_id=Conversation(client).assistant.id, thread=thread
    )
    for resources in (
        resources_of(client, run.thread_id),
        client.beta.threads.create(**thread).tool_resources,
    ):
        assert list(resources.file_search.to_dict()) == ["vector_store_ids"]
        store = settled(client, *resources.file_search.vector_store_ids)
        assert (set(found(client, store.id, "cake")), store.metadata) == ({inline, attached}, {"a": "b"})


def test_a_refused_message_changes_nothing(client):
    talk, good = Conversation(client), {"file_id": upload(client), "tools": [SEARCH, CODE]}
    with pytest.raises(openai.BadRequestError, match="not supported for retrieval"):
        talk.say("Look", attachments=[good, {"file_id": upload(client, name="a.exe"), "tools": [SEARCH]}])
    with pytest.raises(openai.BadRequestError, match="at most 20 files"):
        talk.say("Look", attachments=[{"file_id": upload(client), "tools": [CODE]} for _ in range(21)])
    with pytest.raises(openai.BadRequestError, match="is not a PNG, JPEG, GIF or WebP image"):
        talk.say(showing(upload(client, name="a.png")))
    assert talk.messages() == []
    assert resources_of(client, talk.id).to_dict() == {"code_interpreter": {"file_ids": []}}


def test_deleting_a_file_or_a_store_leaves_its_users_usable(client):
    store_id, gone, kept = filled(client, "cake", "more cake")
    named = {"code_interpreter": {"file_ids": [gone, kept]}, "file_search": {"vector_store_ids": [store_id]}}
    talk = Conversation(client, "Hi", tool_resources=named, instructions="A NUL: \0", tools=[SEARCH])
    client.beta.threads.update(talk.id, tool_resources=named)
    client.files.delete(gone)
    assert found(client, store_id, "cake") == [kept]
    client.vector_stores.delete(store_id)
    left = {"code_interpreter": {"file_ids": [kept]}, "file_search": {"vector_store_ids": []}}
    assistant = client.beta.assistants.retrieve(talk.assistant.id)
    assert assistant.to_dict() == {**talk.assistant.to_dict(), "tool_resources": left}
    assert resources_of(client, talk.id).to_dict() == left
    assert talk.run(additional_messages=[attaching(kept, SEARCH)]).status == "completed"


def test_the_first_versions_file_ids_are_understood(client):
    file_id = upload(client)
    talk = Conversation(client, tools=[{"type": "retrieval"}], extra_body={"file_ids": [file_id]})
    talk.say("Look", extra_body={"file_ids": [file_id]})
    for resources in (talk.assistant.tool_resources, resources_of(client, talk.id)):
        store = settled(client, *resources.file_search.vector_store_ids)
        assert found(client, store.id, "cake") == [file_id]


def test_ids_of_another_project_do_not_exist(server, client, sql):
    talk, own = Conversation(client, "Hi"), client.vector_stores.create().id
    ((project,),) = sql("INSERT INTO projects (name) VALUES ('neighbour') RETURNING id")
    sql(
        """INSERT INTO files (project_id, id, created_at, bytes, purpose, filename)
        VALUES ($1, 'file-theirs', 1, 1, 'vision', '"a.txt"')""",
        project,
    )
    sql(
        """INSERT INTO vector_stores (project_id, id, created_at, last_active_at, name, metadata)
        VALUES ($1, 'vs_theirs', 1, 1, '""', '{}')""",
        project,
    )
    files, run = {"file_ids": ["file-theirs"]}, {"assistant_id": talk.assistant.id}
    requests = [
        ("/vector_stores", files),
        (f"/vector_stores/{own}/file_batches", files),
        (f"/vector_stores/{own}/files", {"file_id": "file-theirs"}),
        ("/vector_stores/vs_theirs/search", {"query": "a"}),
        (f"/threads/{talk.id}/messages", attaching("file-theirs")),
        (f"/threads/{talk.id}/messages", {"role": "user", "content": showing("file-theirs")}),
        (f"/threads/{talk.id}/runs", {**run, "additional_messages": [attaching("file-theirs", CODE)]}),
    ]
    for named in (
        {"code_interpreter": files},
        {"file_search": {"vector_stores": [files]}},
        {"file_search": {"vector_store_ids": ["vs_theirs"]}},
    ):
        holders = {"/assistants": {"model": "gpt-4o"}, f"/assistants/{talk.assistant.id}": {}, "/threads": {}}
        holders |= {f"/threads/{talk.id}": {}, "/threads/runs": {**run, "instructions": "x"}}
        requests += [(path, {**body, "tool_resources": named}) for path, body in holders.items()]
    for path, body in requests:
        assert "theirs" in refusal(server.http.post(path, json=body), 404)


@pytest.fixture
async def library(server, embeddings):
    async with (
        Database.open(server.settings["database_url"]) as db,
        open_indexes(Settings(**embeddings.settings()), db) as indexes,
    ):
        yield Library(db, indexes)


async def test_the_library_finds_a_file_in_two_stores_once(client, library):
    first, shared, other = filled(client, "cake", "cake and tea and snow")
    second = client.vector_stores.create(file_ids=[shared]).id
    await library.settled(1, [first, second], 60)
    assert client.vector_stores.retrieve(second).status == "completed"
    hits = await library.search(1, [first, second, "vs_gone"], ["cake"], limit=2, ranking=None)
    assert [hit.file_id for hit in hits] == [shared, other]
    assert await library.search(2, [first], ["cake"], limit=2, ranking=None) == []


async def test_the_library_stops_waiting_after_its_timeout(client, library, embeddings):
    embeddings.hold("slow")
    store_id = client.vector_stores.create(file_ids=[upload(client, "slow")]).id
    await library.settled(1, [store_id], 0.1)
    assert client.vector_stores.retrieve(store_id).status == "in_progress"


async def test_the_library_knows_an_image_by_its_bytes(client, library):
    assert await library.image(1, upload(client, PNG, "untitled")) == ("image/png", PNG)
    for file_id, complaint in ((upload(client, PNG + bytes(20 * 2**20)), "larger"), ("file-x", "No such")):
        with pytest.raises(RequestError, match=complaint):
            await library.image(1, file_id)
