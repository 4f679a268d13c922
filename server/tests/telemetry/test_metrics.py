import tempfile
import time

import httpx2
import psutil

from locum.telemetry import metrics
from locum.telemetry.sharing import shared_metrics
from tests.support.conversation import Conversation, eventually
from tests.support.model import Gate, refuses, says
from tests.telemetry.scenes import HELLO, Scrape, metrics_url


def test_only_admin_and_metrics_keys_may_scrape(server, team):
    url, key = metrics_url(server), server.http.post("/locum/keys", json={"role": "metrics"}).json()["secret"]
    assert httpx2.get(url).status_code == 401
    assert team.get(url).status_code == 403
    response = httpx2.get(url, headers={"authorization": f"Bearer {key}"})
    assert response.headers["content-type"] == "text/plain; version=0.0.4; charset=utf-8"


def test_runs_and_tokens_are_counted(server, client, model):
    before = Scrape(server)
    model.will(says("Hi", usage=(70, 2)), refuses(400, "No"), says("Hi", usage=(100, 4)))
    talk = Conversation(client, "Hi")
    assert [list(talk.start(stream=True))[-1].data.status for _ in range(2)] == ["completed", "failed"]
    list(client.chat.completions.create(model="gpt-4o", messages=HELLO, stream=True))

    def rise(name, **labels):
        return Scrape(server)(name, **labels) - before(name, **labels)

    assert [rise("runs_total", status=status) for status in ("completed", "failed", "cancelled")] == [1, 1, 0]
    eventually(lambda: rise("model_call_seconds_count") == 3)
    assert rise("model_call_seconds_count", outcome="failed") == 1
    assert [rise("tokens_total", model="scripted", kind=k) for k in ("prompt", "completion")] == [170, 6]
    assert rise("first_token_seconds_count", model="scripted") == 1
    assert rise("http_response_seconds_count", route="/v1/threads/{thread_id}/runs", status="200") == 2


def test_the_wait_for_a_busy_model_is_measured(server, client, model):
    before = Scrape(server)
    model.will(says(gate := Gate(), "First"))
    talks = [Conversation(client, "Hi") for _ in range(3)]
    runs = [talk.start() for talk in talks]
    eventually(lambda: Scrape(server)("waiting_model_calls") == 2)
    began = time.monotonic()
    assert Scrape(server)("active_runs") == 3
    time.sleep(0.2)
    held = time.monotonic() - began
    gate.open()
    for talk, run in zip(talks, runs, strict=True):
        talk.settled(run)
    eventually(lambda: Scrape(server)("active_runs") == 0)

    after = Scrape(server)
    assert after("queue_wait_seconds_count") - before("queue_wait_seconds_count") == 3
    assert after("queue_wait_seconds_bucket", le="0.1") - before("queue_wait_seconds_bucket", le="0.1") == 1
    assert after("queue_wait_seconds_sum") - before("queue_wait_seconds_sum") >= 2 * held
    assert after("first_token_seconds_sum") - before("first_token_seconds_sum") >= 3 * held


def test_indexing_is_counted_and_traced(server, client, collector, embeddings):
    before = Scrape(server)
    files = [("good.txt", b"Pumps move water."), ("bad.pdf", b"%PDF-1.7 and nothing more")]
    ids = [client.files.create(file=file, purpose="assistants").id for file in files]
    gate = embeddings.hold("Pumps")
    store = client.vector_stores.create(file_ids=ids)
    assert Scrape(server)("indexing_backlog_files") >= 1
    gate.open()
    # Extraction gets only the CPU that nothing else wants, so this polls gently.
    while client.vector_stores.retrieve(store.id).status == "in_progress":
        time.sleep(0.25)
    eventually(lambda: Scrape(server)("indexing_backlog_files") == 0)
    after = Scrape(server)
    assert "\nlocum_indexing_backlog_files 0" in after.text
    for status in ("completed", "failed"):
        assert after("indexed_files_total", status=status) - before("indexed_files_total", status=status) == 1
    assert after("indexing_seconds_count") - before("indexing_seconds_count") == 1
    eventually(lambda: "index file" in collector.spans())


def test_clients_cannot_add_labels(server):
    for method, path in [("GET", "/unheard-of"), ("PROPFIND", "/models"), ("GET", "/threads/thread_unheard")]:
        server.http.request(method, path)
    text = Scrape(server).text
    assert "unheard" not in text
    assert "PROPFIND" not in text


def test_the_models_with_a_label_are_bounded():
    labels = {metrics.model_label(f"model {number}") for number in range(5 * metrics.MAX_MODELS)}
    assert len(labels) <= metrics.MAX_MODELS + 1


def test_a_start_clears_away_the_files_of_killed_servers_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("os.environ", {})
    (killed := tmp_path / "locum-metrics-killed").mkdir()
    (killed / "1-a.index").touch()
    with shared_metrics(2):
        [running] = tmp_path.iterdir()
        assert running != killed
        (running / "2-a.index").touch()
        with shared_metrics(2):
            assert (running / "2-a.index").exists()


def test_any_worker_answers_for_all_and_a_dead_ones_counts_stay(start_server, model):
    server = start_server("--workers", "2")
    first = psutil.Process(server.process.pid)
    (worker,) = eventually(lambda: [c for c in first.children() if "locum.serving.workers" in c.cmdline()])
    talk = Conversation(server.sdk(default_headers={"connection": "close"}), "Hi")
    talk.run()

    first.suspend()
    try:
        list(talk.start(stream=True))
        model.will(says(gate := Gate()))
        talk.start()
        gate.wait_until_reached()
        from_second = Scrape(server)
    finally:
        first.resume()
    assert (from_second("runs_total"), from_second("active_runs")) == (2, 1)

    worker.kill()
    server.wait_for_output("A worker stopped")
    from_first = Scrape(server)
    assert (from_first("runs_total"), from_first("active_runs")) == (2, 0)
