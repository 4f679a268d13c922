import asyncio

from locum.domain.threads import Thread
from locum.domain.tools import ToolResources
from locum.store import threads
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


async def test_a_lookup_planned_on_a_tiny_table_still_suits_a_large_one(db):
    await threads.insert(db, 1, Thread("thread_1", 1, {}, ToolResources()))
    await db.execute("ANALYZE threads")
    lookup = await db.fetchval("EXPLAIN SELECT * FROM threads WHERE project_id = 1 AND id = 'thread_1'")
    assert "Index Scan using threads_pkey" in lookup
