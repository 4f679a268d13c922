"""Turns at a model. hosting/test_limits.py has two projects on a real server."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from locum.models.slots import FairSlots


@given(st.lists(st.tuples(st.integers(1, 3), st.booleans()), max_size=20))
def test_slots_go_to_projects_in_turn_whoever_gives_up(waiters):
    async def serve():
        slots, served = FairSlots(1), []

        async def wait(project):
            async with slots.take(project):
                served.append(project)

        async with slots.take(0):
            tasks = [asyncio.create_task(wait(project)) for project, _ in waiters]
            await asyncio.sleep(0)
        for task, (_, gives_up) in zip(tasks, waiters, strict=True):
            if gives_up:
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.wait_for(wait(0), 5)
        return served[:-1]

    served = asyncio.run(serve())
    assert sorted(served) == sorted(project for project, gives_up in waiters if not gives_up)
    for at, project in enumerate(served):
        # One turn may have gone to a waiter that gave up just as it came.
        assert all(served[:at].count(project) <= served[:at].count(other) + 1 for other in served[at:])
