"""The floor: Locum's HTTP server and client, passing the model's bytes on unread. It stores nothing."""

import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import uvicorn

from benchmarks.client import Json
from benchmarks.processes import Launch, module_launch
from benchmarks.servers.base import Server, Site, ask_model


@dataclass
class Relay(Server):
    name = "Relay"
    _histories: dict[str, list[Json]] = field(default_factory=dict)

    @classmethod
    async def launch(cls, site: Site) -> Launch:
        return module_launch(__name__, [str(site.port), site.model_url], site.port)

    async def new_thread(self, history: Sequence[Json] = ()) -> str:
        """The client holds the conversation."""
        thread = str(len(self._histories))
        self._histories[thread] = [*history]
        return thread

    async def ask(self, thread: str, question: str) -> AsyncIterator[str]:
        history, pieces = self._histories[thread], []
        async for piece in ask_model(self.http, history, question):
            pieces.append(piece)
            yield piece
        history += [{"role": "user", "content": question}, {"role": "assistant", "content": "".join(pieces)}]


class _Application:
    def __init__(self, model_url: str) -> None:
        self._origin = model_url.removesuffix("/v1")
        self._session: aiohttp.ClientSession | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._session = self._session or aiohttp.ClientSession()
        parts = [await receive()]
        while parts[-1]["more_body"]:
            parts.append(await receive())
        body = b"".join(part["body"] for part in parts)
        async with self._session.request(scope["method"], self._origin + scope["path"], data=body) as answer:
            await send({"type": "http.response.start", "status": answer.status})
            async for data in answer.content.iter_any():
                await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})


if __name__ == "__main__":
    uvicorn.run(_Application(sys.argv[2]), port=int(sys.argv[1]), lifespan="off", log_level="warning")
