"""How long kernels live, and how many."""

import asyncio

import psutil
import pytest

from locum.domain.errors import Superseded
from locum.store import claims, threads
from locum.store.sandboxes import hold
from tests.embedded.processes import alive, descendants, eventually
from tests.sandbox.helpers import run, sandboxes


async def test_variables_last_and_calls_take_turns(interpreter, project):
    claim = await project.claim()
    session = await interpreter.open(claim)
    assert sandboxes() == []
    cells = await asyncio.gather(*(session.run(code, print) for code in ("x = 1", "x += 1", "x")))
    assert [cell.logs for cell in cells] == ["", "", "2\n"]
    assert (await run(interpreter, claim, "x")).logs == "2\n"


async def test_cancelling_kills_the_code(interpreter, project):
    session, has_begun = await interpreter.open(await project.claim()), asyncio.Event()
    code = "import os, time\nif os.fork(): print('begun')\ntime.sleep(60)"
    running = asyncio.create_task(session.run(code, lambda _: has_begun.set()))
    await has_begun.wait()
    processes = descendants(sandboxes()[0].pid)
    running.cancel()
    await asyncio.wait([running])
    assert (running.cancelled(), len(processes), alive(processes)) == (True, 3, [])
    assert (await session.run("1", print)).logs.startswith("[Python was restarted")


async def test_cancelling_at_any_moment_leaves_nothing_behind(replica, project):
    interpreter = replica(code_kernels=1)
    await interpreter.evaluate(project.id, "", {})
    descriptors = psutil.Process().num_fds()
    for milliseconds in (0, 1, 2, 4, 8, 16, 32, 64):
        running = asyncio.create_task(interpreter.evaluate(project.id, "import time; time.sleep(60)", {}))
        await asyncio.wait([running], timeout=milliseconds / 1000)
        running.cancel()
        await asyncio.wait([running])
    await eventually(lambda: not sandboxes() and psutil.Process().num_fds() <= descriptors + 1)
    assert (await interpreter.evaluate(project.id, "1", {})).value == 1


async def test_the_kernel_used_longest_ago_makes_room(replica, project):
    interpreter = replica(code_kernels=2)
    first, second, third = [await project.claim() for _ in range(3)]
    for claim in (first, second, first, third):
        await run(interpreter, claim, "x = 1")
    assert len(sandboxes()) == 2
    assert (await run(interpreter, first, "x")).logs == "1\n"
    assert (await run(interpreter, second, "x")).logs.startswith("[Python was restarted")


async def test_calls_wait_while_all_kernels_work(replica, project):
    interpreter = replica(code_kernels=2)
    code = "import time; began = time.time(); time.sleep(0.2); [began, time.time()]"
    results = await asyncio.gather(*(interpreter.evaluate(project.id, code, {}) for _ in range(4)))
    spans = [result.value for result in results]
    assert max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans) <= 2


async def test_waiting_projects_take_turns(replica):
    interpreter, code = replica(code_kernels=1), "import time; time.monotonic()"
    projects = [1, 1, 1, 1, 2]
    results = await asyncio.gather(*(interpreter.evaluate(project, code, {}) for project in projects))
    served = sorted(zip((result.value for result in results), projects, strict=True))
    assert [project for _, project in served] == [1, 1, 2, 1, 1]


async def test_idle_kernels_are_reaped(replica, project):
    await run(replica(code_idle_seconds=0.3), await project.claim(), "x = 1")
    await eventually(lambda: not sandboxes())


async def test_deleting_a_thread_ends_its_kernel(interpreter, project, monkeypatch):
    monkeypatch.setattr("locum.sandbox.pool._REAP_SECONDS", 0.05)
    deleted, kept = await project.claim(), await project.claim()
    for claim in (deleted, kept):
        await run(interpreter, claim, "x = 1")
    await threads.table.delete(project.db, project.id, deleted.run.thread_id)
    await eventually(lambda: len(sandboxes()) == 1)
    assert (await run(interpreter, kept, "x")).logs == "1\n"


async def test_a_replaced_owner_stores_nothing(interpreter, project):
    claim, has_begun = await project.claim(), asyncio.Event()
    session = await interpreter.open(claim)
    code = "open('a', 'w')\nprint()\nimport time; time.sleep(60)"
    running = asyncio.create_task(session.run(code, lambda _: has_begun.set()))
    await has_begun.wait()
    await project.db.execute("UPDATE runs SET epoch = 2 WHERE id = $1", claim.run.id)
    sandboxes()[0].children()[0].children()[0].kill()
    with pytest.raises(Superseded):
        await running
    with pytest.raises(Superseded):
        await session.run("1", print)
    assert (await interpreter.open(claim)).made == {}


async def test_storing_files_does_not_keep_a_lease_from_being_renewed(interpreter, project):
    claim = await project.claim()
    await run(interpreter, claim, "")
    due = "SELECT execute_after FROM pgqueuer WHERE id = (SELECT job_id FROM runs WHERE id = $1)"
    before = await project.db.fetchval(due, claim.run.id)
    async with project.db.transaction() as tx:
        await hold(tx, claim)
        await claims.renew(project.db, [claim], 6000, 600)
    assert await project.db.fetchval(due, claim.run.id) > before
