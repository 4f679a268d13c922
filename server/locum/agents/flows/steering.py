"""The owner's side of a flow's run: it heeds pauses and edits, and keeps count of the budget."""

import asyncio
import time
from functools import partial

from locum.agents import transcript
from locum.agents.context import RunContext
from locum.agents.flows.addresses import changed_by
from locum.agents.flows.plan import Plan
from locum.domain.common import Usage
from locum.domain.errors import Superseded
from locum.domain.flows import FlowRun, Limit, Question, Said, Spent
from locum.domain.runs import Claim
from locum.store import flow_runs
from locum.store.database import patiently

_CONVERSATION_MESSAGES = 10
_QUESTION_MESSAGES = 20
_MESSAGE_CHARACTERS = 2000
_FIRST_LOOK, _SLOWEST_LOOK = 0.02, 1.0


class Steering:
    """Good for one walk over the flow, with the settings that the run had when the walk began."""

    def __init__(self, context: RunContext, run: FlowRun, plan: Plan, undone: set[str]) -> None:
        self.run = run
        self.plan = plan
        # The executions that edits have changed since the last walk.
        self.undone = undone
        self.exhausted: Limit | None = None
        self.is_interrupted = False
        self._context = context
        self._executions = run.spent.executions
        self._zero = time.monotonic() - run.spent.seconds
        self._turn = asyncio.Lock()

    @classmethod
    async def when_free(cls, context: RunContext) -> "Steering":
        """Waits out a pause, keeping the run's lease, and applies edits as they come."""
        db, claim = context.facilities.db, context.claim
        undone: set[str] = set()
        while True:
            run = await patiently(partial(flow_runs.get, db, claim.project, claim.run.id))
            if run is None:
                raise Superseded
            plan = Plan(run.document, run.sub_flows)
            entries = await context.trace.entries()
            for edit in run.edits:
                for entry in changed_by(edit, plan, entries):
                    undone.add((await context.trace.put(entry, durable=False)).id)
            run.question = run.question or await _question(context)
            is_free = await patiently(partial(flow_runs.settle_if_owned, db, claim, run))
            if is_free is None:
                raise Superseded
            if is_free:
                _restore_usage(claim, run)
                return cls(context, run, plan, undone)
            await _next_change(context, run.revision)

    @property
    def seconds_left(self) -> float:
        return self.run.budget.seconds - (time.monotonic() - self._zero)

    @property
    def tokens_left(self) -> int:
        return self.run.budget.tokens - self._context.claim.spent.total_tokens

    def count(self) -> None:
        """For an execution that began at no cost, and has turned out to hold no others."""
        self._executions += 1

    async def may_begin(self, cost: int) -> bool:
        """Counts `cost` executions, unless the budget or a pause is in the way."""
        left: dict[Limit, float] = {
            "executions": self.run.budget.executions - self._executions,
            "tokens": self.tokens_left,
            "seconds": self.seconds_left,
        }
        self.exhausted = self.exhausted or next((name for name in left if left[name] <= 0), None)
        if self.exhausted or self.is_interrupted:
            return False
        self._executions += cost
        if await self.record():
            return True
        self._executions -= cost
        await self.record()
        return False

    async def record(self, *, to_answer: bool = False) -> bool:
        """Stores what is spent. False if a client has paused or changed the run since the walk began.

        Once it has returned true `to_answer`, the run can no longer be paused.
        """
        db, claim = self._context.facilities.db, self._context.claim
        record = partial(flow_runs.record_if_owned, db, claim, self.run.revision)
        async with self._turn:
            seconds = round(time.monotonic() - self._zero, 3)
            spent = Spent(self._executions, claim.spent.total_tokens, seconds)
            is_free = await patiently(partial(record, spent, self.exhausted, to_answer))
        if is_free is None:
            raise Superseded
        self.is_interrupted |= not is_free
        return is_free


async def _question(context: RunContext) -> Question:
    said = [*await transcript.latest(context, _QUESTION_MESSAGES + _CONVERSATION_MESSAGES)]
    while said and said[-1][0] != "user":
        said.pop()
    asked: list[str] = []
    while said and said[-1][0] == "user":
        asked.insert(0, said.pop()[1])
    earlier = [Said(role, text[:_MESSAGE_CHARACTERS]) for role, text in said[-_CONVERSATION_MESSAGES:]]
    return Question("\n".join(asked), earlier)


def _restore_usage(claim: Claim, run: FlowRun) -> None:
    total = sum(run.usage.values(), Usage())
    if total.total_tokens > claim.spent.total_tokens:
        claim.spent, claim.spent_on = total, run.usage


async def _next_change(context: RunContext, revision: int) -> None:
    claim, wait = context.claim, _FIRST_LOOK
    look = partial(flow_runs.revision_of, context.facilities.db, claim.project, claim.run.id)
    while await patiently(look) == revision:
        await asyncio.sleep(wait)
        wait = min(wait * 1.1, _SLOWEST_LOOK)
