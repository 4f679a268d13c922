"""What runs and routes read from a project's files and vector stores."""

import asyncio
import time
from collections.abc import Sequence

import filetype  # type: ignore[import-untyped]

from locum.domain.errors import RequestError
from locum.domain.files import File
from locum.domain.search import Filter, Hit
from locum.domain.tools import RankingOptions
from locum.models.images import MAX_IMAGE_BYTES
from locum.retrieval.index import SearchIndexes
from locum.store import blobs, files, vector_stores
from locum.store.database import Database, Executor

_IMAGE_TYPES = ("image/png", "image/apng", "image/jpeg", "image/gif", "image/webp")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25


class Library:
    def __init__(self, db: Database, indexes: SearchIndexes) -> None:
        self._db = db
        self._indexes = indexes

    async def search(
        self,
        project: int,
        store_ids: Sequence[str],
        queries: Sequence[str],
        *,
        limit: int,
        ranking: RankingOptions | None,
        filters: Filter | None = None,
    ) -> list[Hit]:
        """Best first. Stores that do not exist are skipped; an expired one raises `StoreExpired`."""
        indexes = [place.usable_index() for place in await vector_stores.use(self._db, project, store_ids)]
        if not indexes:
            return []
        # Each passage may come once from every store.
        hits = await self._indexes.search(
            project, indexes, queries, limit * len(indexes), filters, ranking or RankingOptions()
        )
        if len(indexes) == 1:
            return hits
        best: dict[tuple[str, str], Hit] = {}
        for hit in hits:
            best.setdefault((hit.file_id, hit.text), hit)
        return list(best.values())[:limit]

    async def settled(self, project: int, store_ids: Sequence[str], timeout: float) -> None:  # noqa: ASYNC109
        """Returns once nothing in the stores is being indexed, or else after `timeout` seconds."""
        deadline, pause = time.monotonic() + timeout, _FIRST_PAUSE
        while store_ids and await vector_stores.count_in_progress(self._db, project, store_ids):
            if (left := deadline - time.monotonic()) <= 0:
                return
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def image(self, project: int, file_id: str) -> tuple[str, bytes]:
        """Its content type and its bytes."""
        content_type = await image_type(self._db, project, await files.table.get(self._db, project, file_id))
        pieces = blobs.read(self._db, project, await blobs.of_file(self._db, project, file_id))
        return content_type, b"".join([piece async for piece in pieces])


async def image_type(db: Executor, project: int, file: File) -> str:
    """Raises `RequestError` for a file that cannot be shown to a model."""
    content_type: str | None = filetype.guess_mime(await files.first_bytes(db, project, file.id))
    if content_type not in _IMAGE_TYPES:
        problem = "is not a PNG, JPEG, GIF or WebP image"
    elif file.bytes > MAX_IMAGE_BYTES:
        problem = f"is larger than {MAX_IMAGE_BYTES >> 20} MiB, the limit for an image"
    else:
        return content_type.replace("apng", "png")
    raise RequestError(f"The file {file.id} {problem}.", param="content", code="invalid_image")
