"""Keys belong to admins rather than to a project's users, so these queries span projects."""

import re

from msgspec.structs import replace

from locum.domain.errors import NotFound
from locum.domain.ids import new_id, now
from locum.domain.projects import Key, NewKey, digest, new_secret
from locum.store.database import Executor, load

_COLUMNS = """id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, name, role,
    may_inspect, hint, created_at, rotated_at"""
_ID = re.compile(r"key_\w{24}\Z", re.A)
_HINT_LENGTH = 4


async def insert(db: Executor, project: int, draft: NewKey) -> Key:
    query = f"""INSERT INTO keys (project_id, id, created_at, name, role, may_inspect, hash, hint)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING {_COLUMNS}"""
    secret = new_secret()
    (row,) = await db.fetch(
        query, project, new_id("key_"), now(), draft.name, draft.role, draft.may_inspect, *_kept_of(secret)
    )
    return replace(load(row, Key), secret=secret)


async def rotate(db: Executor, id: str, grace_seconds: int) -> Key:
    query = f"""UPDATE keys SET former_hash = hash, former_until = $2, rotated_at = $3, hash = $4, hint = $5
        WHERE id = $1 RETURNING {_COLUMNS}"""
    secret, at = new_secret(), now()
    until = at + grace_seconds if grace_seconds else None
    if not (row := _ID.match(id) and await db.fetchrow(query, id, until, at, *_kept_of(secret))):
        raise _missing()
    return replace(load(row, Key), secret=secret)


async def delete(db: Executor, id: str) -> None:
    if not (_ID.match(id) and await db.fetchval("DELETE FROM keys WHERE id = $1 RETURNING true", id)):
        raise _missing()


async def every(db: Executor, project: int | None) -> list[Key]:
    query = f"SELECT {_COLUMNS} FROM keys WHERE $1::integer IS NULL OR project_id = $1 ORDER BY seq"
    return [load(row, Key) for row in await db.fetch(query, project)]


def _kept_of(secret: str) -> tuple[bytes, str]:
    return digest(secret.encode()), secret[-_HINT_LENGTH:]


def _missing() -> NotFound:
    # What was given is not repeated, since it may be the secret.
    return NotFound("No key has that id. Ids begin with 'key_', and the list of keys shows them.")
