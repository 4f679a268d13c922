"""Folders as people's own scripts left them, imported with the command and read with the SDK."""

import pytest
from openai.pagination import SyncCursorPage
from openai.types.beta import Assistant, Thread
from openai.types.beta.threads import Message, Run
from openai.types.beta.threads.runs import RunStep

from locum.domain.errors import SetupError
from tests.moving.scenes import LONG_AGO, THREAD, locum, message, page, run, saved, step, write
from tests.support.conversation import WEATHER
from tests.support.model import text_of


def dumped(kind, *objects, has_more=False):
    """With a null for every field that the API left out."""
    return SyncCursorPage[kind].construct(**page(objects, has_more)).model_dump(warnings=False)


def call(name, output):
    function = {"name": "get_weather", "arguments": "{}", "output": output}
    return {"tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}


def test_a_conversation_goes_on_from_shuffled_dumps(project, model, tmp_path):
    def answer(name, second, run_id):
        return message(name, second, role="assistant", run_id=run_id, assistant_id="asst_old")

    def wrote(name, second, **fields):
        return step(name, second, {"message_creation": {"message_id": f"msg_{name}"}}, **fields)

    said = [
        message("q", 0),
        message("p", 0),
        answer("x", 3, "run_1"),
        message("k", 3),
        answer("m", 4, "run_2"),
    ]
    assistant = saved("assistant", "asst_old", 0, model="gpt-4-1106-preview", tools=[WEATHER])
    resources = {"code_interpreter": None, "file_search": {"vector_store_ids": ["vs_gone"]}}
    thread = Thread.construct(**saved("thread", THREAD, 0, tool_resources=resources))
    runs = [Run.construct(**run(n, second)).model_dump_json() for n, second in ((2, 3), (1, 0))]
    newest = page(said[:2:-1], has_more=False)
    first_steps = dumped(RunStep, wrote("x", 3), step(2, 3, call(2, "Sun")), step(1, 0, call(1, "Rain")))
    second_steps = dumped(RunStep, step(3, 3, call(3, "Fog"), run_id="run_2"), wrote("m", 4, run_id="run_2"))
    write(
        tmp_path / "a.json",
        {"options": {"query": {}}, "response": {}, "body": newest, "data": newest["data"]},
    )
    write(tmp_path / "b.json", second_steps, first_steps)
    write(tmp_path / "c.json", dumped(Message, *said[:3], has_more=True))
    write(tmp_path / "d.json", {"thread": thread.model_dump_json(), "runs": runs})
    lines = write(tmp_path / "e.jsonl", dumped(Assistant, assistant))
    lines.write_text('{"id": "asst_cut", "obj\n' + lines.read_text())
    (tmp_path / "more.jsonl.gz").write_bytes(b"")

    arguments = "import", tmp_path, "--project", project.name
    printed = locum(*arguments, status=1, database_url=project.settings.database_url)
    assert printed.startswith(f"{lines}:1: Not valid JSON")
    assert "left out: 1." in printed
    assert "more.jsonl.gz): 1." in printed
    before = project.everything()
    project.take_in(tmp_path, is_clean=False)
    assert project.everything() == before

    threads = project.client.beta.threads
    assert threads.retrieve(THREAD).tool_resources.file_search.vector_store_ids == ["vs_gone"]
    assert [(each.id, each.created_at) for each in threads.messages.list(THREAD, limit=2)] == [
        (each["id"], each["created_at"]) for each in reversed(said)
    ]
    assert [(each.id, each.created_at - LONG_AGO) for each in threads.runs.list(THREAD)] == [
        ("run_2", 3),
        ("run_1", 0),
    ]
    assert [each.id for each in threads.runs.steps.list("run_1", thread_id=THREAD)] == [
        "step_x",
        "step_2",
        "step_1",
    ]
    threads.messages.create(THREAD, role="user", content="And today?")
    threads.runs.create_and_poll(thread_id=THREAD, assistant_id="asst_old")
    shown = [text_of(each) for each in model.requests[-1]["messages"] if each["role"] != "system"]
    assert "|".join(shown) == "Text q|Text p||Rain||Sun|Text x|Text k||Fog|Text m|And today?"


def test_pages_that_each_ended_the_list_do_not_tell_its_direction(project, tmp_path):
    """As a script saves them that asks now and then for what is new."""
    earlier, later = [message(name, 0) for name in "abc"], [message(name, 5) for name in "de"]
    path = write(tmp_path / "log.jsonl", page(earlier), page(later))
    with pytest.raises(SetupError, match="--order"):
        project.take_in(path)
    project.take_in(path, order="asc")
    assert project.ids() == [f"msg_{name}" for name in "abcde"]


def test_code_gets_the_files_that_old_messages_brought(project, tmp_path):
    (tmp_path / "sales.csv").write_text("1,2")
    table = saved("file", "file-a", 0, filename="sales.csv", bytes=3, purpose="assistants")
    made = message("b", 1, role="assistant", file_ids=["file-made"])
    write(tmp_path / "v1.json", table, saved("thread", THREAD, 0), message("a", 0, file_ids=["file-a"]), made)
    project.take_in(tmp_path)
    assert project.get(f"/threads/{THREAD}")["tool_resources"]["code_interpreter"] == {"file_ids": ["file-a"]}
