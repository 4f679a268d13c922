"""What a proxy could spoil: streams, uploads, addresses, and a conversation spread over replicas."""

import hashlib
import os
import random
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.support.conversation import WEATHER, Conversation, eventually
from tests.support.model import Gate, says

UPLOAD_MIB = 500 if os.environ.get("LOCUM_COMPAT_NGINX") else 8


@pytest.fixture
def shared_target(site):
    return site.target


def test_tokens_arrive_one_by_one(sdk, target):
    """The model says nothing more until the client has what it said last."""
    words = {f" word{number}": Gate() for number in range(20)}
    target.scripted.will(says(*(item for pair in words.items() for item in pair)))
    heard = []
    for event in Conversation(sdk, "Count").start(stream=True, timeout=20):
        if event.event == "thread.message.delta":
            heard.append(event.data.delta.content[0].text.value)
            words[heard[-1]].open()
    assert heard == list(words)
    assert event.event == "thread.run.completed"


@pytest.mark.timeout(600)
def test_a_large_file_goes_in_and_comes_out(sdk, tmp_path):
    noise, sent, received = random.Random(1), hashlib.sha256(), hashlib.sha256()
    with (tmp_path / "large.csv").open("w+b") as file:
        for _ in range(UPLOAD_MIB):
            sent.update(piece := noise.randbytes(2**20))
            file.write(piece)
        file.seek(0)
        stored = sdk.files.create(file=file, purpose="assistants")
    (tmp_path / "large.csv").unlink()
    with sdk.files.with_streaming_response.content(stored.id) as download:
        for piece in download.iter_bytes():
            received.update(piece)
    assert (stored.bytes, received.digest()) == (UPLOAD_MIB * 2**20, sent.digest())


def test_a_function_call_is_served_by_both_replicas_and_logged_without_its_thread(sdk, site):
    logged = site.access_log.stat().st_size
    talk = Conversation(sdk, "Weather?", tools=[WEATHER])
    assert talk.settled(talk.submit(talk.run(), "Sunny")).status == "completed"
    assert talk.texts()[-1] == "The tool said: Sunny"
    request_id = sdk.beta.threads.retrieve(talk.id)._request_id
    eventually(lambda: f" {request_id}\n" in site.access_log.read_text())
    log = site.access_log.read_text()[logged:]
    assert all(urlsplit(replica.url).netloc in log for replica in site.replicas)
    assert talk.id not in log


def test_locum_sees_the_clients_address_and_only_its_prefix_is_public(target):
    headers = {"authorization": f"Bearer {target.key}", "x-forwarded-for": "203.0.113.9"}
    with httpx2.Client(headers=headers) as http:
        me = http.get(f"{target.url}/locum/me").json()
        assert (me["address"], me["scheme"]) == ("127.0.0.1", "https")
        root = target.url.removesuffix("/v1")
        assert http.get(f"{root}/console").headers["content-type"].startswith("text/html")
        assert http.get(f"{root}/metrics").status_code == 404
        assert http.get(target.url.replace("/assistants", "") + "/models").status_code == 404
