from types import SimpleNamespace

from locum.store import claims

_BURST = """
    WITH numbers AS (SELECT n, n::text AS id FROM generate_series(1, $1) n),
    threads AS (
        INSERT INTO threads (created_at, project_id, id, metadata, tool_resources)
        SELECT 1, 1, id, '{}', '{}' FROM numbers
    ),
    job AS (INSERT INTO pgqueuer (id, priority, status, entrypoint) SELECT n, 0, 'queued', 'run' FROM numbers)
    INSERT INTO runs (created_at, expires_at, job_id, project_id, id, thread_id, assistant_id, status,
        settings, resources, metadata)
    SELECT 1, 1, n, 1, id, id, 'asst_1', 'in_progress', '{}', '{}', '{}' FROM numbers
"""
_RENEWED = """
    SELECT count(*) FROM runs JOIN pgqueuer ON pgqueuer.id = job_id
    WHERE execute_after > now() AND to_timestamp(expires_at) > now()
"""


async def test_a_burst_after_an_idle_spell_is_renewed_in_linear_work(db):
    count = 2000
    await db.execute("VACUUM ANALYZE")
    for _ in range(10):
        await claims.renew(db.reserved, [], 600, 600)
    await db.execute(_BURST, count)
    held = [SimpleNamespace(project=1, run=SimpleNamespace(id=str(n + 1)), epoch=1) for n in range(count)]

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
