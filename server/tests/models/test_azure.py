"""Azure OpenAI's v1 API, set up as the recipe says, against a local server that speaks as it documents."""

import json

import pytest
from aiohttp import web

from locum.domain.errors import RunFailed
from tests.models.talking import AFTER_A_CALL, OSLO, TOOLS, Talk, made
from tests.support.model import Script, ScriptedModel, calls, refuses, says, web_server

DEPLOYMENT = "support-bot"
SAFE = {"hate": {"filtered": False, "severity": "safe"}}


def note(**fields):
    """The content filter's findings come in chunks of their own, which have no id, model or delta."""
    body = {"id": "", "object": "", "created": 0, "model": "", "choices": [], **fields}
    return f"data: {json.dumps(body)}\n\n".encode()


ON_THE_PROMPT = note(prompt_filter_results=[{"prompt_index": 0, "content_filter_results": SAFE}])
ON_THE_ANSWER = note(choices=[{"index": 0, "finish_reason": None, "content_filter_results": SAFE}])


@pytest.fixture
def azure():
    service = ScriptedModel()
    # It lists the region's base models, and not the deployments.
    service.listing = [{"id": "gpt-4o-2024-08-06", "object": "model", "capabilities": {"inference": True}}]
    routes = [web.route(route.method, f"/openai{route.path}", route.handler) for route in service.routes()]
    with web_server(routes) as url:
        service.url = f"{url}/openai/v1"
        yield service


@pytest.fixture
async def ask(open_catalog, azure):
    catalog = await open_catalog(LOCUM_MODEL_URL=azure.url, LOCUM_MODEL_API_KEY="key", LOCUM_MODEL=DEPLOYMENT)
    await catalog.check("gpt-4o", 1)
    return Talk(catalog, "gpt-4o")


async def test_calls_and_a_streamed_answer_come_from_the_deployment(ask, azure):
    azure.will(calls(OSLO, before=[ON_THE_PROMPT]), says(ON_THE_PROMPT, "It is ", ON_THE_ANSWER, "sleeting."))
    assert made(await ask(AFTER_A_CALL[:1], functions=TOOLS)) == [OSLO]
    reply = await ask(AFTER_A_CALL, functions=TOOLS)
    assert (ask.pieces, reply.finish, reply.usage.total_tokens) == (["It is ", "sleeting."], "stop", 15)
    assert [request["model"] for request in azure.requests] == [DEPLOYMENT] * 2
    assert [headers["authorization"] for headers in azure.headers] == ["Bearer key"] * 2


async def test_a_filtered_answer_ends_where_it_was_stopped(ask, azure):
    azure.will(says(ON_THE_PROMPT, "So far", finish="content_filter"))
    reply = await ask()
    assert (reply.text, reply.finish) == ("So far", "content_filter")


async def test_a_filtered_prompt_fails_at_once_with_the_reason(ask, azure):
    error = {"code": "content_filter", "param": "prompt", "message": "The response was filtered."}
    azure.will(Script(status=400, body={"error": error}))
    with pytest.raises(RunFailed, match="was filtered"):
        await ask(functions=TOOLS)
    assert len(azure.requests) == 1


async def test_a_rate_limit_is_waited_out(ask, azure):
    azure.will(refuses(429, "Requests have exceeded the token rate limit.", retry_after="0"))
    assert (await ask()).text == "You said: Hi"
