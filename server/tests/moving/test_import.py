import json
import os
import subprocess
from pathlib import Path

import pytest
from openai.types.beta import Assistant
from openai.types.beta.threads import Message, Run

from locum.domain.errors import SetupError
from tests.files.scenes import found, settled
from tests.moving.scenes import LONG_AGO, THREAD, locum, message, page, run, saved, step, write
from tests.support.conversation import eventually
from tests.support.model import text_of
from tests.support.server import COMMAND, environment

CAKE = b"Filip likes cake."


def file(name, filename, second=0, content=CAKE):
    return saved("file", f"file-{name}", second, filename=filename, bytes=len(content), purpose="assistants")


def answered(project, assistant_id="asst_old", **options):
    runs = project.client.beta.threads.runs
    ended = runs.create_and_poll(thread_id=THREAD, assistant_id=assistant_id, **options)
    assert ended.status == "completed", ended.last_error
    return ended


def test_a_new_run_sees_the_old_conversation(project, model, tmp_path):
    call = {
        "id": "call_1",
        "type": "function",
        "function": {"name": "weather", "arguments": "{}", "output": "Rain"},
    }
    gone = {"code_interpreter": {"file_ids": ["file-gone"]}, "file_search": {"vector_store_ids": ["vs_gone"]}}
    steps = [step(2, 1, {"message_creation": {"message_id": "msg_b"}}), step(1, 1, {"tool_calls": [call]})]
    answer = message("b", 1, "It rains.", role="assistant", run_id="run_1")
    path = write(
        tmp_path / "all.jsonl",
        saved("assistant", "asst_old", 0, model="gpt-4-0613", tool_resources=gone),
        page([message("c", 1, "Thanks"), answer, message("a", 1, "Weather?")]),
        page(steps),
        run(1, 1, usage={"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 6}),
        run(2, 2, status="requires_action", expires_at=LONG_AGO + 602),
    )
    printed = project.take_in(path, order="desc")
    assert "named but missing (file-gone, vs_gone): 2" in printed
    assert [each["status"] for each in project.all(f"/threads/{THREAD}/runs")] == ["completed", "expired"]
    assert project.ids(f"/threads/{THREAD}/runs/run_1/steps") == ["step_1", "step_2"]
    for table in ("usage_records", "usage_days"):
        assert not project.sql(f"SELECT FROM {table} WHERE project_id = $1", project.id)

    answered(project)
    shown = [
        (each["role"], text_of(each)) for each in model.requests[-1]["messages"] if each["role"] != "system"
    ]
    assert shown == [
        ("user", "Weather?"),
        ("assistant", ""),
        ("tool", "Rain"),
        ("assistant", "It rains."),
        ("user", "Thanks"),
    ]


def test_what_the_sdk_dumps_comes_back_as_it_was(project, tmp_path):
    schema = {"type": "object", "properties": {"a": {"default": None}}}
    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}, {"type": "file_search"}]
    assistant = Assistant.construct(
        **saved("assistant", "asst_old", 0, model="o1", tools=tools, response_format=shape)
    )
    (tmp_path / "a.json").write_text(assistant.model_dump_json(indent=2))
    (tmp_path / "m.json").write_text(
        Message.construct(**message("a", 0, "nul \0 🙂")).model_dump_json(), "utf-16"
    )
    write(tmp_path / "r.json", Run.construct(**run(1, 0, tools=tools)).to_dict())
    project.take_in(tmp_path)
    kept = project.client.beta.assistants.retrieve("asst_old")
    assert (kept.response_format.to_dict(), kept.tools[0].function.parameters) == (shape, schema)
    (said,) = project.client.beta.threads.messages.list(THREAD)
    assert (said.id, said.created_at, said.content[0].text.value) == ("msg_a", LONG_AGO, "nul \0 🙂")
    assert project.client.beta.threads.runs.retrieve("run_1", thread_id=THREAD).tools == kept.tools


def test_a_thread_that_comes_after_its_messages_is_not_lost(project, tmp_path):
    assert "made for their messages: 1" in project.take_in(
        write(tmp_path / "1.json", message("a", 5, run_id=""))
    )
    project.take_in(write(tmp_path / "2.json", saved("thread", THREAD, 1, metadata={"user": 7})))
    project.take_in(write(tmp_path / "3.json", saved("thread", THREAD, 2, metadata={"user": "other"})))
    (thread,) = project.all("/threads")
    assert (thread["created_at"], thread["metadata"]) == (LONG_AGO + 1, {"user": "7"})


def test_of_a_saved_stream_the_finished_copy_is_kept(project, tmp_path):
    begun = message("a", 0, status="in_progress", content=[])
    delta = {"id": "msg_a", "object": "thread.message.delta", "delta": {}}
    project.take_in(write(tmp_path / "s.jsonl", begun, delta, message("a", 0, "Whole"), begun))
    (kept,) = project.all(f"/threads/{THREAD}/messages")
    assert (kept["status"], kept["content"][0]["text"]["value"]) == ("completed", "Whole")


def test_the_first_versions_files_become_searchable(project, tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents/cake.txt").write_bytes(CAKE)
    (tmp_path / "documents/file-b.txt").write_bytes(CAKE.upper())
    retrieval = [{"type": "retrieval"}]
    path = write(
        tmp_path / "v1.json",
        [file("a", "cake.txt"), file("b", "loud.txt", 1)],
        saved("assistant", "asst_old", 0, model="gpt-4", tools=retrieval, file_ids=["file-a"]),
        saved("assistant.file", "file-a", 0, assistant_id="asst_old"),
        message("a", 0, file_ids=["file-b"]),
        run(1, 0, tools=retrieval, file_ids=["file-a"]),
        step(1, 0, {"tool_calls": [{"id": "call_1", "type": "retrieval", "retrieval": {}}]}),
    )
    project.take_in(path, folder=tmp_path / "documents")
    for owner, file_id in (("/assistants/asst_old", "file-a"), (f"/threads/{THREAD}", "file-b")):
        (store_id,) = project.get(owner)["tool_resources"]["file_search"]["vector_store_ids"]
        assert found(project.client, settled(project.client, store_id).id, "cake") == [file_id]
    answered(project)


def test_stores_outlast_their_time_in_a_file_and_uploaded_json_stays_content(project, tmp_path):
    uploaded = json.dumps({"favourite": "cake"}).encode()
    (tmp_path / "menu.json").write_bytes(uploaded)
    (tmp_path / f"file-{'x' * 22}_plan.txt").write_bytes(b"")
    week = {"anchor": "last_active_at", "days": 7}
    stores = [
        saved("vector_store", "vs_named", 0, name="Menus", expires_after=week, status="completed"),
        saved("vector_store", "vs_thread", 1, name=None, expires_after=week, status="expired"),
        saved("vector_store", "vs_dead", 2, name="Dead", expires_after=week, status="expired"),
    ]
    member = saved(
        "vector_store.file", "file-a", 3, vector_store_id="vs_named", chunking_strategy={"type": "other"}
    )
    write(tmp_path / "objects.json", stores, member, file("a", "menu.json", content=uploaded))
    project.take_in(tmp_path)
    assert found(project.client, settled(project.client, "vs_named").id, "cake") == ["file-a"]
    kept = [(store["status"], store["expires_after"]) for store in project.all("/vector_stores")]
    assert kept == [("completed", week), ("completed", None), ("expired", week)]
    assert [each["filename"] for each in project.all("/files")] == ["menu.json", "plan.txt"]


def test_each_bad_record_is_named_by_file_and_line_and_the_rest_goes_in(project, tmp_path):
    secret = {"tools": [{"type": "mcp", "url": "http://mcp.invalid", "headers": {"a": "b"}}]}
    cases = [
        (message("b", 0, role="robot"), "'role': 'robot' is not a supported value"),
        (message("c", 0, created_at=LONG_AGO * 1000), "not a time in Unix seconds"),
        (message("d", 0, thread_id="chat 7"), "'thread_id' is not an id"),
        (message("e", 0, thread_id="chat_7"), "must begin with 'thread'"),
        (message("f", 0, "half \ud83d"), "not valid Unicode"),
        (message("g", 0, content=[7]), "does not have the shape"),
        ({"id": "msg_h"}, "Missing required field"),
        ({"error": {"message": "Rate limit"}}, "not an object of the Assistants API"),
        ({"object": "chat.completion\x1b"}, "does not import a 'chat.completion\\x1b'"),
        (7, "not an object"),
        (step(1, 0, {"tool_calls": []}), "Its run run_1 has not been imported"),
        (file("a", "lost.txt"), "was not found under the name file-a or 'lost.txt'"),
        (file("b", "short.txt", 1), "It has 17 bytes, but"),
        (saved("vector_store.file", "file-a", 0, vector_store_id="vs_1"), "vs_1 has not been imported"),
        (saved("assistant", "asst_1", 0, model="m", locum=secret), "holds a credential"),
        (saved("assistant", "asst_2", 0, model="m", locum={"flow_id": "flow_1"}), "the architecture 'flow'"),
    ]
    path = write(tmp_path / "mixed.jsonl", *(record for record, _ in cases), message("a", 0))
    path.write_bytes(
        path.read_bytes() + json.dumps(message("i", 1, "é"), ensure_ascii=False).encode("cp1252")
    )
    (tmp_path / "short.txt").write_text("x")
    printed = project.take_in(tmp_path, is_clean=False).splitlines()
    expected = [*enumerate((cause for _, cause in cases), 1), (len(cases) + 2, "save the file as UTF-8")]
    for (line, cause), said in zip(expected, printed, strict=False):
        assert said.startswith(f"{path}:{line}: ")
        assert cause in said
    assert f"left out: {len(expected)}." in printed[-1]
    assert project.ids() == ["msg_a"]


def test_an_empty_file_is_not_passed_over(project, tmp_path):
    write(tmp_path / "a.json", message("a", 0))
    assert f"{write(tmp_path / 'b.json')}: It is empty" in project.take_in(tmp_path, is_clean=False)


def test_a_dry_run_tells_the_same_and_changes_nothing(project, tmp_path):
    (tmp_path / "cake.txt").write_bytes(CAKE)
    attached = [{"file_id": "file-a", "tools": [{"type": "file_search"}]}]
    write(tmp_path / "all.json", file("a", "cake.txt"), message("a", 0, attachments=attached), {})
    nothing = project.everything()
    dry = project.take_in(tmp_path, is_dry=True, is_clean=False)
    assert project.everything() == nothing
    real = project.take_in(tmp_path, is_clean=False)
    assert dry.replace("to import", " imported") == f"{real}This was a dry run. Nothing was changed.\n"


def test_a_killed_import_leaves_no_half_and_can_be_repeated(project, tmp_path):
    count = 2500
    path = write(tmp_path / "long.json", [message(at, at // 3) for at in range(count)])
    arguments, url = ["import", path, "--project", project.name], project.settings.database_url
    # Stops the import between its threads and its messages.
    waiting = "SELECT FROM pg_locks WHERE relation = 'messages'::regclass AND NOT granted"
    with (
        project.blocking("LOCK TABLE messages IN SHARE MODE"),
        subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment(database_url=url)) as process,
    ):
        try:
            eventually(lambda: project.sql(waiting), 90)
            with pytest.raises(SetupError, match="Another import"):
                project.take_in(path)
        finally:
            process.kill()
    eventually(
        lambda: not project.sql("SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = $1", project.id)
    )
    assert project.ids("/threads") == []
    assert "2,500" in locum(*arguments, database_url=url)
    kept = project.sql("SELECT id FROM messages WHERE project_id = $1 ORDER BY seq", project.id)
    assert [row["id"] for row in kept] == [f"msg_{at}" for at in range(count)]


def test_files_and_stores_are_copied_from_a_live_server(project, new_project):
    def with_key(**options):
        key = source.server.http.post("/locum/keys", json={"project": source.name, **options}).json()
        return source.server.url, key["secret"]

    source = new_project()
    contents = [CAKE, b"tea " * 10, b"", os.urandom(3 * 2**20)]
    ids = [source.client.files.create(file=("a.txt", each), purpose="assistants").id for each in contents]
    store = settled(source.client, source.client.vector_stores.create(name="Kitchen", file_ids=ids[:2]).id)
    with pytest.raises(SetupError, match="Incorrect API key"):
        project.take_in(source=(source.server.url, "wrong"))
    assert project.take_in(source=with_key(), is_clean=False).count("Not allowed to download") == 4

    project.take_in(source=with_key(may_inspect=True))
    assert settled(project.client, store.id).to_dict() == store.to_dict()
    for path in ("/files", f"/vector_stores/{store.id}/files"):
        assert project.get(path) == source.get(path)
    assert [project.client.files.content(each).content for each in ids] == contents
    assert found(project.client, store.id, "cake")[0] == ids[0]


@pytest.mark.skipif("LOCUM_REFERENCE_DATA" not in os.environ, reason="LOCUM_REFERENCE_DATA is not set")
def test_recordings_of_the_hosted_api_import(project, tmp_path):
    bodies = []
    for path in sorted(Path(os.environ["LOCUM_REFERENCE_DATA"], "recorded").glob("*.json")):
        for response in (exchange["response"] for exchange in json.loads(path.read_text())["exchanges"]):
            found = [response.get("body"), *(event["data"] for event in response.get("events", ()))]
            bodies += [body for body in found if isinstance(body, dict) and "object" in body]
    printed = project.take_in(write(tmp_path / "recorded.jsonl", *bodies), order="asc", is_clean=False)
    # The recordings have no file's content, and some lack the run of a step or the store of a batch.
    faults = [line for line in printed.splitlines() if line.startswith(str(tmp_path))]
    assert [line for line in faults if "was not found" not in line and "not been imported" not in line] == []
    listed = {
        each["id"]: each
        for objects in project.everything().values()
        if isinstance(objects, list)
        for each in objects
    }
    for body in bodies:
        if body["object"] in ("assistant", "thread", "thread.message", "thread.run"):
            assert listed[body["id"]]["created_at"] == body["created_at"]
