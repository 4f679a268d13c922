import asyncio
import csv
import io
import json
from datetime import UTC, date, datetime, timedelta

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.api.routes.usage import as_csv
from locum.domain.common import Usage
from locum.domain.usage import DailyUsage
from locum.store import usage
from tests.durability.scenes import LEASE, seen_from
from tests.support.conversation import WEATHER, Conversation, eventually, until
from tests.support.model import DROP, Gate, calls, refuses, says
from tests.telemetry.scenes import HELLO, counts

ALWAYS = date.min, date.max


def test_a_run_counts_once_under_the_model_that_served_it_and_outlasts_its_thread(team, model):
    model.will(calls(("weather", {"city": "Oslo"}), usage=(100, 7)), says("Cold", usage=(120, 3)))
    talk = Conversation(team.client, "Weather?", tools=[WEATHER], instructions="A NUL: \0")
    waiting = talk.run()
    assert team.usage() == {}
    run = talk.settled(talk.submit(waiting, "-3"))
    team.client.beta.threads.delete(talk.id)
    assert team.get("/locum/usage").json()["data"] == [
        {
            "object": "locum.usage",
            "day": str(datetime.fromtimestamp(run.completed_at, UTC).date()),
            "project": team.name,
            "model": "scripted",
            "runs": 1,
            "chat_completions": 0,
            "prompt_tokens": 220,
            "completion_tokens": 10,
            "total_tokens": run.usage.total_tokens,
            "cached_tokens": 0,
            "reasoning_tokens": 0,
        }
    ]


def test_runs_count_however_they_end(team, model):
    def talk():
        return Conversation(team.client, "Weather?", tools=[WEATHER])

    model.will(refuses(400, "No"), says("Cut", finish="length"))
    assert [talk().run().status, talk().run(max_completion_tokens=5).status] == ["failed", "incomplete"]
    assert team.usage() == {"scripted": (2, 0, 10, 5)}

    cancelled, deleted = talk(), talk()
    assert cancelled.settled(cancelled.cancel(cancelled.run())).status == "cancelled"
    deleted.run()
    team.client.beta.threads.delete(deleted.id)
    assert team.usage() == {"scripted": (4, 0, 30, 15)}


def test_an_answer_that_breaks_off_is_estimated(team, model):
    model.will(says("x" * 399, Gate()), says("x" * 39, DROP))
    talk = Conversation(team.client, "word " * 200)
    with talk.start(stream=True) as stream:
        talk.cancel(until(stream, "thread.message.delta")[0].data)
        cancelled = list(stream)[-1].data
    failed = list(talk.start(stream=True))[-1].data
    assert (cancelled.status, failed.status) == ("cancelled", "failed")
    assert cancelled.usage.prompt_tokens > 200
    asked = cancelled.usage.prompt_tokens + failed.usage.prompt_tokens
    assert team.usage() == {"scripted": (2, 0, asked, 110)}


def test_a_run_that_is_deleted_before_it_stores_anything_counts(team, model):
    model.will(says(gate := Gate()))
    talk = Conversation(team.client, "Hi", instructions="A NUL: \0, and \\u0000")
    talk.start()
    gate.wait_until_reached()
    team.client.beta.threads.delete(talk.id)
    assert team.usage() == {"gpt-4o": (1, 0, 0, 0)}


def test_runs_that_a_crash_interrupts_or_that_expire_count_once(start_server, model):
    first = start_server(lease_seconds=LEASE)
    talk = Conversation(first.client, "Weather?", tools=[WEATHER])
    waiting = talk.run()
    model.will(says("It is", gate := Gate()))
    talk.submit(waiting, "Sunny")
    gate.wait_until_reached()
    first.process.kill()

    second = start_server(lease_seconds=LEASE, run_expiry=2)
    talk = seen_from(second, talk)
    run = talk.settled(waiting)
    assert (run.status, run.usage.prompt_tokens) == ("completed", 20)
    unanswered = talk.run(model="other", additional_messages=HELLO)
    eventually(lambda: talk.read(unanswered).status == "expired")
    expected = {"scripted": (1, 0, 20, run.usage.completion_tokens), "other": (1, 0, 10, 5)}
    assert counts(second.http.get("/locum/usage")) == expected


def test_a_stream_that_passes_through_counts_and_shows_usage_only_on_request(team, model):
    model.will(says("A", "B", usage=(30, 2)), says("C", usage=(400, 1)))
    create = team.client.chat.completions.create
    chunks = list(create(model="gpt-4o", messages=HELLO, stream=True))
    assert [chunk.choices[0].delta.content for chunk in chunks] == ["A", "B", None]
    *_, last = create(model="gpt-4o", messages=HELLO, stream=True, stream_options={"include_usage": True})
    assert last.usage.prompt_tokens == 400
    assert team.usage() == {"scripted": (0, 2, 430, 3)}


def test_a_whole_completion_counts_and_a_refused_one_does_not(team, model):
    model.will(refuses(400, "No"), says("x" * 39))
    with pytest.raises(openai.BadRequestError):
        team.client.chat.completions.create(model="other", messages=HELLO)
    team.client.chat.completions.create(model="other", messages=HELLO)
    assert team.usage() == {"other": (0, 1, 2, 10)}


def test_a_stream_that_its_client_leaves_is_estimated(team, model):
    model.will(says("x" * 399, Gate()))
    with team.client.chat.completions.create(model="other", messages=HELLO, stream=True) as stream:
        next(stream)
    assert eventually(team.usage) == {"other": (0, 1, 2, 100)}


def test_a_back_end_that_refuses_to_report_usage_still_streams(team, model):
    model.will(refuses(422, "stream_options: Extra inputs are not permitted"), says("Fine", usage=None))
    first, _ = team.client.chat.completions.create(model="other", messages=HELLO, stream=True)
    assert first.choices[0].delta.content == "Fine"
    assert ["stream_options" in request for request in model.requests] == [True, False]
    assert team.usage() == {"other": (0, 1, 2, 2)}


def test_lines_that_arrive_in_pieces_pass_through_whole(team, model, server):
    line = b"data: %b\r\n\r\n" % json.dumps({"choices": [{"delta": {"content": "Hi"}}]}).encode()
    model.will(says(b": wait\n" + line[:20], gate := Gate(), line[20:], b"no newline", finish=None))
    body = {"model": "other", "messages": HELLO, "stream": True}
    with server.http.stream("POST", "/chat/completions", json=body) as response:
        pieces = response.iter_bytes()
        assert next(pieces) == b": wait\n"
        gate.open()
        assert b"".join(pieces) == line + b"no newline"


def test_a_key_sees_its_own_project_and_an_admin_all(team, server):
    for client in (team.client, server.client):
        until(Conversation(client, "Hi").start(stream=True), "thread.run.completed")

    def projects(response):
        return {row["project"] for row in response.json()["data"]}

    assert projects(team.get("/locum/usage")) == {team.name}
    assert projects(server.http.get("/locum/usage")) >= {team.name, "default"}
    assert projects(server.http.get("/locum/usage", params={"project": team.name})) == {team.name}
    hidden, missing = (team.get("/locum/usage", project=name) for name in ("default", "nowhere"))
    assert (hidden.status_code, hidden.text.replace("default", "nowhere")) == (404, missing.text)


def test_the_days_can_be_chosen_and_come_as_csv(team):
    Conversation(team.client, "Hi").run()
    day = date.fromisoformat(team.get("/locum/usage").json()["data"][0]["day"])
    assert counts(team.get("/locum/usage", to=day - timedelta(1))) == {}
    assert counts(team.get("/locum/usage", to=date.min)) == {}
    download = team.get("/locum/usage", format="csv", to=day, **{"from": day})
    assert download.headers["content-type"] == "text/csv; charset=utf-8"
    assert download.content.decode("utf-8-sig").splitlines() == [
        ",".join(DailyUsage.__struct_fields__),
        f'"{day}","{team.name}","scripted",1,0,10,3,13,0,0',
    ]


@pytest.mark.parametrize(
    ("param", "value"), [("from", "May"), ("from", "9999-01-01"), ("format", "xml"), ("project", "a\0")]
)
def test_a_bad_parameter_is_named(server, param, value):
    response = server.http.get("/locum/usage", params={param: value})
    assert (response.status_code, response.json()["error"]["param"]) == (400, param)


@given(st.text("=+-@\t\r\n \"',;1aé"))
def test_a_name_stays_one_cell_of_text(name):
    text = as_csv([DailyUsage(date(2027, 1, 2), name, name, 1, 0, 0, 0, 0, 0, 0)])
    _, (_, project, model, *figures) = csv.reader(io.StringIO(text, newline=""))
    assert project == model == (name if name.startswith(("a", "é")) else f"'{name}")
    assert len(figures) == 7


async def test_adding_up_changes_no_report_even_when_replicas_do_it_at_once(db):
    async def keep_recording():
        for number in range(100):
            await usage.record_chat_completion(db, 1, f"m{number % 2}\0", Usage.of(2**62, 1, 2, 1))
            assert sum(row.chat_completions for row in await usage.by_day(db, 1, *ALWAYS)) == number + 1

    async def keep_adding():
        while not recording.done():
            await usage.add_up(db)

    recording = asyncio.create_task(keep_recording())
    await asyncio.gather(recording, keep_adding(), keep_adding())
    await usage.add_up(db)
    assert await db.fetchval("SELECT count(*) FROM usage_records") == 0
    rows = await usage.by_day(db, None, *ALWAYS)
    assert sum(row.prompt_tokens for row in rows) == 100 * 2**62
    assert (sum(row.cached_tokens for row in rows), sum(row.reasoning_tokens for row in rows)) == (200, 100)


async def test_a_run_on_two_models_counts_once_and_one_stored_ended_not_at_all(db):
    await db.execute(
        """INSERT INTO threads (created_at, project_id, id, metadata, tool_resources)
        VALUES (1, 1, 't', '{}', '{}')"""
    )
    await db.execute(
        """INSERT INTO runs (created_at, project_id, thread_id, assistant_id, status, settings, resources,
            metadata, usage_by_model, id, ended_at)
        SELECT 1, 1, 't', 'a', 'completed', '{}', '{}', '{}', $1, *
        FROM (VALUES ('old', 1), ('new', NULL)) v""",
        {"failed over": Usage(), "small": Usage.of(1, 1), "large": Usage.of(5, 5)},
    )
    for statement in ("UPDATE runs SET ended_at = 2", "UPDATE runs SET ended_at = 2", "DELETE FROM threads"):
        await db.execute(statement)
    rows = await usage.by_day(db, None, *ALWAYS)
    assert [(row.model, row.runs, row.total_tokens) for row in rows] == [("large", 1, 10), ("small", 0, 2)]
