from collections.abc import Sequence

from locum.domain.errors import NotFound, OverQuota
from locum.domain.files import File
from locum.domain.ids import now
from locum.store.database import Executor, load
from locum.store.table import Table

_COLUMNS = "id, purpose, filename, bytes, created_at, expires_at"


class _Files(Table[File]):
    def missing(self, id: str) -> NotFound:
        return no_such_file(id)


def no_such_file(id: str) -> NotFound:
    return NotFound(f"No such File object: {id}", param="id")


table = _Files("live_files", File, "file", _COLUMNS)
with_expired = _Files("files", File, "file", _COLUMNS)


async def insert(tx: Executor, project: int, file: File) -> None:
    """Its blobs must be stored already, to count toward the project's limit."""
    await check_room(tx, project)
    await tx.execute(
        f"INSERT INTO files (project_id, {_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7)",
        *(project, file.id, file.purpose, file.filename, file.bytes, file.created_at, file.expires_at),
    )


async def check_room(db: Executor, project: int) -> None:
    """Called after storing bytes rather than before, so that writers at the same time see each other's."""
    query = """SELECT storage_bytes FROM projects WHERE id = $1 AND storage_bytes IS NOT NULL
        AND storage_bytes < (SELECT sum(bytes) FROM storage_tallies WHERE project_id = $1)"""
    if (limit := await db.fetchval(query, project)) is not None:
        raise OverQuota(
            f"This would take the project past its storage limit of {limit:,} bytes. "
            "Delete some files, or ask an admin to raise the limit.",
            code="insufficient_quota",
        )


async def hold(tx: Executor, project: int, ids: Sequence[str]) -> list[File]:
    """Keeps the files from being deleted. Raises `NotFound` unless the project has them all."""
    query = f"SELECT {_COLUMNS} FROM live_files WHERE project_id = $1 AND id = ANY($2) FOR KEY SHARE"
    found = [load(row, File) for row in await tx.fetch(query, project, ids)] if ids else []
    if missing := sorted(set(ids) - {file.id for file in found}):
        raise NotFound(
            f"Files [{', '.join(missing[:20])}] are invalid: they were not found.", param="file_ids"
        )
    return found


async def lock_for_deletion(tx: Executor, project: int, id: str) -> None:
    await tx.execute("SELECT FROM files WHERE project_id = $1 AND id = $2 FOR UPDATE", project, id)


async def first_bytes(db: Executor, project: int, id: str) -> bytes:
    """Enough to tell what kind of file it is."""
    query = """
        SELECT substring(data FOR 300) FROM blobs JOIN blob_pieces ON blob_id = id
        WHERE blobs.project_id = $1 AND file_id = $2 AND position = 1 AND start = 0
    """
    return await db.fetchval(query, project, id) or b""


async def expired(db: Executor) -> list[tuple[int, str]]:
    """Some of them, across all projects."""
    rows = await db.fetch("SELECT project_id, id FROM files WHERE expires_at <= $1 LIMIT 100", now() - 1)
    return [(project, file_id) for project, file_id in rows]
