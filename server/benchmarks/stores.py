"""Files and vector stores, through the routes that OpenAI defined."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import aiohttp

from benchmarks.bench import in_lanes
from benchmarks.client import Json
from benchmarks.processes import BenchmarkError
from benchmarks.servers.base import RESULTS, ToolServer

_UPLOADS_AT_ONCE = 4
_POLL_SECONDS = 0.1


async def upload(server: ToolServer, name: str, content: bytes | AsyncIterator[bytes]) -> str:
    form = aiohttp.FormData({"purpose": "assistants"})
    form.add_field("file", content, filename=name, content_type="text/plain")
    async with server.http.request("POST", "/files", data=form) as response:
        return str((await response.json())["id"])


@dataclass(frozen=True)
class Store:
    server: ToolServer
    id: str
    indexing_seconds: float

    @classmethod
    async def load(
        cls, server: ToolServer, files: Iterable[tuple[str, Mapping[str, int]]], **options: Json
    ) -> Self:
        """Names the files 0.txt, 1.txt and so on. The clock starts with the first upload."""
        waiting = enumerate(files)

        async def lane() -> int:
            added = 0
            for number, (text, attributes) in waiting:
                file_id = await upload(server, f"{number}.txt", text.encode())
                await server.http.post(f"{path}/files", file_id=file_id, attributes=attributes, **options)
                added += 1
            return added

        store_id = (await server.http.post("/vector_stores", name="benchmark"))["id"]
        path = f"/vector_stores/{store_id}"
        began = time.perf_counter()
        added = sum(await in_lanes(_UPLOADS_AT_ONCE, lane))
        while (counts := (await server.http.get(path))["file_counts"])["in_progress"]:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        if counts["completed"] != added:
            raise BenchmarkError(f"{server.name} did not index all {added} files: {counts}")
        return cls(server, store_id, time.perf_counter() - began)

    async def search(self, query: str, **options: Any) -> list[Json]:
        options = {"max_num_results": RESULTS, **self.server.hybrid_search, **options}
        return list(
            (await self.server.http.post(f"/vector_stores/{self.id}/search", query=query, **options))["data"]
        )


def text_of(hit: Json) -> str:
    return str(hit["content"][0]["text"]).strip()
