"""The lists under /v1/locum that say what each row is."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.hosting.scenes import Team
from tests.support.conversation import Conversation


@pytest.fixture
def team(server):
    return Team(server, may_inspect=True).client


def listed(client, path="/locum/threads", **query):
    return client.get(path, cast_to=object, options={"params": query})


def found(client, query):
    return [thread["id"] for thread in listed(client, query=query)["data"]]


def test_threads_come_with_a_preview_and_their_last_run(team):
    empty = team.beta.threads.create(metadata={"user": "ann"})
    talk = Conversation(team, "é" * 300)
    run = talk.run()
    common = {"object": "locum.thread.summary"}
    assert listed(team)["data"] == [
        common
        | {"id": talk.id, "created_at": team.beta.threads.retrieve(talk.id).created_at, "metadata": {}}
        | {"preview": "é" * 200, "message_count": 2}
        | {"last_run": {"id": run.id, "assistant_id": run.assistant_id, "status": "completed"}},
        common
        | {"id": empty.id, "created_at": empty.created_at, "metadata": {"user": "ann"}}
        | {"preview": "", "message_count": 0, "last_run": None},
    ]
    for query in ("ÉÉ", "you said", talk.id[:20], run.id, talk.messages()[0].id):
        assert found(team, query) == [talk.id]
    assert found(team, "USER=an") == [empty.id]
    for query in ("annotations", "text", "%", "é_é", '"'):
        assert found(team, query) == []


def test_any_text_finds_its_thread(team):
    @settings(max_examples=25)
    @given(st.text(min_size=1, max_size=20).filter(lambda text: text.replace("\0", "").strip()))
    @example('a\0b \\u0000 \\\0 "q"\n%')
    def check(text):
        by_text = team.beta.threads.create(messages=[{"role": "user", "content": f"<{text}>"}])
        by_metadata = team.beta.threads.create(metadata={"note": text})
        assert found(team, text)[:2] == [by_metadata.id, by_text.id]

    check()


def test_a_search_goes_on_where_it_stopped(server, cluster):
    team = Team(server, may_inspect=True)
    query = """INSERT INTO threads (project_id, id, created_at, metadata, tool_resources)
        SELECT id, 'thread_' || n, n, json_build_object('rare', (n IN (1, 2, 3, 4001, 6500))::text), '{}'
        FROM projects, generate_series(1, 6500) n WHERE name = $1 ORDER BY n"""
    cluster.fetch(server.settings["database_url"], query, team.name)
    client, pages, page = team.client, [], {"has_more": True, "last_id": ""}
    while page["has_more"]:
        page = listed(client, query="rare=true", limit=2, after=page["last_id"])
        pages.append([thread["created_at"] for thread in page["data"]])
    assert pages == [[6500], [4001], [], [3, 2], [1]]


def test_the_lists_keep_to_the_project_and_its_rights(server, team):
    talk = Conversation(team, "A secret")
    run, store = talk.run(), team.vector_stores.create()
    other = Team(server, may_inspect=True).client
    for query in ("", "secret", talk.id, run.id):
        assert found(other, query) == []

    def status(path, key):
        return server.http.get(path, headers={"authorization": f"Bearer {key}"}).status_code

    assert status(f"/locum/threads?after={talk.id}", other.api_key) == 404
    assert status(f"/locum/vector_stores/{store.id}/files", other.api_key) == 404
    assert status("/locum/threads", Team(server).secret) == 403
    assert status(f"/locum/threads?before={talk.id}", team.api_key) == 400
    assert status(f"/locum/threads?query={'x' * 1001}", team.api_key) == 400


def test_a_stores_files_come_with_their_names(team):
    store = team.vector_stores.create()
    for name in ("a.pdf", "ü.pdf"):
        team.vector_stores.files.upload_and_poll(vector_store_id=store.id, file=(name, b"%PDF-"))
    path = f"/locum/vector_stores/{store.id}/files"
    newer, older = listed(team, f"/vector_stores/{store.id}/files")["data"]
    assert listed(team, path, limit=1)["data"] == [newer | {"filename": "ü.pdf", "bytes": 5}]
    assert listed(team, path, after=newer["id"])["data"] == [older | {"filename": "a.pdf", "bytes": 5}]
    assert listed(team, path, filter="completed")["data"] == []
