"""Turns a store's file into searchable passages, and does so again when the embedder changes."""

import asyncio
import logging
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from locum.domain.errors import LocumError, NotFound, SetupError
from locum.domain.files import MAX_FILE_BYTES, File
from locum.domain.search import Chunking, Document, EmbeddingFailed
from locum.domain.vector_stores import IndexingError
from locum.retrieval.extraction import ExtractionFailed, Extractor
from locum.retrieval.index import SearchIndexes
from locum.retrieval.preparation import Prepared
from locum.retrieval.workers import WorkerCrashed
from locum.store import blobs, store_files
from locum.store.database import Database, Executor, patiently
from locum.store.store_files import Assignment
from locum.telemetry import metrics
from locum.telemetry.watches import traced

log = logging.getLogger("locum")

T = TypeVar("T")

MAX_TRIES = 3
_COPY_PREFIX = "locum-indexing-"
_COPY_SECONDS = 6 * 3600
_UNCOUNT_SECONDS = 1
# The rest of the pool is for requests.
_LONG_WRITES = 2


async def text_of_file(db: Database, extractor: Extractor, project: int, file: File | Assignment) -> str:
    if file.bytes > MAX_FILE_BYTES:
        raise ExtractionFailed(f"A file of more than {MAX_FILE_BYTES >> 20} MiB cannot be searched.")
    with tempfile.NamedTemporaryFile(prefix=_COPY_PREFIX) as copy:
        async for piece in blobs.read(db, project, await blobs.of_file(db, project, file.id)):
            await asyncio.to_thread(copy.write, piece)
        copy.flush()
        return await extractor.text_of(Path(copy.name), file.filename)


class Indexer:
    """Of all attempts at a job, the first to finish writes the outcome, and the others change nothing."""

    def __init__(self, db: Database, indexes: SearchIndexes, extractor: Extractor) -> None:
        self._db = db
        self._indexes = indexes
        self._extractor = extractor
        self._one_suspect = asyncio.Lock()
        self._writers = asyncio.Semaphore(_LONG_WRITES)

    async def index(self, job_id: int) -> None:
        while file := await self._write(job_id, lambda tx: store_files.begin(tx, job_id)):
            with suppress(WorkerCrashed, TimeoutError):
                await self._index_unless_hopeless(file)
                return

    async def _index_unless_hopeless(self, file: Assignment) -> None:
        if file.tries >= MAX_TRIES:
            await self._fail(file, f"Indexing broke off {MAX_TRIES} times on this file. It may be too large.")
        elif file.tries:
            # One at a time, so that a file that kills the server does not use up the tries of others.
            async with self._one_suspect:
                await self._count_try(file.job_id, 1)
                await self._attempt(file)
        else:
            await self._attempt(file)

    async def _attempt(self, file: Assignment) -> None:
        began = time.monotonic()
        try:
            with traced("index file", {"locum.file.bytes": file.bytes}):
                text = await patiently(lambda: self._text(file))
                prepared = await self._indexes.prepare(text, Chunking(file.max_tokens, file.overlap_tokens))
                await patiently(lambda: self._complete(file, len(text.encode()), prepared))
            metrics.indexing.of().observe(time.monotonic() - began)
        except NotFound:
            pass
        except (WorkerCrashed, TimeoutError):
            raise
        except ExtractionFailed as failure:
            await self._finish(file, IndexingError(failure.code, str(failure)))
        except (LocumError, OSError) as failure:
            await self._fail(file, str(failure))
        except asyncio.CancelledError:
            # Being stopped in good order is not the file's fault.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._count_try(file.job_id, -1), _UNCOUNT_SECONDS)
            raise
        except Exception:
            log.exception("Indexing %s failed", file.id)
            await self._fail(file, "Locum hit a fault of its own. The server's log has the details.")

    async def _text(self, file: Assignment) -> str:
        return await text_of_file(self._db, self._extractor, file.project_id, file)

    async def _complete(self, file: Assignment, size: int, prepared: Prepared) -> None:
        async with self._writers, self._db.transaction() as tx:
            if (index := await store_files.hold_store_of(tx, file.job_id)) is None:
                return
            attributes = await store_files.finish_if_job_is_current(tx, file.job_id, size, None)
            if attributes is None:
                return
            document = Document(file.id, file.filename, attributes)
            await self._indexes.write(tx, file.project_id, index, document, prepared)
        metrics.indexed_files.of("completed").add(1)

    async def _fail(self, file: Assignment, message: str) -> None:
        await self._finish(file, IndexingError("server_error", message))

    async def _finish(self, file: Assignment, error: IndexingError) -> None:
        attributes = await self._write(
            file.job_id, lambda tx: store_files.finish_if_job_is_current(tx, file.job_id, 0, error)
        )
        if attributes is not None:
            metrics.indexed_files.of("failed").add(1)

    async def _count_try(self, job_id: int, change: int) -> None:
        await self._write(job_id, lambda tx: store_files.count_try(tx, job_id, change))

    async def _write(self, job_id: int, statement: Callable[[Executor], Awaitable[T]]) -> T | None:
        async def write() -> T | None:
            async with self._db.transaction() as tx:
                return await statement(tx) if await store_files.hold_store_of(tx, job_id) else None

        return await patiently(write)


async def reembed_stale(indexes: SearchIndexes) -> None:
    """What this leaves undone is still stale the next time."""
    after, problem = 0, None
    try:
        while documents := await indexes.stale(after=after):
            if not after:
                log.info("Indexing files again for the new embedding model")
            for document in documents:
                try:
                    await indexes.reembed(document)
                except (EmbeddingFailed, WorkerCrashed, TimeoutError) as error:
                    problem = str(error) or "It took too long."
            after = documents[-1].id
    except (EmbeddingFailed, SetupError) as error:
        problem = str(error)
    if problem:
        log.warning("Not all files could be brought up to date with the embedding model. %s", problem)


def remove_old_copies() -> None:
    """A server that is killed leaves behind the copies that it was reading."""
    for path in Path(tempfile.gettempdir()).glob(f"{_COPY_PREFIX}*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _COPY_SECONDS:
                path.unlink()
