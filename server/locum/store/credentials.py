from collections.abc import Mapping

from locum.store.database import Executor

# By the address of the tool that they were saved with.
Sealed = Mapping[str, bytes]

_READ = "SELECT address, sealed FROM credentials WHERE project_id = $1 AND assistant_id = $2"
_DELETE = "DELETE FROM credentials WHERE project_id = $1 AND assistant_id = $2"
_INSERT = """
    INSERT INTO credentials (project_id, assistant_id, address, sealed)
    SELECT $1, $2, * FROM unnest($3::text[], $4::bytea[])
"""


async def read(db: Executor, project: int, assistant_id: str) -> Sealed:
    return {row["address"]: row["sealed"] for row in await db.fetch(_READ, project, assistant_id)}


async def replace(transaction: Executor, project: int, assistant_id: str, sealed: Sealed) -> None:
    await transaction.execute(_DELETE, project, assistant_id)
    await transaction.execute(_INSERT, project, assistant_id, list(sealed), list(sealed.values()))
