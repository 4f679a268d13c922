import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest

from tests.files.scenes import counts, filled, found, refusal, settled, upload
from tests.support.conversation import eventually


def static(size, overlap):
    return {"type": "static", "static": {"max_chunk_size_tokens": size, "chunk_overlap_tokens": overlap}}


def sweep(sql):
    sql("INSERT INTO pgqueuer (priority, status, entrypoint) VALUES (0, 'queued', 'sweep')")


def test_a_store_is_created_updated_and_deleted(client):
    stores = client.vector_stores
    store = stores.create()
    assert store.to_dict() == {
        "id": store.id,
        "object": "vector_store",
        "created_at": store.created_at,
        "name": "",
        "description": None,
        "usage_bytes": 0,
        "file_counts": {"in_progress": 0, "completed": 0, "failed": 0, "cancelled": 0, "total": 0},
        "status": "completed",
        "expires_after": None,
        "expires_at": None,
        "last_active_at": store.created_at,
        "metadata": {},
    }
    expiry = {"anchor": "last_active_at", "days": 2}
    changed = stores.update(store.id, name="a\0b", metadata={"k": "v"}, expires_after=expiry)
    assert (changed.name, changed.expires_at) == ("a\0b", changed.last_active_at + 2 * 86400)
    assert stores.list(limit=1).data == [changed]
    cleared = stores.update(store.id, name=None, expires_after=None)
    assert (cleared.name, cleared.expires_at, cleared.metadata) == ("", None, {"k": "v"})
    assert stores.delete(store.id).deleted
    with pytest.raises(openai.NotFoundError, match=f"No vector store found with id '{store.id}'"):
        stores.search(store.id, query="x")


def test_a_file_is_indexed_read_relabelled_and_removed(client):
    files, store_id, file_id = client.vector_stores.files, client.vector_stores.create().id, upload(client)
    added = files.create(store_id, file_id=file_id, attributes={"year": 2020})
    assert added.to_dict() == {
        "id": file_id,
        "object": "vector_store.file",
        "usage_bytes": 0,
        "created_at": added.created_at,
        "vector_store_id": store_id,
        "status": "in_progress",
        "last_error": None,
        "chunking_strategy": static(800, 400),
        "attributes": {"year": 2020},
    }
    assert (
        files.poll(file_id, vector_store_id=store_id).usage_bytes
        == settled(client, store_id).usage_bytes
        == 17
    )
    assert [part.text for part in files.content(file_id, vector_store_id=store_id)] == ["Filip likes cake."]
    recent = {"type": "gt", "key": "year", "value": 2021}
    assert found(client, store_id, "cake", filters=recent) == []
    files.update(file_id, vector_store_id=store_id, attributes={"year": 2024})
    assert found(client, store_id, "cake", filters=recent) == [file_id]
    assert files.delete(file_id, vector_store_id=store_id).deleted
    assert (found(client, store_id, "cake"), counts(settled(client, store_id))) == ([], {})
    assert client.files.retrieve(file_id).id == file_id


def test_search_takes_several_queries_a_limit_and_a_threshold(server, client):
    store_id, cake, tea, _ = filled(client, "Filip likes cake.", "Ana drinks tea.", "Snow fell.")
    assert set(found(client, store_id, ["cake", "tea"], max_num_results=2)) == {cake, tea}
    options = {"ranker": "default-2024-11-15", "score_threshold": 0.4}
    body = {"query": "Filip likes cake", "ranking_options": options, "rewrite_query": True}
    page = server.http.post(f"/vector_stores/{store_id}/search", json=body).json()
    assert 0.4 <= page["data"][0].pop("score") <= 1
    content = [{"type": "text", "text": "Filip likes cake."}]
    assert page == {
        "object": "vector_store.search_results.page",
        "search_query": ["Filip likes cake"],
        "data": [{"file_id": cake, "filename": "note.txt", "attributes": {}, "content": content}],
        "has_more": False,
        "next_page": None,
    }


def test_adding_a_file_again_indexes_it_only_to_cut_it_otherwise(client, embeddings):
    store_id, file_id = filled(client, " ".join(f"word{n}" for n in range(200)))
    embedded = len(embeddings.texts)
    assert client.vector_stores.files.create(store_id, file_id=file_id).status == "completed"
    assert len(embeddings.texts) == embedded
    assert found(client, store_id, "word7") == [file_id]
    client.vector_stores.files.create(store_id, file_id=file_id, chunking_strategy=static(100, 0))
    assert counts(settled(client, store_id)) == {"completed": 1, "total": 1}
    assert len(found(client, store_id, "word7 word99 word199")) >= 3


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        ("/files", {"file_id": "file-x", "chunking_strategy": static(100, 51)}, "at most half"),
        ("/files", {"file_id": "file-x", "chunking_strategy": static(99, 0)}, "below minimum"),
        ("/files", {"file_id": "file-x", "attributes": {"a": 1, "b": []}}, "'attributes.b'"),
        ("/file_batches", {}, "Missing required parameter: 'file_ids'"),
        ("/file_batches", {"file_ids": ["a"], "files": [{"file_id": "a"}]}, "not both"),
        ("/file_batches", {"file_ids": ["a"] * 2001}, "array too long"),
        ("/search", {"query": " "}, "empty"),
        ("/search", {"query": "a", "filters": {"type": "and"}}, "takes 'filters'"),
        ("", {"expires_after": {"anchor": "last_active_at", "days": 366}}, "above maximum"),
    ],
)
def test_bad_input_is_explained(server, client, path, body, complaint):
    response = server.http.post(f"/vector_stores/{client.vector_stores.create().id}{path}", json=body)
    assert complaint in refusal(response)


def test_a_store_with_an_unusable_file_is_not_made(client):
    newest = client.vector_stores.create()
    with pytest.raises(openai.BadRequestError, match=r"extensions \[.zip\] are not supported for retrieval"):
        client.vector_stores.create(file_ids=[upload(client), upload(client, name="a.ZIP")])
    with pytest.raises(openai.NotFoundError, match=r"Files \[file-gone\] are invalid"):
        client.vector_stores.create(file_ids=[upload(client), "file-gone"])
    assert client.vector_stores.list(limit=1).data == [newest]


def test_a_broken_file_fails_alone_in_its_batch(lenient):
    batches, store_id = lenient.vector_stores.file_batches, lenient.vector_stores.create().id
    table, broken = upload(lenient, "part,price\nZX-81,5", "T.CSV"), upload(lenient, "nonsense", "a.pdf")
    files = [{"file_id": table, "attributes": {"kind": "table"}}, {"file_id": broken}]
    batch = batches.create(store_id, files=files)
    assert (batch.object, batch.status) == ("vector_store.file_batch", "in_progress")
    batch = batches.poll(batch.id, vector_store_id=store_id)
    assert (batch.status, counts(batch)) == ("completed", {"completed": 1, "failed": 1, "total": 2})
    (failed,) = batches.list_files(batch.id, vector_store_id=store_id, filter="failed")
    assert (failed.id, failed.last_error.code) == (broken, "invalid_file")
    assert batches.cancel(batch.id, vector_store_id=store_id) == batch
    again = batches.create_and_poll(store_id, file_ids=[table, table])
    assert counts(again) == {"completed": 1, "total": 1}
    assert batches.retrieve(batch.id, vector_store_id=store_id) == batch
    assert lenient.vector_stores.search(store_id, query="ZX-81").data[0].attributes == {"kind": "table"}


def test_cancelling_a_batch_stops_its_work(lenient, embeddings, sql):
    store_id, done = filled(lenient, "Filip likes cake.")
    gate, batches = embeddings.hold("slow"), lenient.vector_stores.file_batches
    batch = batches.create(store_id, file_ids=[done, *(upload(lenient, "slow cake") for _ in range(9))])
    gate.wait_until_reached()
    batch = batches.cancel(batch.id, vector_store_id=store_id)
    assert (batch.status, counts(batch)) == ("cancelled", {"completed": 1, "cancelled": 9, "total": 10})
    assert gate.abandoned.wait(20)
    gate.open()
    eventually(lambda: not sql("SELECT FROM pgqueuer WHERE entrypoint = 'index_file'"))
    assert counts(settled(lenient, store_id)) == counts(batch)
    assert found(lenient, store_id, "cake") == [done]


def test_each_list_keeps_its_own_place_for_a_deleted_file(client):
    first, *ids = filled(client, "a", "b", "c")
    second = client.vector_stores.create(file_ids=ids[::-1]).id
    client.files.delete(ids[1])
    for store_id, following in ((first, ids[2]), (second, ids[0])):
        page = client.vector_stores.files.list(store_id, order="asc", after=ids[1])
        assert [file.id for file in page] == [following]
    assert client.files.list(order="asc", after=ids[1]).data[0].id == ids[2]


def test_counts_stay_exact_while_clients_add_cancel_and_delete_at_once(lenient, sql):
    stores = lenient.vector_stores
    store_ids = [stores.create().id for _ in range(3)]
    ids = [upload(lenient, f"cake {number}" if number % 7 else "") for number in range(40)]

    def act(seed):
        chance = random.Random(seed)
        store_id, some = chance.choice(store_ids), chance.sample(ids, 4)
        with suppress(openai.NotFoundError):
            if seed % 20 == 19:
                lenient.files.delete(some[0])
            elif seed == 100:
                stores.delete(store_ids[2])
            elif seed % 3:
                batch = stores.file_batches.create(
                    store_id, file_ids=some, chunking_strategy=static(100 + seed % 2, 0)
                )
                if seed % 3 == 1:
                    stores.file_batches.cancel(batch.id, vector_store_id=store_id)
            else:
                stores.files.delete(some[0], vector_store_id=store_id)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(act, range(200)))
    for store_id in store_ids[:2]:
        store, files = settled(lenient, store_id), list(stores.files.list(store_id, limit=100))
        statuses = [file.status for file in files]
        assert counts(store) == {
            **{status: statuses.count(status) for status in statuses},
            "total": len(files),
        }
        assert store.usage_bytes == sum(file.usage_bytes for file in files)
        completed = sorted(file.id for file in files if file.status == "completed")
        assert sorted(found(lenient, store_id, "cake", max_num_results=50)) == completed != []
    assert not sql("SELECT FROM pg_stat_database WHERE datname = current_database() AND deadlocks > 0")


def test_use_moves_expiry_on_without_a_write_each_time(client, sql):
    store_id, _ = filled(client, "cake", expires_after={"anchor": "last_active_at", "days": 1})
    before = client.vector_stores.retrieve(store_id).expires_at
    sql("UPDATE vector_stores SET last_active_at = last_active_at - 5000 WHERE id = $1", store_id)
    versions = set()
    for _ in range(3):
        found(client, store_id, "cake")
        versions.add(sql("SELECT xmin FROM vector_stores WHERE id = $1", store_id)[0][0])
    assert len(versions) == 1
    assert client.vector_stores.retrieve(store_id).expires_at >= before


def test_what_has_expired_is_refused_and_then_removed(client, sql):
    idle, kept = filled(client, "cake", expires_after={"anchor": "last_active_at", "days": 1})
    brief = upload(client, expires_after={"anchor": "created_at", "seconds": 3600})
    assert (file := client.files.retrieve(brief)).expires_at == file.created_at + 3600
    other = settled(client, client.vector_stores.create(file_ids=[brief, kept]).id).id
    pending = client.uploads.create(bytes=1, filename="a", mime_type="a/b", purpose="batch").id
    part = client.uploads.parts.create(pending, data=b"x").id
    sql("UPDATE vector_stores SET last_active_at = 1 WHERE id = $1", idle)
    for table, row in (("files", brief), ("uploads", pending), ("blobs", part)):
        sql(f"UPDATE {table} SET expires_at = expires_at - 4000 WHERE id = $1", row)

    assert client.vector_stores.retrieve(idle).status == "expired"
    with pytest.raises(openai.BadRequestError, match="is expired"):
        found(client, idle, "cake")
    with pytest.raises(openai.BadRequestError, match="already expired"):
        client.uploads.complete(pending, part_ids=[part])
    with pytest.raises(openai.NotFoundError):
        client.files.retrieve(brief)
    sweep(sql)
    eventually(lambda: not counts(client.vector_stores.retrieve(idle)))
    assert found(client, other, "cake") == [kept]
    assert not sql("SELECT FROM blobs WHERE id = $1 OR file_id = $2", part, brief)
    assert client.vector_stores.delete(idle).deleted
