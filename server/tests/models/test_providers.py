"""LangChain's integrations, against local servers that speak each provider's documented protocol."""

import json
import struct
import zlib

import pytest
from aiohttp import web

from locum.domain.errors import RunFailed
from locum.models.chat import PromptTooLong
from tests.models.talking import AFTER_A_CALL, OSLO, PLACE, TOOLS, Talk, made, user
from tests.support.model import web_server

# Google's SDK subclasses aiohttp's session.
pytestmark = pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession:DeprecationWarning")

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
KEYS = {
    "CLOUD_KEY": "sk-cloud",
    "AWS_ACCESS_KEY_ID": "sk-cloud",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_EC2_METADATA_DISABLED": "true",
}
HALVES = ('{"city":', ' "Oslo"}')


class Anthropic:
    model, content_type = "claude-sonnet-4-5", "text/event-stream"
    forced, capped, result = '"tool_choice": {"type": "any"', '"max_tokens": 50', '"tool_result"'

    def stream(self, texts, *, is_cut):
        if texts:
            block = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": text} for text in texts]
        else:
            block = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in HALVES]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": []}
        reason = "max_tokens" if is_cut else "end_turn" if texts else "tool_use"
        usage = {"input_tokens": 11, "output_tokens": 4}
        events = [
            {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]

    def error(self, status, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


class Gemini:
    model, content_type = "gemini-2.0-flash", "text/event-stream"
    forced, capped, result = '"mode": "ANY"', '"maxOutputTokens": 50', '"functionResponse"'

    def stream(self, texts, *, is_cut):
        parts = [{"text": text} for text in texts] or [{"functionCall": {"name": "weather", "args": OSLO[1]}}]
        events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        events[-1]["candidates"][0]["finishReason"] = "MAX_TOKENS" if is_cut else "STOP"
        events[-1]["usageMetadata"] = {
            "promptTokenCount": 11,
            "candidatesTokenCount": 4,
            "totalTokenCount": 15,
        }
        return [f"data: {json.dumps(event)}\r\n\r\n".encode() for event in events]

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}


class Bedrock:
    model, content_type = "anthropic.claude-sonnet-4-5-20250929-v1:0", "application/vnd.amazon.eventstream"
    forced, capped, result = '"toolChoice": {"any"', '"maxTokens": 50', '"toolResult"'

    def stream(self, texts, *, is_cut):
        start = {"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "t1", "name": "weather"}}}
        deltas = [{"text": text} for text in texts] or [{"toolUse": {"input": half}} for half in HALVES]
        usage = {"inputTokens": 11, "outputTokens": 4, "totalTokens": 15}
        events = [
            ("messageStart", {"role": "assistant"}),
            *([] if texts else [("contentBlockStart", start)]),
            *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in deltas),
            ("contentBlockStop", {"contentBlockIndex": 0}),
            ("messageStop", {"stopReason": "max_tokens" if is_cut else "end_turn" if texts else "tool_use"}),
            ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
        ]
        return [self._frame(kind, json.dumps(event).encode()) for kind, event in events]

    def error(self, status, message):
        return {"message": message}

    def _frame(self, kind, payload):
        fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in fields.items()
        )
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        return message + struct.pack(">I", zlib.crc32(message))


class Service:
    """Says `texts`, or calls the function if there are none."""

    def __init__(self, protocol):
        self.protocol = protocol
        self.texts, self.is_cut, self.refusal, self.events_sent = ["Hel", "lo"], False, None, None

    async def answer(self, request):
        self.sent, self.headers = json.dumps(await request.json()), " ".join(request.headers.values())
        if self.refusal:
            return web.json_response(self.protocol.error(*self.refusal), status=self.refusal[0])
        events = self.protocol.stream(self.texts, is_cut=self.is_cut)[: self.events_sent]
        return web.Response(body=b"".join(events), content_type=self.protocol.content_type)


@pytest.fixture(params=[Anthropic, Gemini, Bedrock])
async def provider(request, open_catalog):
    service = Service(request.param())
    with web_server([web.post("/{path:.*}", service.answer)]) as url:
        toml = f"""
            [backends.cloud]
            provider = "{request.param.__name__.lower()}"
            url = "{url}"
            {"" if request.param is Bedrock else 'api_key_env = "CLOUD_KEY"'}
            region = "eu-west-1"
            [models.m]
            id = "{request.param.model}"
        """
        yield Talk(await open_catalog(toml, **KEYS), "m"), service


async def test_text_images_and_caps(provider):
    ask, service = provider
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}", "detail": "auto"}}
    reply = await ask(
        [{"role": "system", "content": "Be brief."}, user([{"type": "text", "text": "What?"}, image])]
    )
    assert (ask.pieces, reply.finish, reply.usage.total_tokens) == (["Hel", "lo"], "stop", 15)
    assert all(text in service.sent for text in ("Be brief.", "What?", PIXEL[:40]))
    assert "sk-cloud" in service.headers
    service.is_cut = True
    assert (await ask(max_tokens=50, temperature=0.25)).finish == "length"
    assert all(text in service.sent for text in (service.protocol.capped, '"temperature": 0.25'))


@pytest.mark.parametrize("provider", [Anthropic, Gemini], indirect=True)
async def test_a_projects_own_key(provider, second_project):
    ask, service = provider
    second_project.update(upstream_keys={"cloud": "sk-own"})
    for project, expected in ((2, [True, False]), (1, [False, True])):
        await Talk(ask.catalog, "m", project)()
        assert [key in service.headers for key in ("sk-own", "sk-cloud")] == expected
    service.refusal = 403, "The key sk-own is wrong"
    with pytest.raises(RunFailed, match="this project's upstream key"):
        await Talk(ask.catalog, "m", 2)()


async def test_tools_and_formats(provider):
    ask, service = provider
    service.texts = []
    assert made(await ask(functions=TOOLS, must_call=True)) == [OSLO]
    assert service.protocol.forced in service.sent
    service.texts = HALVES
    await ask(AFTER_A_CALL, functions=TOOLS)
    assert all(text in service.sent for text in (service.protocol.result, "Sleet"))
    assert json.loads((await ask(AFTER_A_CALL, response_format=PLACE)).text) == OSLO[1]
    assert (service.protocol.result in service.sent, "Sleet" in service.sent) == (False, True)


async def test_failures(provider):
    ask, service = provider
    service.events_sent = 1
    with pytest.raises(RunFailed):
        await ask()
    service.refusal = 403, "The key sk-cloud is wrong"
    with pytest.raises(RunFailed, match=r"refused Locum's key .* api_key_env under \[backends.cloud\]"):
        await ask()
    service.refusal = 400, "prompt is too long: 9000 tokens > 2048 maximum"
    with pytest.raises(PromptTooLong):
        await ask()
