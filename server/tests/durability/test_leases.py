import asyncio
from types import SimpleNamespace

from locum.embedded.supervisor import cancel
from locum.engine.runner import Runner
from locum.settings import Settings
from locum.store import claims
from locum.store.directory import Directory
from locum.vault import Vault
from tests.durability.scenes import LEASE

# Runs whose leases have run out. Negative job ids leave the sequence's own free.
_BURST = """
    WITH numbers AS (SELECT n, n::text AS id FROM generate_series(1, $1) n),
    threads AS (
        INSERT INTO threads (created_at, project_id, id, metadata, tool_resources)
        SELECT 1, 1, id, '{}', '{}' FROM numbers
    ),
    jobs AS (
        INSERT INTO pgqueuer (id, priority, status, entrypoint) SELECT -n, 0, 'queued', 'run' FROM numbers
    )
    INSERT INTO runs (created_at, expires_at, job_id, project_id, id, thread_id, assistant_id, status,
        settings, resources, metadata)
    SELECT 1, 1, -n, 1, id, id, 'asst_1', 'in_progress', '{}', '{}', '{}' FROM numbers
"""
_RENEWED = """
    SELECT count(*) FROM runs JOIN pgqueuer ON pgqueuer.id = job_id
    WHERE execute_after > now() AND to_timestamp(expires_at) > now()
"""


def claim_of(number):
    return SimpleNamespace(project=1, run=SimpleNamespace(id=str(number)), epoch=1)


async def test_after_an_outage_an_owner_gets_time_to_renew(db):
    other = Runner(SimpleNamespace(db=db), Settings(lease_seconds=LEASE), Directory(db, Vault(None)))
    await db.execute(_BURST, 1)
    # All that it knows of an outage is that it renewed nothing for a while.
    await asyncio.sleep(LEASE / 2)
    keeping = asyncio.create_task(other.keep_leases())
    taking = asyncio.create_task(other.take_if_room(1, "1", -1))
    await asyncio.wait([taking], timeout=LEASE / 8)
    assert await claims.renew(db, [claim_of(1)], 600, 600) == []
    await taking
    await cancel(keeping)
    assert await db.fetchval("SELECT epoch FROM runs") == 1
    assert await db.fetchval(_RENEWED) == 1


async def test_a_burst_after_an_idle_spell_is_renewed_in_linear_work(db):
    count = 2000
    await db.execute("VACUUM ANALYZE")
    for _ in range(10):
        await claims.renew(db.reserved, [], 600, 600)
    await db.execute(_BURST, count)
    held = [claim_of(number) for number in range(1, count + 1)]

    class Explaining:
        async def fetch(self, query, *args):
            self.plan = await db.reserved.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", *args)
            return []

    await claims.renew(explaining := Explaining(), held, 600, 600)
    assert await db.fetchval(_RENEWED) == count
    assert rows_handled(explaining.plan[0]["Plan"]) < 50 * count


def rows_handled(node):
    each_loop = sum(value for name, value in node.items() if name == "Actual Rows" or "Rows Removed" in name)
    return each_loop * node["Actual Loops"] + sum(map(rows_handled, node.get("Plans", [])))
