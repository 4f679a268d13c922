"""Aegra, through LangGraph's API, with a stock one-node graph and no Redis."""

import json
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import ClassVar

from benchmarks.client import Json
from benchmarks.processes import BenchmarkError, Launch
from benchmarks.script import MODEL
from benchmarks.servers.base import Server, Site
from benchmarks.servers.peers import confined, installed

_GRAPH = f"""
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(model="{MODEL}")

async def answer(state):
    return {{"messages": await model.ainvoke(state["messages"])}}

graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
"""


class Aegra(Server):
    name = "Aegra"
    base_path: ClassVar[str] = ""

    @classmethod
    async def launch(cls, site: Site) -> Launch:
        home = await installed(Path(__file__).with_suffix(".lock"))
        (site.folder / "graph.py").write_text(_GRAPH)
        (site.folder / "aegra.json").write_text(json.dumps({"graphs": {"chat": "./graph.py:graph"}}))
        environment = confined(site, home) | {
            "DATABASE_URL": site.database_url,
            "ENV_MODE": "PRODUCTION",
            "LOG_LEVEL": "WARNING",
            "OPENAI_API_KEY": "unused",
            "OPENAI_BASE_URL": site.model_url,
        }
        arguments = [
            str(home / "bin/uvicorn"),
            "aegra_api.main:app",
            "--no-access-log",
            f"--port={site.port}",
        ]
        return Launch(arguments, environment, f"http://127.0.0.1:{site.port}/ready")

    async def new_thread(self, history: Sequence[Json] = ()) -> str:
        thread = str((await self.http.post("/threads"))["thread_id"])
        if history:
            # The turn writes the last answer itself.
            async for _ in self.ask(thread, history[:-1]):
                pass
        return thread

    async def ask(self, thread: str, question: str | Sequence[Json]) -> AsyncIterator[str]:
        messages = [{"role": "user", "content": question}] if isinstance(question, str) else question
        body = {"assistant_id": "chat", "input": {"messages": messages}, "stream_mode": ["messages-tuple"]}
        event: Json | list[Json] = {}
        async for event in self.http.stream(f"/threads/{thread}/runs/stream", **body):
            if isinstance(event, list) and event[0]["content"]:
                yield event[0]["content"]
        if event != {"status": "success"}:
            raise BenchmarkError(f"Aegra's run ended with {event}")
