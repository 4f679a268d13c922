import signal
from functools import partial
from pathlib import Path

import pytest

from tests.files.scenes import counts, filled, found, settled, upload
from tests.support.conversation import Conversation, eventually

SAMPLES = Path(__file__).parents[1] / "extraction/samples"
BY_MEANING = {"ranking_options": {"hybrid_search": {"embedding_weight": 1, "text_weight": 0}}}


@pytest.fixture
def replica(start_server, embeddings):
    return partial(start_server, lease_seconds=1, **embeddings.settings())


@pytest.fixture
def own_sql(cluster, database_url):
    return partial(cluster.fetch, database_url)


def held_store(client, embeddings):
    """A store whose one file is being embedded, and the gate that holds it there."""
    gate, file_id = embeddings.hold("slow"), upload(client, "slow cake")
    store_id = client.vector_stores.create(file_ids=[file_id]).id
    gate.wait_until_reached()
    return store_id, file_id, gate


def assert_indexed_once(client, store_id, file_id):
    store = settled(client, store_id)
    assert (counts(store), store.usage_bytes) == ({"completed": 1, "total": 1}, len("slow cake"))
    assert found(client, store_id, "cake") == [file_id]


@pytest.mark.parametrize(("number", "tries"), [(signal.SIGKILL, 2), (signal.SIGTERM, 1)])
def test_another_server_finishes_the_work_of_one_that_stops(replica, embeddings, own_sql, number, tries):
    first = replica()
    store_id, file_id, gate = held_store(first.client, embeddings)
    first.stop(number)
    gate.open()
    assert_indexed_once(replica().client, store_id, file_id)
    assert own_sql("SELECT tries FROM store_files")[0][0] == tries


def test_a_job_that_is_delivered_twice_counts_once(replica, embeddings):
    paused = replica()
    store_id, file_id, gate = held_store(paused.client, embeddings)
    paused.process.send_signal(signal.SIGSTOP)
    gate.open()
    assert_indexed_once(replica().client, store_id, file_id)
    paused.process.send_signal(signal.SIGCONT)
    filled(paused.client, "more")
    assert_indexed_once(paused.client, store_id, file_id)


def test_indexing_survives_lost_connections(replica, embeddings, own_sql):
    client = replica().sdk(max_retries=5)
    store_id, file_id, gate = held_store(client, embeddings)
    own_sql(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'locum'"""
    )
    gate.open()
    assert_indexed_once(client, store_id, file_id)


def test_a_file_that_keeps_killing_the_server_fails_alone(replica, embeddings):
    server, gate = replica(), embeddings.hold("slow")
    ids = [upload(server.client, "slow poison"), upload(server.client, "slow cake")]
    store_id = server.client.vector_stores.create(file_ids=ids).id
    eventually(lambda: {"slow poison", "slow cake"} <= set(embeddings.texts))
    for _ in range(2):
        server.stop(signal.SIGKILL)
        embeddings.reset()
        gate, server = embeddings.hold("poison"), replica()
        gate.wait_until_reached()
    server.stop(signal.SIGKILL)
    client = replica().client
    assert counts(settled(client, store_id)) == {"completed": 1, "failed": 1, "total": 2}
    failed = client.vector_stores.files.retrieve(ids[0], vector_store_id=store_id)
    assert "broke off 3 times" in failed.last_error.message


def test_a_failing_embedder_is_retried_and_then_named(client, embeddings):
    embeddings.status, file_id = 503, upload(client, "slow cake")
    store_id = client.vector_stores.create(file_ids=[file_id]).id
    eventually(lambda: any(embeddings.texts.count(text) > 1 for text in embeddings.texts))
    embeddings.status = 404
    error = client.vector_stores.files.poll(file_id, vector_store_id=store_id).last_error
    assert error.code == "server_error"
    assert error.message.startswith("The embedding server answered HTTP 404 for the model 'hashed'")
    embeddings.status = 200
    client.vector_stores.files.create(store_id, file_id=file_id)
    assert_indexed_once(client, store_id, file_id)


def test_an_attachment_is_taken_up_while_a_bulk_load_is_stuck(client, embeddings, sql):
    gate, talk = embeddings.hold("slow"), Conversation(client)
    bulk = client.vector_stores.create(file_ids=[upload(client, f"slow {n}") for n in range(30)]).id
    gate.wait_until_reached()
    # An empty file needs no embedder, whose own line is full.
    talk.say("Look", attachments=[{"file_id": upload(client, ""), "tools": [{"type": "file_search"}]}])
    (store_id,) = client.beta.threads.retrieve(talk.id).tool_resources.file_search.vector_store_ids
    assert counts(settled(client, store_id)) == {"failed": 1, "total": 1}
    assert talk.run().status == "completed"
    assert 0 < len(sql("SELECT FROM pgqueuer WHERE entrypoint = 'index_file' AND status = 'picked'")) <= 6
    gate.open()
    assert counts(settled(client, bulk)) == {"completed": 30, "total": 30}


def test_real_documents_follow_a_change_to_the_local_embedder(replica, start_server):
    first = replica()
    names = ("manual.pdf", "manual.docx", "slides.pptx", "encrypted.pdf")
    ids = [upload(first.client, (SAMPLES / name).read_bytes(), name) for name in names]
    pets = upload(first.client, "The puppy barked at the postman.")
    store = settled(first.client, first.client.vector_stores.create(file_ids=[*ids, pets]).id)
    assert counts(store) == {"completed": 4, "failed": 1, "total": 5}
    first.stop()
    client = start_server().client
    eventually(lambda: found(client, store.id, "a noisy dog", extra_body=BY_MEANING)[:1] == [pets], 90)
    assert counts(settled(client, store.id)) == counts(store)
