import asyncio

from locum.store.database import Database
from locum.store.migrate import migrate


async def test_servers_that_start_together_migrate_once(cluster):
    url = cluster.empty_database()
    await asyncio.gather(*(migrate(url) for _ in range(4)))
    async with Database.open(url) as db:
        assert await db.fetchval("SELECT array_agg(name) FROM projects") == ["default"]


async def test_every_row_belongs_to_a_project(db):
    without = await db.fetchval(
        """SELECT array_agg(tablename) FROM pg_tables
        WHERE schemaname = 'public' AND tablename !~ '^(pgqueuer|_pogo)' AND NOT EXISTS (
            SELECT FROM information_schema.columns
            WHERE table_name = tablename AND column_name = 'project_id' AND is_nullable = 'NO')"""
    )
    assert without == ["projects"]
