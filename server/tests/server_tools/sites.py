"""A web server that keeps what it is sent, and answers as a test has told it to."""

from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web

from tests.support.model import web_server


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    query: dict
    body: bytes


class Site:
    def __init__(self):
        self.url = None
        self.reset()

    def reset(self):
        self.seen = []
        self._answers = {}

    def serves(self, path, answer):
        """`answer` is JSON, text, or a function from a `Seen` to a response. Returns the URL."""
        self._answers[path] = answer
        return self.url + path

    def redirects(self, path, location, status=302):
        return self.serves(path, lambda _: web.Response(status=status, headers={"Location": location}))

    async def handle(self, request):
        seen = Seen(
            request.method, request.raw_path, request.headers, dict(request.query), await request.read()
        )
        self.seen.append(seen)
        answer = self._answers.get(request.path, {"ok": True})
        if callable(answer):
            return answer(seen)
        return web.Response(text=answer) if isinstance(answer, str) else web.json_response(answer)


@contextmanager
def running_site():
    site = Site()
    with web_server([web.route("*", "/{path:.*}", site.handle)]) as site.url:
        yield site


def document(paths, server=None, **more):
    servers = {"servers": [{"url": server}]} if server else {}
    return {"openapi": "3.1.0", "info": {"title": "T", "version": "1"}, "paths": paths, **servers, **more}


def operation(name, *parameters, body=None, media_type="application/json"):
    content = {"requestBody": {"required": True, "content": {media_type: {"schema": body}}}}
    return {"operationId": name, "parameters": list(parameters), **({} if body is None else content)}


def parameter(name, place, **more):
    return {"name": name, "in": place, "schema": {"type": "string"}, **more}
