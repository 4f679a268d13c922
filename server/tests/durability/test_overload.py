"""Floods against one server with small limits."""

import asyncio
import json
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import aiohttp
import psutil
import pytest

from locum.api.intake import MAX_RELAYED
from tests.support.conversation import Conversation
from tests.support.model import Gate, chunk, says
from tests.support.server import running_server

MB = 10**6


@pytest.fixture(scope="module")
def small(cluster, shared_model):
    settings = {"max_runs": 8, "model_concurrency": 2}
    with running_server(
        database_url=cluster.migrated_database(), model_url=shared_model.url, **settings
    ) as server:
        yield server


@pytest.fixture
async def post(small):
    headers = {"authorization": f"Bearer {small.key}", "content-type": "application/json"}
    async with aiohttp.ClientSession(
        headers=headers, connector=aiohttp.TCPConnector(limit=0, force_close=True)
    ) as session:

        async def send(path, data):
            async with session.post(small.url + path, data=data) as response:
                assert (response.status == 429) == ("retry-after" in response.headers)
                return response.status, await response.json()

        yield send


def memory(server):
    return psutil.Process(server.process.pid).memory_info().rss


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30)


async def test_a_burst_of_runs_queues_up_to_its_share_and_the_rest_is_refused(small, post, model):
    gate = Gate()
    model.behaviour = lambda request: says(gate, "Done")
    talk = Conversation(small.client)
    body = json.dumps({"assistant_id": talk.assistant.id, "instructions": "Answer."})
    answers = await asyncio.gather(*(post("/threads/runs", body) for _ in range(40)))
    assert sorted(status for status, _ in answers) == [200] * 6 + [429] * 34
    gate.wait_until_reached()
    assert len(model.requests) <= 2
    gate.open()
    runs = [talk.runs.poll(run["id"], run["thread_id"]) for status, run in answers if status == 200]
    assert {run.status for run in runs} == {"completed"}
    assert talk.run(instructions="Answer.").status == "completed"


async def test_a_flood_of_relayed_requests_is_refused_and_leaves_room_for_others(small, post, model):
    gate, share = Gate(), MAX_RELAYED * 3 // 4
    model.behaviour = lambda request: says(gate)
    body = json.dumps({"model": "gpt-4o", "messages": [], "stream": True})
    # Two have begun their responses and `share` wait for them, so at least the last is refused.
    flood = [asyncio.create_task(post("/chat/completions", body)) for _ in range(2 + share + 1)]
    try:
        done, _ = await asyncio.wait(flood, return_when=asyncio.FIRST_COMPLETED)
        assert {task.result()[0] for task in done} == {429}
        assert (await post("/threads", "{}"))[0] == 200
    finally:
        for task in flood:
            task.cancel()
        await asyncio.wait(flood)


async def test_large_bodies_take_turns(small, post):
    size, count = 20 * MB, 30
    padding = b" " * (size // 100)

    async def body():
        yield b"{"
        for _ in range(100):
            yield padding
        yield b"}"

    before = peak = memory(small)
    flood = asyncio.gather(*(post("/threads", body()) for _ in range(count)))
    while not (await asyncio.wait([flood], timeout=0.01))[0]:
        peak = max(peak, memory(small))
    assert {status for status, _ in await flood} - {429} == {200}
    assert peak - before < size * count / 2


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_body_of_unannounced_size_holds_no_more_room_than_it_needs(small, model, padding):
    gate = Gate()
    model.behaviour = lambda request: says(gate, "Done")
    talk = Conversation(small.client)
    request = {"assistant_id": talk.assistant.id, "instructions": "Answer.", "stream": True}
    pieces = [json.dumps(request).encode(), b" " * padding]
    with ExitStack() as stack:
        # If each held the room of the largest body, there would be room for three.
        streams = [
            stack.enter_context(small.http.stream("POST", "/threads/runs", content=iter(pieces)))
            for _ in range(5)
        ]
        assert [stream.status_code for stream in streams] == [200] * 5
        gate.open()
        assert all(b"thread.run.completed" in stream.read() for stream in streams)


def test_endless_headers_are_cut_off(small):
    with connect(small) as connection, pytest.raises(ConnectionError):  # noqa: PT012
        connection.sendall(b"GET /v1/models HTTP/1.1\r\nx-padding: ")
        connection.sendall(b"x" * 100 * MB)


def test_a_client_that_stops_reading_holds_up_nothing(small, model):
    tokens = 60_000
    model.will(says(*[chunk({"content": "a"}) * 1000] * (tokens // 1000)))
    talk = Conversation(small.client, "Hi")
    before = memory(small)
    # As events its answer takes 11 MB, which is more than the sockets between us hold.
    with talk.start(stream=True) as unread:
        run = next(unread).data
        assert talk.settled(run).status == "completed"
        assert talk.texts() == ["Hi", "a" * tokens]
        assert memory(small) - before < 10 * MB
