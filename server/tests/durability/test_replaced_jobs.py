import asyncio

from tests.support.conversation import WEATHER, Conversation

_REPLACE_JOB = """
    WITH job AS (
        INSERT INTO pgqueuer (priority, status, entrypoint, payload, execute_after)
        SELECT 0, 'queued', entrypoint, payload, execute_after FROM pgqueuer WHERE entrypoint = 'run'
        RETURNING id
    )
    UPDATE runs SET job_id = job.id FROM job
"""
_BLOCKED = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


async def test_outputs_that_wait_while_the_job_is_replaced_leave_no_job(start_server, db):
    talk = Conversation(start_server().client, "Hi", tools=[WEATHER])
    run = talk.run()
    async with db.transaction() as other_process:
        await other_process.execute(_REPLACE_JOB)
        submitting = asyncio.create_task(asyncio.to_thread(talk.submit, run, "sunny"))
        while not await db.fetch(_BLOCKED):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert talk.settled(await submitting).status == "completed"
    assert await db.fetch("SELECT FROM pgqueuer WHERE entrypoint = 'run'") == []
