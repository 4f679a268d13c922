import base64
import random

import openai
import pytest
from aiohttp import web

from tests.support.conversation import Conversation
from tests.support.model import refuses, sensible, web_server

PNG = b"\x89PNG\r\n\x1a\n"
AS_DATA = "data:image/png;base64," + base64.b64encode(PNG).decode()


@pytest.fixture
def site():
    async def image(request):
        site.hits += 1
        return web.Response(body=PNG, content_type="image/png", status=site.status)

    with web_server([web.get("/a.png", image)]) as url:
        site = type(
            "Site", (), {"url": f"{url}/a.png", "host": url.removeprefix("http://"), "hits": 0, "status": 200}
        )
        yield site


def showing(url):
    return [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": url}}]


def test_a_private_address_is_refused_everywhere(client, model, site):
    with pytest.raises(openai.BadRequestError, match="LOCUM_ALLOW_HOSTS"):
        Conversation(client, showing(site.url))
    for part in (
        {"type": "image_url", "image_url": {"url": site.url}},
        {"type": "image_url", "image_url": site.url},
        {"type": "video_url", "video_url": {"url": site.url}},
    ):
        with pytest.raises(openai.BadRequestError, match="LOCUM_ALLOW_HOSTS"):
            client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": [part]}])
    assert (site.hits, model.requests) == (0, [])


def test_the_back_end_gets_the_image_and_never_its_address(start_server, model, site):
    client = start_server(allow_hosts=site.host).client
    talk = Conversation(client, showing(site.url))
    assert talk.run().status == "completed"
    client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": showing(site.url)}])
    assert [r["messages"][0]["content"][1]["image_url"]["url"] for r in model.requests] == [AS_DATA] * 2

    site.status = 404
    talk.say(showing(site.url))
    run = talk.run()
    assert (run.status, run.last_error.code) == ("failed", "invalid_prompt")
    assert "404" in run.last_error.message
    talk.say("Never mind")
    assert talk.run().status == "completed"


@pytest.mark.parametrize(
    "url", ["data:garbage", "data:image/png;base64,", AS_DATA + "A" * 28 * 2**20], ids=len
)
def test_unusable_data_is_refused_at_once(client, url):
    with pytest.raises(openai.BadRequestError, match="The image cannot be used"):
        Conversation(client, showing(url))


def test_only_the_newest_images_of_a_long_thread_are_sent(client, model):
    large = AS_DATA + base64.b64encode(random.Random(0).randbytes(300_000)).decode()
    assert Conversation(client, *[showing(large)] * 30).run().status == "completed"
    sent = model.requests[0]["messages"]
    assert [large in str(message) for message in sent] == [False] * 10 + [True] * 20


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (refuses(500, "this model is missing data required for image input"), "Use a vision model"),
        (refuses(400, "Invalid url value"), "Invalid url value"),
    ],
)
def test_a_refused_image_does_not_spoil_the_thread(client, model, refusal, advice):
    model.behaviour = lambda request: refusal if "image_url" in str(request) else sensible(request)
    talk = Conversation(client, showing(AS_DATA))
    assert advice in talk.run().last_error.message
    talk.say("Never mind")
    assert talk.run().status == "completed"
