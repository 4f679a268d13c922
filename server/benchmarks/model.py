"""The scripted chat and embedding models, in a process of their own, to keep out of the client's way."""

import asyncio
import base64
import sys
import time
from functools import partial

import msgspec
import uvloop
from aiohttp import web

from benchmarks.client import Json
from benchmarks.script import CODE, EMBEDDER, FUNCTION, MODEL, Language, Question

_ARGUMENTS = {FUNCTION: "{}", "code_interpreter": msgspec.json.encode({"code": CODE}).decode()}


class _Models:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._answered_at = 0.0
        self._embedded = 0

    async def listing(self, request: web.Request) -> web.Response:
        models = [{"id": name, "object": "model", "created": 1} for name in (MODEL, EMBEDDER)]
        return web.json_response({"object": "list", "data": models})

    async def status(self, request: web.Request) -> web.Response:
        return web.json_response({"answered_at": self._answered_at, "embedded": self._embedded})

    async def chat(self, request: web.Request) -> web.StreamResponse:
        body = msgspec.json.decode(await request.read())
        messages = [message for message in body["messages"] if message["role"] != "system"]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        identity = f"chatcmpl-{time.time_ns()}"
        event, ending = (
            partial(_event, identity),
            partial(_ending, identity, (request.content_length or 0) // 5),
        )
        if body.get("tools") and messages[-1]["role"] != "tool":
            name = body["tools"][0]["function"]["name"]
            query = {"query": "".join(self._language.answer(Question(tokens=10)))}
            function = {
                "name": name,
                "arguments": _ARGUMENTS.get(name) or msgspec.json.encode(query).decode(),
            }
            call = {"index": 0, "id": "call_1", "type": "function", "function": function}
            await response.write_eof(event({"tool_calls": [call]}) + ending(1, "tool_calls"))
            return response
        content = next(message["content"] for message in reversed(messages) if message["role"] == "user")
        question = Question.parse(content if isinstance(content, str) else content[0]["text"])
        await response.write(event({"role": "assistant", "content": str(len(messages))}))
        # One write for each token, as a real back end makes.
        for word in self._language.answer(question):
            if question.pause_ms:
                await asyncio.sleep(question.pause_ms / 1000)
            await response.write(event({"content": word}))
        self._answered_at = time.time()
        await response.write_eof(ending(question.tokens, "stop"))
        return response

    async def embeddings(self, request: web.Request) -> web.Response:
        body = msgspec.json.decode(await request.read())
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        self._embedded += len(texts)
        data = []
        for index, vector in enumerate(map(self._language.embed, texts)):
            is_packed = body.get("encoding_format") == "base64"
            embedding = base64.b64encode(vector.tobytes()).decode() if is_packed else vector.tolist()
            data.append({"object": "embedding", "index": index, "embedding": embedding})
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        answer = {"object": "list", "model": EMBEDDER, "data": data, "usage": usage}
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


def _event(identity: str, delta: Json | None, finish: str | None = None, **more: Json) -> bytes:
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    chunk = {"id": identity, "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    return b"data: %b\n\n" % msgspec.json.encode({**chunk, "choices": choices, **more})


def _ending(identity: str, read: int, written: int, reason: str) -> bytes:
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return _event(identity, {}, reason) + _event(identity, None, usage=usage) + b"data: [DONE]\n\n"


async def _application() -> web.Application:
    models = _Models(await Language.load())
    application = web.Application(client_max_size=2**30)
    application.add_routes(
        [
            web.get("/v1/models", models.listing),
            web.get("/v1/status", models.status),
            web.post("/v1/chat/completions", models.chat),
            web.post("/v1/embeddings", models.embeddings),
        ]
    )
    return application


if __name__ == "__main__":
    loop = uvloop.new_event_loop()
    web.run_app(_application(), host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=loop)
