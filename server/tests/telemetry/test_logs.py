import asyncio
import io
import json
import logging
import re
import sys
from unittest.mock import ANY

import asyncpg
import pytest

from locum.serving import logs
from locum.settings import Settings
from tests.support.conversation import WEATHER, Conversation, eventually
from tests.support.model import refuses
from tests.telemetry.scenes import log_lines

log = logging.getLogger("locum")
PROMPT = "my private question"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def configure(monkeypatch):
    def configure(stream=io.StringIO, **settings):
        monkeypatch.setattr(logging.root, "handlers", [])
        monkeypatch.setattr(sys, "stderr", stream())
        logs.configure(Settings(**settings))
        return sys.stderr.getvalue

    yield configure
    logging.captureWarnings(False)


def test_a_request_and_its_run_share_an_id_and_tell_no_secret(server, team, model):
    model.will(refuses(400, f"No: {PROMPT}"))
    talk = Conversation(team.client, PROMPT, instructions=PROMPT)
    run = talk.start()

    def lines():
        return {
            each["message"]: each for each in log_lines(server) if each.get("request_id") == run._request_id
        }

    eventually(lambda: len(lines()) == 2)
    shared = {"time": ANY, "logger": "locum.activity", "ms": ANY, "request_id": ANY, "trace_id": ANY}
    assert lines()["Request"] == shared | {
        "level": "debug",
        "message": "Request",
        "method": "POST",
        "route": "/v1/threads/{thread_id}/runs",
        "status": 200,
        "project": team.name,
        "client": "127.0.0.1",
    }
    assert lines()["Run failed"] == shared | {
        "level": "info",
        "message": "Run failed",
        "run_id": run.id,
        "error": "server_error",
        "prompt_tokens": 0,
        "completion_tokens": 0,
    }
    for secret in (PROMPT, talk.id, team.key, server.key):
        assert secret not in server.output


def test_a_back_ends_own_words_are_withheld(start_server, model):
    server = start_server(log_format=None, log_details=None)
    model.will(refuses(400, f"It does not support tools. Input: {PROMPT}"))
    Conversation(server.client, PROMPT, tools=[WEATHER]).run()
    refused = server.http.get("/assistants/asst_missing")
    server.wait_for_output(refused.headers["x-request-id"])
    warning, request = log_lines(server)
    assert warning["message"] == "Emulating tools for scripted. Its back end said: [withheld]"
    assert (request["route"], request["status"]) == ("/v1/assistants/{assistant_id}", 404)
    assert PROMPT not in server.output


@pytest.mark.parametrize(
    ("stream", "chosen", "is_json"),
    [
        (Terminal, None, False),
        (io.StringIO, None, True),
        (Terminal, "json", True),
        (io.StringIO, "text", False),
    ],
)
def test_the_format_suits_the_reader(configure, stream, chosen, is_json):
    written = configure(stream, log_format=chosen)
    log.warning("Low on %s", "tea", extra={"fields": {"cups": 1}})
    if is_json:
        expected = {"time": ANY, "level": "warning", "logger": "locum", "message": "Low on tea", "cups": 1}
        assert json.loads(written()) == expected
    else:
        assert re.fullmatch(r"\d\d:\d\d:\d\d WARNING Low on tea cups=1\n", written())


def fail():
    try:
        raise ExceptionGroup(PROMPT, [KeyError(PROMPT), asyncpg.CheckViolationError(PROMPT)])
    except ExceptionGroup:
        return None.missing


@pytest.mark.parametrize("with_details", [False, True])
def test_a_traceback_has_values_only_on_request(configure, with_details):
    written = configure(log_details=with_details)
    with pytest.raises(AttributeError) as caught:
        fail()
    log.error("It failed", exc_info=caught.value)
    trail = json.loads(written())["traceback"]
    for part in ("in fail", "KeyError", "CheckViolationError", "has no attribute 'missing'"):
        assert part in trail
    assert (PROMPT in trail) == with_details


async def test_a_task_that_nobody_awaits_tells_no_values(configure):
    async def work():
        raise ValueError(PROMPT)

    written = configure()
    task = asyncio.create_task(work())
    await asyncio.wait([task])
    del task
    assert "never retrieved" in written()
    assert "in work" in written()
    assert PROMPT not in written()


def test_what_looks_like_a_credential_is_withheld(configure):
    written = configure(log_details=True)
    log.warning("sk-locum-0123456789, postgresql://me:hunter2@db/x, Bearer eyJhbGciOi.x.y \ud800")
    assert json.loads(written())["message"] == "[withheld], postgresql://[withheld]@db/x, Bearer [withheld] ?"
