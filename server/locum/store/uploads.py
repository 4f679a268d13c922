from locum.domain.files import UPLOAD_SECONDS, NewUpload, Upload
from locum.domain.ids import new_hex_id, now
from locum.store.database import Executor, load
from locum.store.table import Table

table = Table(
    "uploads",
    Upload,
    "upload",
    """id, created_at, expires_at, settings,
    CASE WHEN status = 'pending' AND expires_at <= extract(epoch FROM now()) THEN 'expired' ELSE status END
        AS status""",
)


async def insert(db: Executor, project: int, draft: NewUpload) -> Upload:
    query = f"""INSERT INTO uploads (project_id, id, created_at, expires_at, settings)
        VALUES ($1, $2, $3, $4, $5) RETURNING {table.columns}"""
    at = now()
    (row,) = await db.fetch(query, project, new_hex_id("upload_"), at, at + UPLOAD_SECONDS, draft)
    return load(row, Upload)


async def draft(db: Executor, project: int, id: str) -> NewUpload:
    (row,) = await db.fetch("SELECT settings FROM uploads WHERE project_id = $1 AND id = $2", project, id)
    return load(row, NewUpload)


async def forget_old(db: Executor) -> None:
    await db.execute("DELETE FROM uploads WHERE expires_at < $1", now() - 86_400)
