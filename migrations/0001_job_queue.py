"""PgQueuer's tables, made by its own installer."""

import asyncpg
from pgqueuer import Queries

__depends__: list[str] = []


async def apply(db: asyncpg.Connection) -> None:
    await Queries.from_asyncpg_connection(db).install()


async def rollback(db: asyncpg.Connection) -> None:
    await Queries.from_asyncpg_connection(db).uninstall()
