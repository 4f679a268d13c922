"""Two projects on the real services, in this process: the gateway knows only one project's key."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import convert

from locum.app import running_app
from locum.domain.assistants import AssistantSettings
from locum.domain.errors import Overloaded
from locum.domain.runs import NewThreadAndRun
from locum.models.slots import FairSlots
from locum.settings import Settings
from tests.support.model import Gate, says, text_of


async def test_a_flood_leaves_room_for_another_project_and_lets_it_go_ahead(db, model):
    await db.execute("INSERT INTO projects (id, name) VALUES (2, 'quiet')")
    gate = Gate()
    model.behaviour = lambda request: says(gate, "Done")
    settings = Settings(
        database_url=db.url, api_key="key", model_url=model.url, max_runs=16, model_concurrency=1
    )
    async with running_app(settings) as app:
        services = app.services

        async def start(project):
            assistant = await services.assistants.create(
                project, convert({"model": "gpt-4o"}, AssistantSettings)
            )
            request = {"assistant_id": assistant.id, "instructions": f"project {project}"}
            await services.runs.create_with_thread(project, convert(request, NewThreadAndRun), None)

        for _ in range(12):
            await start(1)
        with pytest.raises(Overloaded):
            await start(1)
        await start(2)
        gate.open()
        await app.runner.finish()
    asked = [text_of(request["messages"][0]) for request in model.requests]
    # First come, first served would put it thirteenth. It is third, unless it was slow to join the line.
    assert asked.index("project 2") < 8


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
