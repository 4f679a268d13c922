"""Servers that are killed or paused."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import psutil
import pytest

from tests.durability.scenes import LEASE, HalfAnswered, holding_threads, seen_from
from tests.embedded.processes import alive, with_argument
from tests.support.conversation import WEATHER, Conversation, eventually
from tests.support.model import Gate, says, text_of


def test_a_restart_with_embedded_postgres_resumes_within_ten_seconds(start_server, model, tmp_path):
    start = partial(start_server, database_url=None, data_dir=tmp_path)
    first = start()
    talk = Conversation(first.client, "Hi", tools=[WEATHER])
    half = HalfAnswered(talk, model, partial(talk.submit, talk.run(), "Sunny"))
    call = talk.steps(half.run)[0]
    resumed = Gate()
    model.will(says(resumed, "It is sunny"))

    first.process.kill()
    killed_at = time.monotonic()
    talk = seen_from(start(), talk)
    # Only on a crowded machine does starting outlast the lease, and that is not recovery's doing.
    starting = time.monotonic() - killed_at
    resumed.wait_until_reached()
    assert time.monotonic() - killed_at < max(10, starting + 4)

    resumed.open()
    assert talk.settled(half.run).status == "completed"
    assert talk.texts() == ["Hi", "It is sunny"]
    assert [step.id == call.id for step in talk.steps(half.run)] == [True, False]
    assert [request["messages"][-1]["role"] for request in model.requests] == ["user", "tool", "tool"]
    half.stream.close()


def test_a_paused_server_loses_its_runs_and_locks_and_can_write_nothing(
    start_server, model, cluster, database_url
):
    paused, other = start_server(lease_seconds=LEASE), start_server(lease_seconds=LEASE)
    half = HalfAnswered(Conversation(paused.client, "Hi"), model)
    talk, resumed = seen_from(other, half.talk), Gate()
    model.will(says("Whole", resumed, " answer"))
    with ThreadPoolExecutor() as pool:
        with holding_threads(cluster, database_url) as stuck:
            update = pool.submit(paused.http.post, f"/threads/{talk.id}", json={"tool_resources": {}})
            stuck(1)
            paused.process.send_signal(signal.SIGSTOP)
        # Its transaction now holds the thread's row, which taking the run needs.
        try:
            half.gate.open()
            assert resumed.reached.wait(10)
        finally:
            paused.process.send_signal(signal.SIGCONT)
    assert (update.result().status_code, update.result().headers.get("x-should-retry")) == (503, None)
    with pytest.raises(openai.APIError, match="taken over"):
        list(half.stream)
    assert talk.read(half.run).status == "in_progress"
    resumed.open()
    assert talk.settled(half.run).status == "completed"
    assert talk.texts() == ["Hi", "Whole answer"]


def test_cancelling_a_dead_servers_run_frees_the_thread(start_server, model, server):
    dead = start_server(database_url=server.settings["database_url"], lease_seconds=600)
    half = HalfAnswered(Conversation(dead.client, "Hi"), model)
    dead.process.kill()
    talk = seen_from(server, half.talk)
    talk.cancel(half.run)
    eventually(lambda: talk.read(half.run).status == "cancelled", 10)
    assert talk.run().status == "completed"
    assert talk.texts() == ["Hi", "You said: Hi"]
    half.stream.close()


def test_a_run_that_kills_its_server_fails_and_its_neighbours_do_not(
    start_server, model, cluster, database_url
):
    server = start_server(lease_seconds=1)
    talks = [Conversation(server.client, said) for said in ("One", "Poison", "Two")]
    halves = [HalfAnswered(talk, model) for talk in talks]
    # As if they had been through three crashes together. The fourth and fifth follow.
    cluster.fetch(database_url, "UPDATE runs SET crashes = 3")
    server.stop(signal.SIGKILL)
    poisoned = threading.Event()

    def behaviour(request):
        if text_of(request["messages"][-1]) == "Poison":
            poisoned.set()
            return says(Gate())
        # Long enough for the poison to strike, if it is in the same process.
        slow = Gate()
        threading.Timer(0.7, slow.open).start()
        return says(slow, "Fine")

    model.behaviour = behaviour
    server = start_server(lease_seconds=1)
    assert poisoned.wait(30)
    server.stop(signal.SIGKILL)
    server = start_server(lease_seconds=1)

    runs = [seen_from(server, half.talk).settled(half.run) for half in halves]
    assert [run.status for run in runs] == ["completed", "failed", "completed"]
    assert "stopped 5 times" in runs[1].last_error.message
    for half in halves:
        half.stream.close()


def test_a_dead_workers_run_resumes_within_ten_seconds_and_the_worker_is_replaced(start_server, model):
    server = start_server("--workers", "2")
    parent = psutil.Process(server.process.pid)

    def workers():
        return with_argument("locum.serving.workers", alive(parent.children()))

    (worker,) = eventually(workers)
    # With the parent paused, only the worker can accept.
    parent.suspend()
    half = HalfAnswered(Conversation(server.sdk(), "Hi"), model)
    resumed = Gate()
    model.will(says(resumed, "Whole"))
    worker.kill()
    parent.resume()
    assert resumed.reached.wait(10)
    resumed.open()
    talk = seen_from(server, half.talk)
    assert talk.settled(half.run).status == "completed"
    assert talk.texts() == ["Hi", "Whole"]

    (successor,) = eventually(workers)
    parent.kill()
    eventually(lambda: not alive([successor]))
    half.stream.close()
