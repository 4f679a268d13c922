"""One server whose embedded Postgres dies or hangs."""

import signal

import pytest

from tests.chaos.postgres import paused, postmaster
from tests.durability.scenes import LEASE, HalfAnswered, readiness
from tests.embedded.processes import alive
from tests.support.conversation import Conversation, eventually
from tests.support.server import running_server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outages")


@pytest.fixture(scope="module")
def lone(folder, shared_model):
    with running_server(data_dir=folder, model_url=shared_model.url, lease_seconds=LEASE) as server:
        yield server


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_stream_outlives_postgres(lone, folder, model, how):
    half = HalfAnswered(Conversation(lone.client, "Hi"), model)
    dying = postmaster(folder)
    dying.send_signal(how)
    eventually(lambda: not alive([dying]))
    assert half.finish().status == "completed"
    eventually(lambda: readiness(lone) == 200)
    assert half.talk.texts() == ["Hi", "Half done"]
    assert len(model.requests) == 1


def test_a_postgres_that_hangs_is_an_outage_and_takes_no_run_from_its_owner(lone, folder, model):
    finishing, waiting = (HalfAnswered(Conversation(lone.client, "Hi"), model) for _ in range(2))
    with paused(folder):
        finishing.gate.open()
        under_way = lone.http.get("/assistants", timeout=20)
        later = lone.http.post("/threads", json={}, timeout=3)
        assert readiness(lone) == 503
    for answer in (under_way, later):
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        assert "x-should-retry" not in answer.headers
    lone.wait_for_output(r"(?s)does not answer.*reachable again")
    assert finishing.finish().status == "completed"
    # Its lease ran out during the hang, and the queue has had its job since.
    assert not waiting.gate.abandoned.wait(LEASE)
    assert waiting.finish().status == "completed"
    assert finishing.talk.texts() == waiting.talk.texts() == ["Hi", "Half done"]
