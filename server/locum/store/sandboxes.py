"""Which cell a thread ran last, and the files that its code has made. Writes name the run's epoch."""

from collections.abc import Sequence
from typing import NamedTuple

from locum.domain.errors import Superseded
from locum.domain.runs import Claim
from locum.domain.sandboxes import Input, Layout, MadeFile, lay_out
from locum.store.database import Executor, load

# It takes no lock on the run, since the renewal of leases passes over locked ones.
_OWNED = """
    SELECT FROM runs WHERE project_id = $1 AND id = $3 AND epoch = $4 AND status = 'in_progress'
        AND EXISTS (SELECT FROM threads WHERE project_id = $1 AND id = $2 FOR KEY SHARE)
"""
# If a crash undoes it, no kernel matches the older cell, and only variables are lost.
_BEGIN_CELL_IF_OWNED = f"""
    WITH run AS ({_OWNED})
    INSERT INTO sandboxes (project_id, thread_id, last_cell) SELECT $1, $2, $5 FROM run
    ON CONFLICT (project_id, thread_id) DO UPDATE SET last_cell = $5
    RETURNING (SELECT last_cell FROM sandboxes WHERE project_id = $1 AND thread_id = $2) AS previous,
        set_config('synchronous_commit', 'off', true)
"""
# A plain join, if planned while the tables are small, would read all the project's files for each made one.
_FILES = """
    WITH named AS MATERIALIZED (
        SELECT $3::text[] || ARRAY(
            SELECT json_array_elements_text(tool_resources->'code_interpreter'->'file_ids') FROM threads
            WHERE project_id = $1 AND id = $2
        ) AS ids
    )
    SELECT array_position((TABLE named), id) AS place, id, filename, NULL AS path, NULL AS replaces,
        true AS is_current
    FROM live_files WHERE project_id = $1 AND id = ANY((TABLE named)::text[])
    UNION ALL (
        SELECT DISTINCT ON (path) seq, id, filename, path, replaces, is_current
        FROM sandbox_files, LATERAL (
            SELECT seq, id, filename FROM live_files WHERE project_id = $1 AND id = file_id LIMIT 1
        ) file
        WHERE thread_id = $2 AND project_id = $1 AND path IS NOT NULL ORDER BY path, seq DESC
    )
    ORDER BY place
"""


class Address(NamedTuple):
    project: int
    thread_id: str


async def begin_cell(db: Executor, claim: Claim, id: str) -> str | None:
    """Returns the id of the thread's cell before this one."""
    if (row := await db.fetchrow(_BEGIN_CELL_IF_OWNED, *_owner(claim), id)) is None:
        raise Superseded
    previous: str | None = row["previous"]
    return previous


async def deleted(db: Executor, addresses: Sequence[Address]) -> list[Address]:
    query = """
        SELECT * FROM unnest($1::integer[], $2::text[]) AS asked (project, thread)
        WHERE NOT EXISTS (SELECT FROM sandboxes WHERE project_id = project AND thread_id = thread)
    """
    rows = await db.fetch(query, *zip(*addresses, strict=True)) if addresses else []
    return [Address(*row) for row in rows]


async def layout(db: Executor, claim: Claim) -> Layout:
    """Inputs come in the order that they were given in, so attaching one renames no other."""
    rows = await db.fetch(_FILES, claim.project, claim.run.thread_id, claim.resources.code_file_ids)
    inputs = [load(row, Input) for row in rows if row["path"] is None]
    return lay_out(inputs, [load(row, MadeFile) for row in rows if row["path"] is not None])


async def hold(tx: Executor, claim: Claim) -> None:
    """Keeps the thread from being deleted, and a later owner's cell from beginning."""
    query = f"""
        SELECT FROM sandboxes WHERE project_id = $1 AND thread_id = $2 AND EXISTS ({_OWNED}) FOR NO KEY UPDATE
    """
    if await tx.fetchrow(query, *_owner(claim)) is None:
        raise Superseded


async def add(tx: Executor, claim: Claim, made: MadeFile) -> None:
    """It takes the place of the file at its path. Call `hold` first."""
    if made.path:
        await retire(tx, claim, [made.path])
    query = """
        INSERT INTO sandbox_files (project_id, thread_id, file_id, path, replaces, is_current)
        VALUES ($1, $2, $3, $4, $5, $4::text IS NOT NULL)
    """
    await tx.execute(query, claim.project, claim.run.thread_id, made.id, made.path, made.replaces)


async def retire(tx: Executor, claim: Claim, paths: Sequence[str]) -> None:
    """Call `hold` first."""
    query = """
        UPDATE sandbox_files SET is_current = false
        WHERE thread_id = $2 AND project_id = $1 AND is_current AND path = ANY($3)
    """
    await tx.execute(query, claim.project, claim.run.thread_id, paths)


def _owner(claim: Claim) -> tuple[int, str, str, int]:
    return claim.project, claim.run.thread_id, claim.run.id, claim.epoch
