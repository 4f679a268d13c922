"""Bytes, a piece to a statement, so that neither memory nor a connection is held for a whole file."""

from collections.abc import AsyncIterator, Sequence

from locum.domain.errors import NotFound
from locum.domain.files import UPLOAD_SECONDS
from locum.domain.ids import now
from locum.store.database import Executor

PIECE_BYTES = 2**20

# The commit that hands the blob to its owner waits for the disk, and with it for all of these.
_APPEND = """
    WITH blob AS (
        INSERT INTO blobs (project_id, id, bytes, expires_at) VALUES ($1, $2, length($4::bytea), $5)
        ON CONFLICT (id) DO UPDATE SET bytes = blobs.bytes + excluded.bytes, expires_at = $5
    )
    INSERT INTO blob_pieces (project_id, blob_id, start, data) VALUES ($1, $2, $3, $4)
    RETURNING set_config('synchronous_commit', 'off', true)
"""


async def append(db: Executor, project: int, id: str, start: int, data: bytes | bytearray) -> None:
    await db.execute(_APPEND, project, id, start, data, now() + UPLOAD_SECONDS)


async def discard_if_unowned(db: Executor, project: int, id: str) -> None:
    query = "DELETE FROM blobs WHERE project_id = $1 AND id = $2 AND file_id IS NULL AND upload_id IS NULL"
    await db.execute(query, project, id)


async def give_to_file(tx: Executor, project: int, ids: Sequence[str], file_id: str) -> int:
    """Returns how many bytes the file now has."""
    query = """
        WITH given AS (
            UPDATE blobs SET file_id = $3, position = number, upload_id = NULL, expires_at = NULL
            FROM unnest($2::text[]) WITH ORDINALITY AS wanted (id, number)
            WHERE project_id = $1 AND blobs.id = wanted.id AND file_id IS NULL RETURNING bytes
        )
        SELECT coalesce(sum(bytes), 0) FROM given
    """
    return int(await tx.fetchval(query, project, ids, file_id))


async def give_to_upload(tx: Executor, project: int, id: str, upload_id: str, expires_at: int) -> int | None:
    """Returns how many bytes the part has."""
    query = (
        "UPDATE blobs SET upload_id = $3, expires_at = $4 WHERE project_id = $1 AND id = $2 RETURNING bytes"
    )
    size: int | None = await tx.fetchval(query, project, id, upload_id, expires_at)
    return size


async def of_upload(db: Executor, project: int, upload_id: str) -> dict[str, int]:
    query = "SELECT id, bytes FROM blobs WHERE project_id = $1 AND upload_id = $2"
    return {row["id"]: row["bytes"] for row in await db.fetch(query, project, upload_id)}


async def of_file(db: Executor, project: int, file_id: str) -> dict[str, int]:
    query = "SELECT id, bytes FROM blobs WHERE project_id = $1 AND file_id = $2 ORDER BY position"
    if not (rows := await db.fetch(query, project, file_id)):
        raise _gone()
    return {row["id"]: row["bytes"] for row in rows}


async def delete_of_upload(db: Executor, project: int, upload_id: str) -> None:
    await db.execute("DELETE FROM blobs WHERE project_id = $1 AND upload_id = $2", project, upload_id)


async def read(db: Executor, project: int, sizes: dict[str, int]) -> AsyncIterator[bytes]:
    """`sizes` has the blobs to read, in order."""
    for blob_id, size in sizes.items():
        start = 0
        while start < size:
            query = "SELECT data FROM blob_pieces WHERE project_id = $1 AND blob_id = $2 AND start = $3"
            if not (piece := await db.fetchval(query, project, blob_id, start)):
                raise _gone()
            start += len(piece)
            yield piece


async def delete_expired(db: Executor) -> None:
    query = """DELETE FROM blobs WHERE id IN (
        SELECT id FROM blobs WHERE expires_at <= $1 LIMIT 10 FOR UPDATE SKIP LOCKED
    ) RETURNING true"""
    while await db.fetchval(query, now()):
        pass


def _gone() -> NotFound:
    return NotFound("The file was deleted while it was being read.")
