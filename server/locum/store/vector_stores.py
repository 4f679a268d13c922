"""Vector stores and their batches.

Writers lock in this order: thread or assistant, files, store, the store's files, its index.
"""

from collections.abc import Sequence

from msgspec import Struct

from locum.domain.ids import new_hex_id, now
from locum.domain.vector_stores import Batch, StoreExpired, StoreExpiry, StoreSettings, VectorStore
from locum.store.database import Executor, load
from locum.store.table import Table

# Searches note their use of a store only this often.
_ACTIVITY_SECONDS = 60

_IS_EXPIRED = "coalesce(expires_at <= extract(epoch FROM now()), false)"
_IN_PROGRESS = "coalesce(sum(files) FILTER (WHERE status = 'in_progress'), 0)"
_FILE_COUNTS = f"""json_build_object(
    'in_progress', {_IN_PROGRESS},
    'completed', coalesce(sum(files) FILTER (WHERE status = 'completed'), 0),
    'failed', coalesce(sum(files) FILTER (WHERE status = 'failed'), 0),
    'cancelled', coalesce(sum(files) FILTER (WHERE status = 'cancelled'), 0),
    'total', coalesce(sum(files), 0)
)"""
_OF_STORE = """FROM tallies t
    WHERE (t.vector_store_id, owner, t.project_id) = (id, id, vector_stores.project_id)"""
_OF_BATCH = """FROM tallies t
    WHERE (t.vector_store_id, owner, t.project_id)
        = (file_batches.vector_store_id, id, file_batches.project_id)"""

table = Table(
    "vector_stores",
    VectorStore,
    "vector store",
    f"""id, created_at, name, description, expires_after, expires_at, last_active_at, metadata,
    (SELECT coalesce(sum(bytes), 0)::bigint {_OF_STORE}) AS usage_bytes,
    (SELECT {_FILE_COUNTS} {_OF_STORE}) AS file_counts,
    (SELECT CASE WHEN {_IS_EXPIRED} THEN 'expired' WHEN {_IN_PROGRESS} > 0 THEN 'in_progress'
        ELSE 'completed' END {_OF_STORE}) AS status""",
)
batches = Table(
    "file_batches",
    Batch,
    "file batch",
    f"""id, created_at, vector_store_id,
    (SELECT {_FILE_COUNTS} {_OF_BATCH}) AS file_counts,
    (SELECT CASE WHEN is_cancelled THEN 'cancelled' WHEN {_IN_PROGRESS} > 0 THEN 'in_progress'
        WHEN sum(files) FILTER (WHERE status = 'failed') = sum(files) THEN 'failed'
        ELSE 'completed' END {_OF_BATCH}) AS status""",
)


class Place(Struct):
    """Where a store keeps its documents."""

    id: str
    index_id: int | None
    is_expired: bool

    def usable_index(self) -> int:
        if self.is_expired or self.index_id is None:
            raise StoreExpired(self.id)
        return self.index_id


_PLACE = f"SELECT id, index_id, {_IS_EXPIRED} AS is_expired FROM vector_stores WHERE project_id = $1"


async def insert(
    tx: Executor, project: int, id: str, index: int, settings: StoreSettings, *, is_automatic: bool
) -> None:
    await tx.execute(
        """INSERT INTO vector_stores (project_id, id, index_id, created_at, last_active_at, name, description,
            expires_after, metadata, is_automatic)
        VALUES ($1, $2, $3, $4, $4, $5, $6, $7, $8, $9)""",
        *(project, id, index, now(), settings.name, settings.description),
        *(settings.expires_after, settings.metadata, is_automatic),
    )


async def insert_batch(tx: Executor, project: int, store_id: str) -> str:
    batch_id = new_hex_id("vsfb_")
    query = "INSERT INTO file_batches (project_id, id, vector_store_id, created_at) VALUES ($1, $2, $3, $4)"
    await tx.execute(query, project, batch_id, store_id, now())
    return batch_id


async def hold(tx: Executor, project: int, id: str) -> Place:
    """Keeps the store from being deleted or emptied. Enough for changing one of its files."""
    return await _locked(tx, project, id, "KEY SHARE")


async def take_turn(tx: Executor, project: int, id: str) -> Place:
    """For changing many of its files: two such writers could deadlock on them."""
    return await _locked(tx, project, id, "NO KEY UPDATE")


async def lock_for_deletion(tx: Executor, project: int, id: str) -> Place:
    return await _locked(tx, project, id, "UPDATE")


async def _locked(tx: Executor, project: int, id: str, strength: str) -> Place:
    if not (row := await tx.fetchrow(f"{_PLACE} AND id = $2 FOR {strength}", project, id)):
        raise table.missing(id)
    return load(row, Place)


async def hold_those_with(tx: Executor, project: int, file_id: str) -> list[Place]:
    query = f"""{_PLACE} AND id IN (SELECT vector_store_id FROM store_files WHERE project_id = $1 AND id = $2)
        ORDER BY id FOR KEY SHARE"""
    return [load(row, Place) for row in await tx.fetch(query, project, file_id)]


_USE = f"""
    WITH used AS (
        UPDATE vector_stores SET last_active_at = $3 WHERE project_id = $1 AND id IN (
            SELECT id FROM vector_stores
            WHERE project_id = $1 AND id = ANY($2) AND NOT {_IS_EXPIRED}
                AND last_active_at < $3::bigint - {_ACTIVITY_SECONDS}
            FOR NO KEY UPDATE SKIP LOCKED
        )
    )
    {_PLACE} AND id = ANY($2)
"""


async def use(db: Executor, project: int, ids: Sequence[str]) -> list[Place]:
    """Those that exist. Their expiry moves on."""
    return [load(row, Place) for row in await db.fetch(_USE, project, ids, now())]


async def count_in_progress(db: Executor, project: int, ids: Sequence[str]) -> int:
    query = f"""SELECT {_IN_PROGRESS} FROM tallies
        WHERE project_id = $1 AND vector_store_id = ANY($2) AND owner = ANY($2)"""
    return int(await db.fetchval(query, project, ids))


# Made for a thread, and no longer named by one or by an assistant. The conditions match `*_by_resource`.
_IS_ABANDONED = """s.project_id = $1 AND is_automatic""" + "".join(
    f""" AND NOT EXISTS (SELECT FROM {name} WHERE project_id = $1 AND strpos({column}::text, '_ids":["') > 0
        AND named_ids({column}) @> ARRAY[s.id COLLATE "default"])"""
    for name, column in (("threads", "tool_resources"), ("assistants", "settings"))
)


async def expire_if_abandoned(tx: Executor, project: int, id: str, after: StoreExpiry) -> None:
    query = f"""UPDATE vector_stores s SET expires_after = $3, last_active_at = $4
        WHERE id = $2 AND expires_after IS NULL AND {_IS_ABANDONED}"""
    await tx.execute(query, project, id, after, now())


async def abandoned(db: Executor, project: int, cutoff: int, limit: int) -> list[str]:
    """Those that were last used before `cutoff`."""
    query = f"SELECT id FROM vector_stores s WHERE last_active_at < $2 AND {_IS_ABANDONED} LIMIT $3"
    return [row["id"] for row in await db.fetch(query, project, cutoff, limit)]


async def is_abandoned(tx: Executor, project: int, id: str, cutoff: int) -> bool:
    query = f"SELECT true FROM vector_stores s WHERE id = $2 AND last_active_at < $3 AND {_IS_ABANDONED}"
    return bool(await tx.fetchval(query, project, id, cutoff))


async def expired(db: Executor) -> list[tuple[int, str]]:
    """Those that have yet to be emptied, across all projects."""
    query = "SELECT project_id, id FROM vector_stores WHERE expires_at <= $1 AND index_id IS NOT NULL"
    return [(project, store_id) for project, store_id in await db.fetch(query, now())]
