"""The files in vector stores. Triggers keep the counts, and drop the jobs that are no longer needed."""

from collections.abc import Sequence

from msgspec import Struct

from locum.domain.ids import now
from locum.domain.search import Attributes, Chunking
from locum.domain.vector_stores import IndexingError, StoreFile
from locum.store.database import Executor, load
from locum.store.table import Table

# Somebody is waiting for a thread's files, so they have workers of their own.
THREAD_JOB = "index_thread_file"
BULK_JOB = "index_file"

_COLUMNS = """id, usage_bytes, created_at, vector_store_id, status, last_error, attributes,
    json_build_object('static', json_build_object(
        'max_chunk_size_tokens', max_tokens, 'chunk_overlap_tokens', overlap_tokens
    )) AS chunking_strategy"""

table = Table("store_files", StoreFile, "file", _COLUMNS, unique_in="vector_store_id")
of_batches = Table("batch_files", StoreFile, "file", _COLUMNS, unique_in="vector_store_id")


class Entry(Struct):
    id: str
    attributes: Attributes
    chunking: Chunking


async def lock(tx: Executor, project: int, store_id: str, ids: Sequence[str]) -> dict[str, StoreFile]:
    query = f"""SELECT {_COLUMNS} FROM store_files
        WHERE project_id = $1 AND vector_store_id = $2 AND id = ANY($3) FOR NO KEY UPDATE"""
    return {row["id"]: load(row, StoreFile) for row in await tx.fetch(query, project, store_id, ids)}


# The further back a file is in its own store's line, the lower its priority, so stores take turns.
_ENQUEUE = """
    WITH new AS MATERIALIZED (
        SELECT *, nextval(pg_get_serial_sequence('pgqueuer', 'id')) AS job_id
        FROM unnest($3::text[], $4::json[], $5::integer[], $6::integer[])
            WITH ORDINALITY AS new (id, attributes, max_tokens, overlap_tokens, place)
    ),
    jobs AS (
        INSERT INTO pgqueuer (id, priority, status, entrypoint)
        SELECT job_id, -(place + $8), 'queued', $7 FROM new
    )
    INSERT INTO store_files (project_id, vector_store_id, id, attributes, max_tokens, overlap_tokens, job_id,
        created_at, batch_ids)
    SELECT $1, $2, id, attributes, max_tokens, overlap_tokens, job_id, $9, '{}' FROM new ORDER BY place
    ON CONFLICT (project_id, id, vector_store_id) DO UPDATE SET
        (attributes, max_tokens, overlap_tokens, job_id)
            = (excluded.attributes, excluded.max_tokens, excluded.overlap_tokens, excluded.job_id),
        status = 'in_progress', last_error = NULL, usage_bytes = 0, tries = 0
"""


async def enqueue(
    tx: Executor, project: int, store_id: str, entries: Sequence[Entry], job: str, ahead: int
) -> None:
    """Adds each file with its job, or starts it afresh."""
    await tx.execute(
        _ENQUEUE,
        project,
        store_id,
        [entry.id for entry in entries],
        [entry.attributes for entry in entries],
        [entry.chunking.max_tokens for entry in entries],
        [entry.chunking.overlap_tokens for entry in entries],
        job,
        ahead,
        now(),
    )


async def join_batch(tx: Executor, project: int, store_id: str, ids: Sequence[str], batch_id: str) -> None:
    query = """UPDATE store_files SET batch_ids = batch_ids || $4::text
        WHERE project_id = $1 AND vector_store_id = $2 AND id = ANY($3)"""
    await tx.execute(query, project, store_id, ids, batch_id)


async def cancel_those_in_progress(tx: Executor, project: int, store_id: str, batch_id: str) -> bool:
    query = """UPDATE store_files SET status = 'cancelled', job_id = NULL
        WHERE project_id = $1 AND vector_store_id = $2 AND $3 = ANY(batch_ids) AND status = 'in_progress'
        RETURNING true"""
    return bool(await tx.fetch(query, project, store_id, batch_id))


async def delete_all(tx: Executor, project: int, store_id: str) -> None:
    query = "DELETE FROM store_files WHERE project_id = $1 AND vector_store_id = $2"
    await tx.execute(query, project, store_id)


class Assignment(Struct):
    """What a job is to index. `tries` is how many earlier attempts vanished."""

    job_id: int
    project_id: int
    vector_store_id: str
    id: str
    filename: str
    bytes: int
    max_tokens: int
    overlap_tokens: int
    tries: int


_BEGIN = """
    WITH first_try AS (UPDATE store_files SET tries = 1 WHERE job_id = $1 AND tries = 0)
    SELECT job_id, project_id, vector_store_id, id, filename, bytes, max_tokens, overlap_tokens, tries,
        set_config('synchronous_commit', 'off', true)
    FROM store_files JOIN files USING (project_id, id) WHERE job_id = $1
"""


async def hold_store_of(tx: Executor, job_id: int) -> int | None:
    """Returns its index. This comes before every other write of a job."""
    query = """SELECT index_id FROM vector_stores WHERE (project_id, id) = (
        SELECT project_id, vector_store_id FROM store_files WHERE job_id = $1
    ) FOR KEY SHARE"""
    index: int | None = await tx.fetchval(query, job_id)
    return index


async def begin(tx: Executor, job_id: int) -> Assignment | None:
    """Counts a first try. A later one is for `count_try`."""
    row = await tx.fetchrow(_BEGIN, job_id)
    return load(row, Assignment) if row else None


async def count_try(tx: Executor, job_id: int, change: int) -> None:
    await tx.execute(
        "UPDATE store_files SET tries = greatest(tries + $2, 0) WHERE job_id = $1", job_id, change
    )


async def finish_if_job_is_current(
    tx: Executor, job_id: int, usage_bytes: int, error: IndexingError | None
) -> Attributes | None:
    """Returns the file's attributes as they are now."""
    query = """UPDATE store_files SET job_id = NULL, status = $2, usage_bytes = $3, last_error = $4
        WHERE job_id = $1 RETURNING attributes"""
    status = "failed" if error else "completed"
    attributes: Attributes | None = await tx.fetchval(query, job_id, status, usage_bytes, error)
    return attributes
