import hashlib
import os
import socket
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote, urlsplit

import openai
import psutil
import pytest

from locum.domain.common import Caller
from locum.domain.errors import RequestError
from locum.services.files import Files
from locum.store.database import Database
from tests.files.scenes import refusal, upload
from tests.support.conversation import eventually

MIB = 2**20
FORM = {"content-type": "multipart/form-data; boundary=b"}
PURPOSE = b'--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nassistants\r\n'
OPENING = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
CLOSING = b"\r\n--b--\r\n"


@contextmanager
def raw_request(server, line, length=0, body=b""):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as connection:
        head = f"{line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {server.key}\r\ncontent-length: {length}"
        connection.sendall(f"{head}\r\ncontent-type: {FORM['content-type']}\r\n\r\n".encode() + body)
        yield connection


def loose_blobs(sql):
    return len(sql("SELECT FROM blobs WHERE file_id IS NULL AND upload_id IS NULL"))


@pytest.mark.parametrize("size", [0, 1, MIB, 3 * MIB + 7])
def test_a_file_goes_in_and_out(client, sql, size):
    data = os.urandom(size)
    file = client.files.create(file=("a.bin", data), purpose="user_data")
    assert file.to_dict() == {
        "object": "file",
        "id": file.id,
        "purpose": "user_data",
        "filename": "a.bin",
        "bytes": size,
        "created_at": pytest.approx(time.time(), abs=30),
        "expires_at": None,
        "status": "processed",
        "status_details": None,
    }
    assert client.files.retrieve(file.id) == file
    assert client.files.content(file.id).content == data
    assert client.files.delete(file.id).to_dict() == {"id": file.id, "object": "file", "deleted": True}
    assert not sql("SELECT FROM blobs WHERE file_id = $1", file.id)


@pytest.mark.parametrize(("method", "tail"), [("GET", ""), ("GET", "/content"), ("DELETE", "")])
def test_a_missing_file_is_reported_as_recorded(server, method, tail):
    response, message = server.http.request(method, f"/files/fake_id{tail}"), "No such File object: fake_id"
    assert response.status_code == 404
    assert response.json() == {
        "error": {"message": message, "type": "invalid_request_error", "param": "id", "code": None},
        "detail": {"message": message, "code": None},
    }


@pytest.mark.parametrize("name", ["你好 мир 😀.txt", 'a"; x=y\r\nset-cookie: z.txt', "../50%.txt"])
def test_a_name_stays_text(client, name):
    file_id = upload(client, name=name)
    assert client.files.retrieve(file_id).filename == name
    headers = client.files.content(file_id).response.headers
    kind, plain, exact = headers["content-disposition"].split("; ")
    assert (kind, plain.count('"'), unquote(exact)) == ("attachment", 2, f"filename*=UTF-8''{name}")
    assert "set-cookie" not in headers


def test_an_untyped_part_with_an_encoded_name_may_come_before_the_purpose(server):
    part = b"--b\r\nContent-Disposition: form-data; name=file; "
    part += b"filename=\"=?utf-8?B?w6k=?=\"; filename*=utf-8''%C3%A9"
    body = part + b"\r\n\r\nhi\r\n" + PURPOSE + b"--b--\r\n"
    file = server.http.post("/files", content=body, headers=FORM).json()
    assert (file["filename"], file["bytes"]) == ("é", 2)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (OPENING + b"x" + CLOSING, "Missing required parameter: 'purpose'."),
        (PURPOSE + b"--b--\r\n", "Missing required parameter: 'file'."),
        (PURPOSE.replace(b"assistants", b"x") + OPENING + CLOSING, "'x' is not one of ['fine-tune', "),
        (PURPOSE + OPENING + b"cut short", "cannot be read"),
        (PURPOSE + OPENING + b"x\r\n" + OPENING + CLOSING, "one file"),
        (OPENING.replace(b'"file"', b'"upload"') + bytes(5000) + CLOSING, "belongs in 'file'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_is_explained_and_leaves_nothing(server, sql, body, complaint):
    assert complaint in refusal(server.http.post("/files", content=body, headers=FORM))
    assert not loose_blobs(sql)


def test_too_large_a_file_is_refused_before_it_is_sent(server):
    with raw_request(server, "POST /v1/files", 600 * MIB, OPENING + bytes(40_000)) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_an_aborted_upload_leaves_nothing(server, sql):
    with raw_request(server, "POST /v1/files", 9 * MIB, PURPOSE + OPENING + bytes(3 * MIB)):
        eventually(lambda: loose_blobs(sql))
    eventually(lambda: not loose_blobs(sql))


def test_slow_clients_hold_no_connection(server, client, sql):
    file_id, clients = upload(client, bytes(24 * MIB)), 12
    with ExitStack() as stack:
        for _ in range(clients):
            stack.enter_context(raw_request(server, "POST /v1/files", 9 * MIB, OPENING + bytes(2 * MIB)))
            assert stack.enter_context(raw_request(server, f"GET /v1/files/{file_id}/content")).recv(100)
        eventually(lambda: loose_blobs(sql) == clients)
        assert client.with_options(timeout=10).files.delete(file_id).deleted
    eventually(lambda: not loose_blobs(sql))


def test_listing_filters_and_survives_deleting_while_paging(client):
    ids = [upload(client, purpose="batch") for _ in range(25)]
    assert [file.id for file in client.files.list(purpose="batch").data] == ids[::-1]
    pages = client.files.list(purpose="batch", limit=4, order="asc")
    assert [client.files.delete(file.id).id for file in pages] == ids


async def test_documents_are_downloaded_only_with_the_right_to_inspect(server, client):
    async with Database.open(server.settings["database_url"]) as db:
        files, caller = Files(db, None), Caller(1, may_inspect=False)
        with pytest.raises(RequestError, match="Not allowed to download files of purpose: assistants"):
            await files.download(caller, upload(client))
        _, pieces = await files.download(caller, upload(client, "seen", purpose="vision"))
        assert [piece async for piece in pieces] == [b"seen"]


def test_512_mib_go_in_and_out_in_little_memory(server, client):
    process, block, sent = psutil.Process(server.process.pid), os.urandom(MIB), hashlib.sha256()
    before = peak = process.memory_info().rss

    def watched(digest, pieces):
        nonlocal peak
        for piece in pieces:
            digest.update(piece)
            peak = max(peak, process.memory_info().rss)
            yield piece

    def body():
        yield PURPOSE + OPENING
        yield from watched(sent, (b"%08d" % number + block[8:] for number in range(512)))
        yield CLOSING

    file_id, received = (
        server.http.post("/files", content=body(), headers=FORM).json()["id"],
        hashlib.sha256(),
    )
    with server.http.stream("GET", f"/files/{file_id}/content") as response:
        assert sum(map(len, watched(received, response.iter_bytes()))) == 512 * MIB
    client.files.delete(file_id)
    assert received.digest() == sent.digest()
    print(f"{(peak - before) / 1e6:.0f} MB of extra memory")
    assert peak - before < 100e6


def begin(client, size):
    return client.uploads.create(bytes=size, filename="big.txt", mime_type="text/plain", purpose="assistants")


def test_an_upload_joins_the_parts_that_it_is_given_in_their_order(client, sql):
    first, second = os.urandom(2 * MIB + 1), b"tail"
    pending = begin(client, len(first + second))
    assert (pending.status, pending.expires_at - pending.created_at) == ("pending", 3600)
    assert "file" not in pending.to_dict()
    last, _, head = (client.uploads.parts.create(pending.id, data=d).id for d in (second, b"unused", first))
    for options, complaint in [
        ({"part_ids": [head]}, "but the upload was created for"),
        ({"part_ids": [head, head]}, "only once"),
        ({"part_ids": ["part_x"]}, "has no part"),
        ({"part_ids": [head, last], "md5": "0" * 32}, "have the checksum"),
    ]:
        with pytest.raises(openai.BadRequestError, match=complaint):
            client.uploads.complete(pending.id, **options)
    done = client.uploads.complete(
        pending.id, part_ids=[head, last], md5=hashlib.md5(first + second).hexdigest()
    )
    assert (done.status, done.file) == ("completed", client.files.retrieve(done.file.id))
    assert client.files.content(done.file.id).content == first + second
    assert not sql("SELECT FROM blobs WHERE upload_id = $1", pending.id)
    with pytest.raises(openai.BadRequestError, match="already completed"):
        client.uploads.cancel(pending.id)


def test_a_cancelled_upload_keeps_nothing_and_takes_nothing(client, sql):
    pending = begin(client, 2)
    part = client.uploads.parts.create(pending.id, data=b"a")
    assert client.uploads.cancel(pending.id).status == "cancelled"
    assert not sql("SELECT FROM blobs WHERE id = $1", part.id)
    with pytest.raises(openai.BadRequestError, match="already cancelled"):
        client.uploads.parts.create(pending.id, data=b"b")


def test_a_part_may_have_64_mib_and_no_more(client):
    pending = begin(client, 64 * MIB)
    assert client.uploads.parts.create(pending.id, data=bytes(64 * MIB)).upload_id == pending.id
    with pytest.raises(openai.APIStatusError, match="larger than 64 MiB"):
        client.uploads.parts.create(pending.id, data=bytes(64 * MIB + 1))
    client.uploads.cancel(pending.id)
