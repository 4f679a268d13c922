import re
from collections.abc import Mapping

from locum.domain.errors import NotFound
from locum.domain.projects import NAME_PATTERN, Project, ProjectSettings
from locum.store.database import Executor, load

SETTINGS = ", ".join(ProjectSettings.__struct_fields__)

_SELECT = f"""
    SELECT name, created_at, {SETTINGS},
        ARRAY(SELECT backend FROM upstream_keys WHERE project_id = id ORDER BY backend) AS upstream_keys,
        (SELECT coalesce(sum(bytes), 0)::bigint FROM storage_tallies WHERE project_id = id) AS stored_bytes
    FROM projects
"""


async def insert_if_new(tx: Executor, name: str) -> int | None:
    query = "INSERT INTO projects (name) VALUES ($1) ON CONFLICT (name) DO NOTHING RETURNING id"
    project: int | None = await tx.fetchval(query, name)
    return project


async def id_of(db: Executor, name: str) -> int:
    query = "SELECT id FROM projects WHERE name = $1"
    project: int | None = await db.fetchval(query, name) if re.match(NAME_PATTERN, name) else None
    if project is None:
        raise no_such_project(name)
    return project


def no_such_project(name: str) -> NotFound:
    return NotFound(f"There is no project named {name[:100]!r}.", code="project_not_found")


async def get(db: Executor, project: int) -> Project:
    (row,) = await db.fetch(f"{_SELECT} WHERE id = $1", project)
    return load(row, Project)


async def every(db: Executor) -> list[Project]:
    return [load(row, Project) for row in await db.fetch(f"{_SELECT} ORDER BY id")]


async def update(tx: Executor, project: int, values: Mapping[str, object]) -> None:
    """Locks the project, even with no values."""
    assignments = "".join(f", {column} = ${at}" for at, column in enumerate(values, 2))
    query = f"UPDATE projects SET revision = revision{assignments} WHERE id = $1"
    await tx.execute(query, project, *values.values())


async def put_upstream_key(tx: Executor, project: int, backend: str, sealed: bytes) -> None:
    query = """INSERT INTO upstream_keys (project_id, backend, sealed) VALUES ($1, $2, $3)
        ON CONFLICT (project_id, backend) DO UPDATE SET sealed = excluded.sealed"""
    await tx.execute(query, project, backend, sealed)


async def delete_upstream_key(tx: Executor, project: int, backend: str) -> None:
    await tx.execute("DELETE FROM upstream_keys WHERE project_id = $1 AND backend = $2", project, backend)
