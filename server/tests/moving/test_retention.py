import asyncio

from locum.retrieval.opening import open_indexes
from locum.services import retention
from locum.services.retention import Retention
from locum.services.vector_stores import VectorStores
from locum.store.database import Database
from tests.files.scenes import settled, upload
from tests.moving.scenes import THREAD, message, saved, write
from tests.support.conversation import WEATHER, Conversation, eventually

TIMES = {
    "threads": ("created_at", "active_at"),
    "messages": ("created_at", "ended_at"),
    "runs": ("created_at", "ended_at"),
    "vector_stores": ("created_at", "last_active_at"),
}


def pass_days(project, days):
    for table, columns in TIMES.items():
        changes = ", ".join(f"{column} = {column} - {days * 86_400}" for column in columns)
        project.sql(f"UPDATE {table} SET {changes} WHERE project_id = $1", project.id)


def keep_for(project, days):
    project.server.http.post(
        f"/locum/projects/{project.name}", json={"retention_days": days}
    ).raise_for_status()


def sweep(project):
    async def once():
        async with (
            Database.open(project.settings.database_url) as db,
            open_indexes(project.settings, db) as indexes,
        ):
            await Retention(db, VectorStores(db, indexes, None, None)).sweep()

    asyncio.run(once())


def with_store(project):
    talk = Conversation(project.client)
    talk.say(
        "Read this", attachments=[{"file_id": upload(project.client), "tools": [{"type": "file_search"}]}]
    )
    (store_id,) = project.get(f"/threads/{talk.id}")["tool_resources"]["file_search"]["vector_store_ids"]
    return talk, settled(project.client, store_id).id


def searching(store_id):
    return {"file_search": {"vector_store_ids": [store_id]}}


def test_only_idle_threads_go(project, new_project, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    other = new_project()
    elsewhere = Conversation(other.client, "Hello")
    spoken, updated, rerun, waiting, *idle = (Conversation(project.client, "Hello") for _ in range(7))
    idle[0].run()
    waiting.run(tools=[WEATHER])
    for each in (project, other):
        pass_days(each, 20)
    spoken.say("Still here")
    project.post(f"/threads/{updated.id}", metadata={"seen": "yes"})
    rerun.run()
    project.take_in(write(tmp_path / "old.json", message("a", 0)))
    pass_days(project, 20)

    keep_for(project, 30)
    sweep(project)
    assert project.ids("/threads") == [THREAD, spoken.id, updated.id, rerun.id, waiting.id]
    assert not project.sql("SELECT FROM steps WHERE thread_id = $1", idle[0].id)
    pass_days(project, 31)
    pass_days(other, 31)
    sweep(project)
    assert (project.ids("/threads"), other.ids("/threads")) == ([waiting.id], [elsewhere.id])


def test_what_an_import_brings_gets_its_full_days(project, tmp_path):
    project.take_in(write(tmp_path / "1.json", message("a", 0)))
    pass_days(project, 40)
    store = saved("vector_store", "vs_ahead", 0, expires_after={"anchor": "last_active_at", "days": 7})
    project.take_in(write(tmp_path / "2.json", message("b", 1), store))
    keep_for(project, 30)
    sweep(project)
    assert (project.ids("/threads"), project.ids("/vector_stores")) == ([THREAD], ["vs_ahead"])


def test_a_thread_that_is_being_written_to_is_passed_over(project):
    talk = Conversation(project.client, "Hello")
    pass_days(project, 2)
    with project.blocking("SELECT FROM lock_thread($1, $2)", project.id, talk.id):
        keep_for(project, 1)
        sweep(project)
        assert project.ids("/threads") == [talk.id]


def test_a_server_sweeps_and_takes_only_the_stores_that_were_the_threads_alone(project):
    with_store(project)
    _, shared = with_store(project)
    project.post("/assistants", model="gpt-4o", tool_resources=searching(shared))
    own = project.post("/vector_stores", name="The client's")["id"]
    project.post("/threads", tool_resources=searching(own))
    pass_days(project, 2)
    keep_for(project, 1)
    # Or else the server would wait for the turn of the minute.
    project.sql("INSERT INTO pgqueuer (priority, status, entrypoint) VALUES (0, 'queued', 'sweep')")
    eventually(lambda: project.ids("/vector_stores") == [shared, own], 90)
    assert (project.ids("/threads"), len(project.ids("/files"))) == ([], 2)
    assert len(project.sql("SELECT FROM search_indexes WHERE project_id = $1", project.id)) == 2


def test_a_deleted_threads_store_has_a_week_left_unless_it_is_shared(project):
    (alone, store_id), (sharing, shared) = with_store(project), with_store(project)
    project.post("/threads", tool_resources=searching(shared))
    for talk in (alone, sharing):
        project.client.beta.threads.delete(talk.id)
    expiries = {store["id"]: store["expires_after"] for store in project.all("/vector_stores")}
    assert expiries == {store_id: {"anchor": "last_active_at", "days": 7}, shared: None}
