from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.test_utils import put_test_checkpoint

from locum.store.checkpoints import PostgresSaver
from tests.support.conversation import WEATHER, Conversation


async def test_the_saver_passes_the_conformance_suite(db):
    @checkpointer_test(name="PostgresSaver")
    async def saver():
        yield PostgresSaver(db, 1)

    report = await validate(saver)
    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert report.passed_all_base()


async def test_projects_do_not_see_each_other(db):
    stored = await put_test_checkpoint(PostgresSaver(db, 1))
    assert await PostgresSaver(db, 1).aget_tuple(stored)
    assert await PostgresSaver(db, 2).aget_tuple(stored) is None


def test_a_checkpoint_holds_only_the_run_and_goes_with_it(start_server, cluster, database_url):
    talk = Conversation(start_server().client, "The thread's past. " * 1000, tools=[WEATHER])
    run = talk.run()
    (stored,) = cluster.fetch(database_url, "SELECT thread_id, checkpoint FROM checkpoints")
    assert stored["thread_id"] == run.id
    assert len(stored["checkpoint"]) < 1000
    talk.settled(talk.submit(run, "sunny"))
    for table in ("checkpoints", "checkpoint_writes", "pgqueuer"):
        assert cluster.fetch(database_url, f"SELECT FROM {table}") == []
