"""The SQL that moves a run, against a plain model of it. Every owner there has ever been keeps trying."""

import asyncio

from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec import convert
from msgspec.structs import replace

from locum.domain.ids import new_id, now
from locum.domain.runs import ENDED, Claim, Run, Step, ToolCalls
from locum.domain.threads import Thread
from locum.domain.tools import ToolResources
from locum.store import claims, runs, threads, writes
from locum.store.database import Database

PROJECT, LEASE = 1, 600
_RUN = {
    **dict.fromkeys(["reasoning_effort", "max_completion_tokens", "max_prompt_tokens"]),
    "model": "m",
    "instructions": "",
    "tools": [],
    "tool_resources": {},
    "temperature": 1,
    "top_p": 1,
    "truncation_strategy": {},
    "response_format": "auto",
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "assistant_id": "asst_1",
    "status": "in_progress",
    "created_at": 1,
}
_OWNER_MAY_WRITE = {
    "in_progress": {
        "in_progress",
        "queued",
        "requires_action",
        "completed",
        "incomplete",
        "failed",
        "expired",
    },
    "requires_action": {"requires_action", "expired"},
    "cancelling": {"cancelled"},
}
_WRITES = sorted(_OWNER_MAY_WRITE["in_progress"] | {"cancelled"})
_JOB = "SELECT job_id FROM runs WHERE id = $1"
_CHECKPOINT = "INSERT INTO checkpoints VALUES (1, $1, '', $2, NULL, 'null', '', '{}')"
_STATE = """
    SELECT status, epoch, crashes,
        ARRAY(SELECT id = job_id FROM pgqueuer WHERE payload = convert_to('1 ' || $1, 'UTF8')) AS jobs,
        EXISTS (SELECT FROM checkpoints WHERE thread_id = $1) AS has_checkpoint
    FROM (SELECT) one LEFT JOIN runs ON id = $1
"""


class RunLife(RuleBasedStateMachine):
    def __init__(self, db, call):
        super().__init__()
        self.db, self.call = db, call
        self._begin_thread()

    def _begin_thread(self):
        self.thread = Thread(new_id("thread_"), now(), {}, ToolResources())
        self.call(threads.insert, self.db, PROJECT, self.thread)
        self.status = None
        self.create()

    @property
    def is_active(self):
        return self.status is not None and self.status not in ENDED

    def _job(self):
        return self.call(self.db.fetchval, _JOB, self.run.id)

    def _claim(self, age):
        return Claim(PROJECT, self.run, max(self.epoch - age, 1), ToolResources())

    async def _take(self, job):
        async with self.db.transaction() as transaction:
            return await claims.take_if_job_is_current(transaction, PROJECT, self.run.id, job, LEASE)

    @rule()
    def create(self):
        fields = {"id": new_id("run_"), "thread_id": self.thread.id, "expires_at": now() + LEASE}
        run = convert({**_RUN, **fields}, Run)
        in_the_way = self.call(runs.insert_if_idle, self.db, Claim(PROJECT, run, 1, ToolResources()), LEASE)
        assert in_the_way == (self.run.id if self.is_active else None)
        if not in_the_way:
            self.run, self.status, self.epoch, self.crashes = run, "in_progress", 1, 0
            self.has_checkpoint, self.old_jobs = False, []

    @rule(status=st.sampled_from(_WRITES), age=st.integers(0, 1))
    def write(self, status, age):
        claim, run = self._claim(age), replace(self.run, status=status)
        stored = self.call(
            lambda: writes.write_if_owned(
                self.db, claim, run, None, None, with_checkpoint=False, durable=False
            )
        )
        allowed = _OWNER_MAY_WRITE.get(self.status, {self.status})
        assert bool(stored) == (claim.epoch == self.epoch and status in allowed)
        if stored:
            self.status = status
        if stored and status == "requires_action":
            self.call(self.db.execute, _CHECKPOINT, run.id, new_id(""))
            self.has_checkpoint = True

    @rule(is_renewed=st.booleans(), age=st.integers(0, 1))
    def lease_runs_out(self, is_renewed, age):
        job, claim = self._job(), self._claim(age)
        self.call(
            self.db.execute, "UPDATE pgqueuer SET execute_after = now(), status = 'picked' WHERE id = $1", job
        )
        if is_renewed:
            must_stop = self.call(claims.renew, self.db, [claim], LEASE, LEASE)
            assert bool(must_stop) == (claim.epoch != self.epoch or self.status == "cancelling")
        is_held = self.status == "in_progress" and is_renewed and claim.epoch == self.epoch
        taken = self.call(self._take, job)
        assert bool(taken) == (self.is_active and self.status != "requires_action" and not is_held)
        self.old_jobs.append(job)
        if taken:
            self.epoch += 1
            self.crashes += self.status == "in_progress"
            self.status = "in_progress" if self.status == "queued" else self.status

    @precondition(lambda self: self.old_jobs)
    @rule()
    def an_old_job_comes_again(self):
        assert self.call(self._take, self.old_jobs[-1]) is None

    @rule()
    def the_queue_drops_the_job(self):
        job = self._job()
        self.call(self.db.execute, "UPDATE pgqueuer SET status = 'picked' WHERE id = $1", job)
        self.call(self.db.execute, "DELETE FROM pgqueuer WHERE id = $1", job)

    @rule(age=st.integers(0, 1))
    def submit(self, age):
        claim, run = self._claim(age), self.run
        owners = {"run_id": run.id, "assistant_id": run.assistant_id, "thread_id": run.thread_id}
        step = Step(
            id="step_1",
            created_at=1,
            completed_at=now(),
            type="tool_calls",
            status="completed",
            step_details=ToolCalls([]),
            **owners,
        )
        resumed = self.call(claims.resume_if_waiting, self.db, claim, step, {}, LEASE)
        assert resumed == (self.status == "requires_action" and claim.epoch == self.epoch)
        if resumed:
            self.status, self.epoch, self.crashes = "in_progress", self.epoch + 1, 0

    @rule()
    def cancel(self):
        answer = self.call(runs.cancel_if_active, self.db, PROJECT, self.thread.id, self.run.id)
        assert bool(answer) == self.is_active
        if answer:
            assert bool(answer[1]) == (self.status in ("queued", "requires_action"))
            self.status = "cancelling"

    @precondition(lambda self: self.epoch > 1)
    @rule()
    def delete_thread(self):
        self.call(threads.table.delete, self.db, PROJECT, self.thread.id)
        assert tuple(self.call(self.db.fetchrow, _STATE, self.run.id)) == (None, None, None, [], False)
        self._begin_thread()

    @invariant()
    def only_an_active_run_has_a_job_and_checkpoints(self):
        held = ([True], self.has_checkpoint) if self.is_active else ([], False)
        state = self.call(self.db.fetchrow, _STATE, self.run.id)
        assert tuple(state) == (self.status, self.epoch, self.crashes, *held)


def test_a_run_moves_only_as_its_state_machine_allows(database_url):
    with (
        start_blocking_portal(backend_options={"loop_factory": asyncio.new_event_loop}) as portal,
        portal.wrap_async_context_manager(Database.open(database_url)) as db,
    ):
        run_state_machine_as_test(
            lambda: RunLife(db, portal.call), settings=settings(max_examples=25, stateful_step_count=30)
        )
