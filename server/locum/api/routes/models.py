"""The models, and chat completions passed through to them."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import Any

from litestar import get, post
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Scope, Send
from msgspec import Struct

from locum.api.call import Call
from locum.api.errors import error_body
from locum.domain.common import Listing
from locum.domain.errors import BadGateway, NotFound, RequestError
from locum.models.backend import Answer
from locum.models.health import Health, survey

_RELAYED_HEADERS = ("content-type", "retry-after")


class Model(Struct, tag_field="object", tag="model"):
    id: str
    created: int = 0
    owned_by: str = "locum"


class Models(Struct, tag_field="object", tag="list"):
    data: list[Model]


@get("/models")
async def list_models(request: Call) -> Models:
    return Models([Model(name) for name in await request.services.models.names(request.project)])


@get("/models/{name:path}")
async def get_model(request: Call) -> Model:
    name = request.path_params["name"].lstrip("/")
    try:
        await request.services.models.check(name, request.project)
    except RequestError as error:
        raise NotFound(str(error), param=error.param, code=error.code) from None
    return Model(name)


@get("/locum/models/health")
async def models_health(request: Call) -> Listing[Health]:
    return Listing(await survey(request.services.models, request.project))


@post(["/chat/completions", "/deployments/{deployment:str}/chat/completions"])
async def chat_completions(request: Call) -> ASGIResponse:
    body: dict[str, Any] = await request.object()
    if deployment := request.path_params.get("deployment"):
        body["model"] = deployment
    return Relay(request.services.passthrough.chat(request.project, body))


class Relay(ASGIResponse):
    """Copies the back end's response. A client that leaves takes the back end's request with it."""

    __slots__ = ("_upstream",)

    def __init__(self, upstream: AbstractAsyncContextManager[Answer]) -> None:
        super().__init__()
        self._upstream = upstream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        copying = asyncio.create_task(self._copy(send))
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([copying, leaving], return_when=asyncio.FIRST_COMPLETED)
            if copying.done():
                copying.result()
        finally:
            copying.cancel()
            leaving.cancel()

    async def _copy(self, send: Send) -> None:
        has_started, last = False, b""
        try:
            async with self._upstream as response:
                headers = [
                    (n.encode(), response.headers[n].encode())
                    for n in _RELAYED_HEADERS
                    if n in response.headers
                ]
                headers.append((b"x-accel-buffering", b"no"))
                await send({"type": "http.response.start", "status": response.status, "headers": headers})
                has_started = True
                async for data in response.body:
                    await send({"type": "http.response.body", "body": data, "more_body": True})
        except BadGateway as error:
            if not has_started:
                raise
            last = b"\n\ndata: %b\n\n" % error_body(str(error), error.status)
        await send({"type": "http.response.body", "body": last, "more_body": False})


ROUTES = [list_models, get_model, models_health, chat_completions]
