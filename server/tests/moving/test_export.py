import asyncio

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from locum.domain.errors import SetupError
from locum.moving import exporting, rows
from locum.moving.running import run_export
from tests.files.scenes import PNG, filled, settled, upload
from tests.moving.scenes import Movable
from tests.support.conversation import WEATHER, Conversation
from tests.support.model import calls, refuses, says

TEXTS = st.text(min_size=1, max_size=30)
METADATA = st.dictionaries(st.text(max_size=8), st.text(max_size=8), max_size=2)
TURNS = st.tuples(st.sampled_from(["say", "answer", "call", "cancel", "fail", "forget"]), TEXTS, METADATA)


def take_turn(talk, model, action, text, metadata):
    said = talk.say(text, metadata=metadata)
    if action == "forget":
        talk.client.beta.threads.messages.delete(said.id, thread_id=talk.id)
    elif action in ("call", "cancel"):
        run = talk.run(tools=[WEATHER])
        talk.settled(talk.submit(run, text) if action == "call" else talk.cancel(run))
    elif action != "say":
        model.will(refuses(400, text) if action == "fail" else says(text))
        talk.run(metadata=metadata)


def moved(source, target, folder):
    target.take_in(source.export(folder))
    for store_id in target.ids("/vector_stores"):
        settled(target.client, store_id)
    return target


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(st.tuples(TEXTS, METADATA, st.lists(TURNS, max_size=5)), min_size=2, max_size=3), st.binary())
def test_export_then_import_gives_identical_responses(
    new_project, shared_model, tmp_path_factory, threads, data
):
    source, folder = new_project(), tmp_path_factory.mktemp("export")
    shared_model.reset()
    upload(source.client, data, "data.json")
    for name, metadata, turns in threads:
        talk = Conversation(source.client, name=name, metadata=metadata)
        for turn in turns:
            take_turn(talk, shared_model, *turn)
    # As when two processes race around the turn of a second.
    source.sql("UPDATE threads SET created_at = created_at - 9 WHERE id = $1", talk.id)
    before = source.everything()
    target = moved(source, new_project(), folder / "first")
    assert target.everything() == before
    assert contents(target.export(folder / "second")) == contents(folder / "first")
    source.take_in(folder / "first")
    assert source.everything() == before


def test_stores_batches_searches_and_images_move(project, new_project, model, tmp_path):
    client = project.client
    week = {"anchor": "last_active_at", "days": 7}
    store_id, *_ = filled(client, "Filip likes cake.", "", name="Kitchen", expires_after=week)
    sizes = {"type": "static", "static": {"max_chunk_size_tokens": 100, "chunk_overlap_tokens": 10}}
    members = [
        {"file_id": upload(client, "Ana drinks tea."), "attributes": {"n": 1.5}, "chunking_strategy": sizes}
    ]
    batch = f"/vector_stores/{store_id}/file_batches"
    batch += "/" + project.post(batch, files=members)["id"]
    settled(client, store_id)
    resources = {"file_search": {"vector_store_ids": [store_id]}}
    talk = Conversation(client, tools=[{"type": "file_search"}], tool_resources=resources)
    image = {"type": "image_file", "image_file": {"file_id": upload(client, PNG, "a.png", "vision")}}
    attached = [{"file_id": upload(client, "Snow fell."), "tools": [{"type": "file_search"}]}]
    talk.say([image, {"type": "text", "text": "Who likes cake?"}], attachments=attached)
    model.will(calls(("file_search", {"query": "cake"})), says("Filip."))
    assert talk.steps(talk.run())[0].step_details.tool_calls[0].file_search.results

    target = moved(project, new_project(), tmp_path / "export")
    assert target.everything() == project.everything()
    assert [target.get(path) for path in (batch, f"{batch}/files")] == [
        project.get(path) for path in (batch, f"{batch}/files")
    ]


def test_flows_move_with_their_versions_and_their_runs_traces(project, new_project, tmp_path):
    def flow(text):
        return {"name": text, "nodes": [{"id": "say", "type": "template", "template": text + " {{ input }}"}]}

    flow_id = project.post("/locum/flows", **flow("Old"))["id"]
    project.post("/locum/flows", **flow("Other"))
    talk = Movable(project.client, "news", extra_body={"locum": {"architecture": "flow", "flow_id": flow_id}})
    run = f"/threads/{talk.id}/runs/{talk.run().id}"
    project.post(f"/locum/flows/{flow_id}", **flow("New"))

    target = moved(project, new_project(), tmp_path / "export")
    assert target.everything() == project.everything()
    assert target.get(f"/locum{run}/trace")["data"]
    for path in ("/locum/flows", f"/locum{run}/flow"):
        assert target.get(path) == project.get(path)
    assert target.get(f"/locum/flows/{flow_id}", version=1)["name"] == "Old"
    talk.move_to(target.client)
    talk.run()
    assert talk.texts() == ["news", "Old news", "New news"]


def test_code_finds_the_files_that_it_made_before_the_move(
    project, new_project, model, tmp_path, environment
):
    def printed(code):
        model.will(calls(("code_interpreter", {"code": code})), says("Done."))
        return talk.steps(talk.run())[0].step_details.tool_calls[0].code_interpreter.outputs[0].logs

    talk = Movable(project.client, "Count", tools=[{"type": "code_interpreter"}])
    printed("open('/mnt/data/count.txt', 'w').write('forty-two')")
    target = moved(project, new_project(), tmp_path / "export")
    assert target.everything() == project.everything()
    talk.move_to(target.client)
    assert "forty-two" in printed("open('/mnt/data/count.txt').read()")


def test_an_export_never_mixes_with_other_files(project, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(SetupError, match="is not empty"):
        project.export(tmp_path)
    with pytest.raises(SetupError, match="no project named 'nobody'"):
        asyncio.run(run_export(project.settings, tmp_path / "new", "nobody"))
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_every_table_is_exported_or_left_out_on_purpose(project):
    query = """SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
        WHERE table_name IN (SELECT tablename FROM pg_tables WHERE schemaname = 'public') GROUP BY 1"""
    columns = {
        name: set(found) for name, found in project.sql(query) if not name.startswith(("pgqueuer", "_pogo"))
    }
    assert sorted(columns) == sorted([*exporting.EXPORTED, *exporting.REBUILT, *exporting.LEFT_OUT])
    for table, row in rows.TABLES.items():
        assert columns[table] - {"project_id", "seq", "remembered_in"} == set(row.__struct_fields__)
