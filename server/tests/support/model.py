"""A scripted Chat Completions server.

Left alone it behaves like a sensible model: it calls the functions that it is offered, repeats their
results, and otherwise echoes the question. A test queues `Script`s to make it do something else.
"""

import asyncio
import json
import re
import threading
from collections import deque
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from aiohttp import web
from anyio.from_thread import start_blocking_portal

NAME = "scripted"


class Gate:
    """A point in a script. The model waits there until the test opens it."""

    def __init__(self):
        self.reached = threading.Event()
        self.abandoned = threading.Event()
        self._opened = threading.Event()
        self._wakers = []

    def wait_until_reached(self):
        assert self.reached.wait(30), "the model was never asked"

    def open(self):
        self._opened.set()
        for wake in self._wakers:
            wake()

    async def pass_through(self):
        opened, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wakers.append(lambda: loop.call_soon_threadsafe(opened.set))
        self.reached.set()
        try:
            if not self._opened.is_set():
                await opened.wait()
        except asyncio.CancelledError:
            self.abandoned.set()
            raise


DROP = object()


@dataclass
class Script:
    """Each item is text, a delta (dict), raw bytes, a `Gate`, or `DROP` to cut the connection."""

    items: list = field(default_factory=list)
    finish: str | None = "stop"
    usage: tuple[int, int] | None = (10, 5)
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def says(*items, **options):
    return Script(list(items), **options)


def calls(*functions, before=(), **options):
    """Each function is a name and its arguments."""
    items = list(before)
    for index, (name, arguments) in enumerate(functions):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        opening = {"index": index, "id": f"up{index}", "type": "function", "function": {"name": name}}
        items.append({"tool_calls": [opening]})
        items += [
            {"tool_calls": [{"index": index, "function": {"arguments": t}}]} for t in (text[:3], text[3:])
        ]
    return Script(items, **{"finish": "tool_calls", **options})


def refuses(status, message, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Script(status=status, body={"error": {"message": message}}, headers=headers)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def example_of(schema):
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type", "object")
    if kind == "object":
        return {name: example_of(inner) for name, inner in schema.get("properties", {}).items()}
    return {"string": "Paris", "integer": 2, "number": 2, "boolean": True, "array": []}.get(kind)


def sensible(request):
    messages, tools = request["messages"], request.get("tools")
    shape = request.get("response_format", {})
    if tools and messages[-1]["role"] != "tool":
        function = tools[0]["function"]
        return calls((function["name"], example_of(function.get("parameters", {}))))
    if shape.get("type") in ("json_object", "json_schema"):
        answer = json.dumps(example_of(shape.get("json_schema", {}).get("schema", {})))
    elif messages[-1]["role"] == "tool":
        answer = f"The tool said: {text_of(messages[-1])}"
    else:
        answer = f"You said: {text_of(messages[-1])[:400]}"
    words = re.findall(r"\s*\S+", answer)
    limit = request.get("max_tokens") or len(words)
    return Script(words[:limit], "length" if limit < len(words) else "stop", (10, min(limit, len(words))))


def chunk(delta=None, finish=None, **extra):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    body = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": NAME}
    return f"data: {json.dumps({**body, 'choices': choices, **extra})}\n\n".encode()


class ScriptedModel:
    def __init__(self):
        self.url = None
        self.reset()

    def reset(self):
        self.listing = [{"id": "text-embedding-small"}, {"id": NAME}, {"id": "other"}]
        self.requests = []
        self.headers = []
        self.behaviour = sensible
        self._scripts = deque()

    def will(self, *scripts):
        self._scripts.extend(scripts)

    async def _models(self, request):
        return web.json_response({"object": "list", "data": self.listing})

    async def _chat(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        script = self._scripts.popleft() if self._scripts else self.behaviour(body)
        if script.status != 200:
            return web.json_response(script.body, status=script.status, headers=script.headers)
        if not body.get("stream"):
            return web.json_response(self._completion(script))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for item in script.items:
            if item is DROP:
                request.transport.close()
                return response
            if isinstance(item, Gate):
                await item.pass_through()
            else:
                delta = {"content": item} if isinstance(item, str) else item
                await response.write(item if isinstance(item, bytes) else chunk(delta))
        if script.finish:
            await response.write(chunk({}, script.finish) + self._usage(script) + b"data: [DONE]\n\n")
        return response

    def _usage(self, script):
        if not script.usage:
            return b""
        prompt, completion = script.usage
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
        }
        return chunk(usage=usage)

    def _completion(self, script):
        message = {"role": "assistant", "content": "".join(i for i in script.items if isinstance(i, str))}
        choice = {"index": 0, "message": message, "finish_reason": script.finish}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": NAME,
            "choices": [choice],
        }

    def routes(self):
        return [web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._chat)]


@asynccontextmanager
async def _serving(routes):
    app = web.Application(client_max_size=2**30)
    app.add_routes(routes)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@contextmanager
def web_server(routes):
    """Serves aiohttp routes on loopback from a thread, and yields the address."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(_serving(routes)) as url:
        yield url


@contextmanager
def scripted_model():
    model = ScriptedModel()
    with web_server(model.routes()) as url:
        model.url = f"{url}/v1"
        yield model
