"""Locum on its default settings, through the Assistants API."""

import os
import sys
from collections.abc import AsyncIterator, Sequence

from benchmarks.client import KEY, Json
from benchmarks.processes import BenchmarkError, Launch
from benchmarks.script import EMBEDDER, FUNCTION, MODEL
from benchmarks.servers.base import RESULTS, Site, ToolServer
from locum.embedded.programs import cache_dir

COMMAND = (sys.executable, "-m", "locum")


class Locum(ToolServer):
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

    def ask(self, thread: str, question: str) -> AsyncIterator[str]:
        return self._answer(self._run(thread, question))

    async def ask_with_function(self, thread: str, question: str) -> AsyncIterator[str]:
        tools = [{"type": "function", "function": {"name": FUNCTION}}]
        *_, run = [event async for event in self._run(thread, question, tools=tools)]
        (call,) = run["required_action"]["submit_tool_outputs"]["tool_calls"]
        path = f"/threads/{thread}/runs/{run['id']}/submit_tool_outputs"
        events = self.http.stream(path, tool_outputs=[{"tool_call_id": call["id"], "output": "42"}])
        async for text in self._answer(events):
            yield text

    def ask_with_search(self, store: str, thread: str, question: str) -> AsyncIterator[str]:
        tools = [{"type": "file_search", "file_search": {"max_num_results": RESULTS}}]
        resources = {"file_search": {"vector_store_ids": [store]}}
        return self._answer(self._run(thread, question, tools=tools, tool_resources=resources))

    async def _run(self, thread: str, question: str, **options: object) -> AsyncIterator[Json]:
        await self.http.post(f"/threads/{thread}/messages", role="user", content=question)
        path = f"/threads/{thread}/runs"
        async for event in self.http.stream(path, assistant_id=await self.assistant(), **options):
            yield event

    async def _answer(self, events: AsyncIterator[Json]) -> AsyncIterator[str]:
        event: Json = {}
        async for event in events:
            if event.get("object") == "thread.message.delta":
                text = event["delta"]["content"][0]["text"]
                yield "" if text.get("annotations") else text["value"]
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
