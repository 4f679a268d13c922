"""Locum on its default settings, through the Assistants API."""

import os
import sys
from collections.abc import AsyncIterator, Sequence

from benchmarks.client import KEY, Json
from benchmarks.processes import BenchmarkError, Launch
from benchmarks.script import EMBEDDER, FUNCTION, MODEL
from benchmarks.servers.base import Server, Site
from locum.embedded.programs import cache_dir

COMMAND = (sys.executable, "-m", "locum")


class Locum(Server):
    name = "Locum"
    _assistant: str | None = None

    @classmethod
    async def launch(cls, site: Site) -> Launch:
        arguments = [*COMMAND, "serve", "--port", str(site.port)]
        return Launch(arguments, environment(site), f"http://127.0.0.1:{site.port}/readyz")

    async def assistant(self) -> str:
        self._assistant = self._assistant or str((await self.http.post("/assistants", model=MODEL))["id"])
        return self._assistant

    async def new_thread(self, history: Sequence[Json] = ()) -> str:
        return str((await self.http.post("/threads", messages=history))["id"])

    async def ask(self, thread: str, question: str, *, with_function: bool = False) -> AsyncIterator[str]:
        await self.http.post(f"/threads/{thread}/messages", role="user", content=question)
        path = f"/threads/{thread}/runs"
        body: Json = {"assistant_id": await self.assistant()}
        if with_function:
            tools = [{"type": "function", "function": {"name": FUNCTION}}]
            *_, run = [event async for event in self.http.stream(path, **body, tools=tools)]
            (call,) = run["required_action"]["submit_tool_outputs"]["tool_calls"]
            path = f"{path}/{run['id']}/submit_tool_outputs"
            body = {"tool_outputs": [{"tool_call_id": call["id"], "output": "42"}]}
        event: Json = {}
        async for event in self.http.stream(path, **body):
            if event.get("object") == "thread.message.delta":
                yield event["delta"]["content"][0]["text"]["value"]
        if (event.get("object"), event.get("status")) != ("thread.run", "completed"):
            raise BenchmarkError(f"Locum's run ended with {event}")


def environment(site: Site) -> dict[str, str]:
    settings = {
        "LOCUM_API_KEY": KEY,
        "LOCUM_CACHE_DIR": str(cache_dir()),
        "LOCUM_DATA_DIR": str(site.folder),
        "LOCUM_DATABASE_URL": site.database_url,
        "LOCUM_MODEL_URL": site.model_url,
    }
    if site.embedding_url:
        settings |= {"LOCUM_EMBEDDING_URL": site.embedding_url, "LOCUM_EMBEDDING_MODEL": EMBEDDER}
    return {name: value for name, value in os.environ.items() if not name.startswith("LOCUM_")} | settings
