"""Two healthy replicas on default settings."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest

from tests.durability.scenes import HalfAnswered, at_once, holding_threads, readiness, seen_from
from tests.support.conversation import WEATHER, Conversation, eventually
from tests.support.model import DROP, refuses, says
from tests.support.server import running_server

ROUNDS = 8
_LEFT_OF_THREAD = """
    SELECT (SELECT count(*) FROM messages WHERE thread_id = $1)
        + (SELECT count(*) FROM runs WHERE thread_id = $1)
        + (SELECT count(*) FROM steps WHERE thread_id = $1)
        + (SELECT count(*) FROM checkpoints WHERE thread_id NOT IN (SELECT id FROM runs))
        + (SELECT count(*) FROM checkpoint_writes WHERE thread_id NOT IN (SELECT id FROM runs))
        + (SELECT count(*) FROM pgqueuer WHERE entrypoint = 'run' AND id NOT IN (SELECT job_id FROM runs))
"""


@pytest.fixture(scope="module")
def url(cluster):
    return cluster.migrated_database()


@pytest.fixture(scope="module")
def pair(url, shared_model):
    start = partial(running_server, database_url=url, model_url=shared_model.url)
    with start() as one, start() as other:
        yield one, other


@pytest.fixture
def converse(pair, model):
    """A new conversation, as each of the replicas sees it."""

    def begin(**assistant):
        talk = Conversation(pair[0].client, "Hi", **assistant)
        return talk, seen_from(pair[1], talk)

    return begin


def winners(outcomes):
    assert all(o.status_code == 400 for o in outcomes if isinstance(o, Exception)), outcomes
    return [outcome for outcome in outcomes if not isinstance(outcome, Exception)]


def test_each_sees_at_once_what_the_other_did(converse):
    here, there = converse(tools=[WEATHER])
    waiting = there.run()
    assert here.settled(here.submit(waiting, "Sunny")).status == "completed"
    assert there.texts() == ["Hi", "The tool said: Sunny"]

    here.client.beta.assistants.delete(here.assistant.id)
    with pytest.raises(openai.NotFoundError):
        there.start()
    assert there.texts() == ["Hi", "The tool said: Sunny"]
    assert [step.status for step in there.steps(waiting)] == ["completed", "completed"]


def test_a_cancel_reaches_the_owner_within_a_second(converse, model):
    here, there = converse()
    half = HalfAnswered(here, model)
    there.cancel(half.run)
    assert half.gate.abandoned.wait(1)
    assert list(half.stream)[-1].data.status == "cancelled"
    assert (there.messages()[-1].status, there.texts()) == ("incomplete", ["Hi", "Half"])


def test_of_two_runs_on_a_thread_one_starts(converse):
    for _ in range(ROUNDS):
        here, there = converse(tools=[WEATHER])
        (run,) = winners(at_once(here.start, there.start, here.start, there.start))
        assert [listed.id for listed in here.runs.list(here.id)] == [run.id]
        here.cancel(here.settled(run))


def test_of_two_submissions_one_counts(converse):
    for _ in range(ROUNDS):
        here, there = converse(tools=[WEATHER])
        run = here.run()
        outcomes = at_once(partial(here.submit, run, "0"), partial(there.submit, run, "1"))
        (winner,) = winners(outcomes)
        assert here.settled(run).status == "completed"
        assert here.texts() == ["Hi", f"The tool said: {outcomes.index(winner)}"]


def test_an_acknowledged_cancel_beats_finishing(converse, model):
    for delay in range(ROUNDS):
        here, there = converse()
        half = HalfAnswered(here, model)

        def finish(half=half, delay=delay):
            time.sleep(delay / 1000)
            return half.finish()

        cancel, streamed = at_once(partial(there.cancel, half.run), finish)
        expected = "cancelled" if winners([cancel]) else "completed"
        assert streamed.status == there.read(half.run).status == expected
        assert [message.status != "in_progress" for message in there.messages()] == [True, True]


def test_deleting_a_thread_stops_its_run_and_leaves_nothing(converse, model, cluster, url):
    here, there = converse(tools=[WEATHER])
    half = HalfAnswered(here, model, partial(here.submit, here.run(), "Sunny"))
    assert cluster.fetch(url, "SELECT FROM checkpoints WHERE thread_id = $1", half.run.id)
    there.client.beta.threads.delete(here.id)
    assert half.gate.abandoned.wait(5)
    with pytest.raises(openai.APIError, match="deleted"):
        list(half.stream)
    assert cluster.fetch(url, _LEFT_OF_THREAD, here.id)[0][0] == 0


def test_deleting_a_thread_while_a_run_starts_leaves_nothing(converse, cluster, url):
    for _ in range(ROUNDS):
        here, there = converse(tools=[WEATHER])
        run, deletion = at_once(here.start, partial(there.client.beta.threads.delete, here.id))
        assert deletion.deleted
        assert isinstance(run, openai.NotFoundError) or run.status == "queued"
        assert cluster.fetch(url, _LEFT_OF_THREAD, here.id)[0][0] == 0


@pytest.mark.parametrize(
    "failure", [refuses(429, "Slow down"), refuses(503, "Loading"), says(DROP)], ids=["429", "503", "drop"]
)
def test_the_model_is_asked_again_until_its_first_token(converse, model, failure):
    talk, _ = converse()
    scripts = [says("Never asked for"), says("Half", DROP), failure]
    # A request of a run that another test deleted may still be on its way.
    model.behaviour = lambda request: says("Late") if "tools" in request else scripts.pop()
    assert talk.run().status == "failed"
    assert (len(scripts), talk.texts()) == (1, ["Hi", "Half"])


def test_only_a_write_that_may_have_committed_is_not_to_be_retried(converse, pair, cluster, url):
    talk, _ = converse()
    message = {"role": "user", "content": "More"}
    post = pair[0].http.post
    with ThreadPoolExecutor() as pool, holding_threads(cluster, url) as stuck:
        alone = pool.submit(post, f"/threads/{talk.id}/messages", json=message)
        run = {"assistant_id": talk.assistant.id, "additional_messages": [message]}
        in_transaction = pool.submit(post, f"/threads/{talk.id}/runs", json=run)
        cluster.fetch(url, "SELECT pg_terminate_backend(unnest($1::integer[]))", stuck(2))
        answers = [alone.result(), in_transaction.result()]
    assert [(a.status_code, a.headers["retry-after"], a.headers.get("x-should-retry")) for a in answers] == [
        (503, "1", "false"),
        (503, "1", None),
    ]
    assert talk.texts() == ["Hi"]


def test_dropped_connections_cost_neither_a_stream_nor_a_later_request(converse, model, cluster, url):
    here, there = converse()
    half = HalfAnswered(here, model)
    cluster.fetch(
        url,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name = 'locum'",
    )
    assert half.finish().status == "completed"
    there.say("Again")
    again = HalfAnswered(here, model)
    there.cancel(again.run)
    assert list(again.stream)[-1].data.status == "cancelled"


def test_sigterm_lets_runs_finish_and_a_second_hands_them_over(pair, url, model, cluster):
    # With these settings, nothing here can be the doing of a timer.
    with running_server(
        database_url=url, model_url=model.url, drain_seconds=600, lease_seconds=600
    ) as leaving:
        quick, slow = (HalfAnswered(Conversation(leaving.client, "Hi"), model) for _ in range(2))
        assert readiness(leaving) == 200
        leaving.process.send_signal(signal.SIGTERM)
        eventually(lambda: readiness(leaving) == 503)
        assert quick.finish().status == "completed"
        assert leaving.stop(signal.SIGTERM) == 0
        with pytest.raises(openai.APIError, match=f"Run {slow.run.id} goes on"):
            list(slow.stream)
    talk = seen_from(pair[0], slow.talk)
    assert talk.settled(slow.run).status == "completed"
    assert talk.texts() == ["Hi", "You said: Hi"]
    assert cluster.fetch(url, "SELECT crashes FROM runs WHERE id = $1", slow.run.id)[0][0] == 0
