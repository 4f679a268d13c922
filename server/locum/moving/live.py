"""Files and vector stores from a running server that speaks the same API."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec
import openai

from locum.domain.errors import SetupError
from locum.ingest.loading import reason
from locum.moving.ordering import OLDEST_FIRST
from locum.moving.reading import Found, new_chain
from locum.moving.shapes import BadRecord
from locum.moving.staging import Staging
from locum.store.blobs import PIECE_BYTES


class LiveServer:
    def __init__(self, client: openai.AsyncOpenAI) -> None:
        self._client = client
        self.file_ids: set[str] = set()

    async def stage(self, staging: Staging) -> None:
        self.file_ids = {file_id async for file_id in self._staged(staging, "files")}
        async for store_id in self._staged(staging, "vector_stores"):
            async for _ in self._staged(staging, f"vector_stores/{quote(store_id, safe='')}/files"):
                pass

    async def content(self, file_id: str) -> AsyncGenerator[bytes, None]:
        try:
            async with self._client.files.with_streaming_response.content(file_id) as response:
                async for chunk in response.iter_bytes(PIECE_BYTES):
                    yield chunk
        except (openai.APIError, httpx2.HTTPError) as error:
            raise BadRecord(f"The server did not give the content of {file_id}: {_cause(error)}") from None

    async def _staged(self, staging: Staging, path: str) -> AsyncIterator[str]:
        """Yields the ids. An object's place in its list stands for its line."""
        url = self._client.base_url.copy_with(username=None, password=None)
        source, chain, place = staging.new_source(f"{url}{path}"), new_chain(), 0
        async for item in self._list(path):
            place += 1
            await staging.take(source, Found(place, item, chain), OLDEST_FIRST)
            yield item["id"]

    async def _list(self, path: str) -> AsyncIterator[dict[str, Any]]:
        query: dict[str, object] = {"limit": 100, "order": "asc"}
        while True:
            try:
                answer = await self._client.get(path, cast_to=object, options={"params": query})
                page = msgspec.convert(answer, _Page)
                ids = [each.id for each in msgspec.convert(page.data, list[_Listed])]
            except (openai.APIError, msgspec.ValidationError) as error:
                raise SetupError(
                    f"Could not list {path} at --from: {_cause(error)} Its key goes in LOCUM_FROM_KEY."
                ) from None
            if ids and ids[-1] == query.get("after"):
                raise SetupError(f"The server at --from gives the same page of {path} again and again.")
            for item in page.data:
                yield item
            if not (page.has_more and ids):
                return
            query["after"] = ids[-1]


class _Listed(msgspec.Struct):
    id: str


class _Page(msgspec.Struct):
    data: list[dict[str, Any]]
    has_more: bool | None = None


def _cause(error: Exception) -> str:
    cause = reason(error) if isinstance(error, openai.APIStatusError) else str(error) or "It broke off"
    return cause[:300].rstrip(".") + "."
