"""Creating a run, answering its calls, and cancelling it."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

import asyncpg
from msgspec.structs import asdict, replace

from locum.agents.facilities import Facilities
from locum.domain.assistants import AssistantSettings
from locum.domain.common import narrowed
from locum.domain.errors import RequestError
from locum.domain.flows import FlowRun
from locum.domain.ids import new_id, now
from locum.domain.runs import (
    Claim,
    FunctionCall,
    NewRun,
    NewThreadAndRun,
    Run,
    RunRequest,
    RunSettings,
    Step,
    ToolCalls,
    ToolOutput,
)
from locum.domain.server_tools import check_no_secrets
from locum.domain.threads import NewMessage
from locum.domain.tools import CodeInterpreterTool, check_tools
from locum.domain.trace import Entry
from locum.engine.events import Changed, Created, Event, Feed
from locum.engine.runner import Runner
from locum.services.flows import Flows
from locum.services.resources import Resources
from locum.services.threads import Threads
from locum.store import claims, flow_runs, runs

T = TypeVar("T")

MAX_OUTPUT_BYTES = 512 * 1024
_CANCEL_WAIT_SECONDS = 1


class Runs:
    """Clients are always shown a new or resumed run as `queued`, although it is already under way:
    some find no answer otherwise."""

    def __init__(
        self, facilities: Facilities, runner: Runner, threads: Threads, resources: Resources, flows: Flows
    ) -> None:
        self._flows = flows
        self._db = facilities.db
        self._facilities = facilities
        self._runner = runner
        self._threads = threads
        self._resources = resources

    async def create(self, project: int, thread_id: str, request: NewRun, feed: Feed | None) -> Run:
        messages = request.additional_messages
        claim = await self._prepare(project, thread_id, request, messages)
        flow = await self._flows.pin(project, claim.run.locum) if claim.run.locum else None
        async with self._db.atomically(
            several=bool(messages or flow) or request.tool_resources.names_any
        ) as db:
            await self._insert(db, claim, flow)
            await self._threads.append(db, project, thread_id, messages, for_run=claim.run.id)
        return self._launch(claim, feed)

    async def create_with_thread(self, project: int, request: NewThreadAndRun, feed: Feed | None) -> Run:
        claim = await self._prepare(project, None, request, request.thread.messages)
        flow = await self._flows.pin(project, claim.run.locum) if claim.run.locum else None
        async with self._db.transaction() as transaction:
            thread = await self._threads.insert(transaction, project, request.thread)
            claim.run.thread_id = thread.id
            await self._insert(transaction, claim, flow)
        if feed:
            feed.publish(Created(thread))
        return self._launch(claim, feed)

    async def repeat(self, earlier: Claim, flow: FlowRun, reused: Sequence[Entry]) -> Run:
        """A new run of a flow, with the settings of one that has ended and part of its trace."""
        self._runner.admit(earlier.project)
        old = earlier.run
        settings = asdict(narrowed(old, RunSettings))
        run = Run(
            **settings,
            id=new_id("run_"),
            created_at=(at := now()),
            started_at=at,
            expires_at=at + self._runner.expiry,
            assistant_id=old.assistant_id,
            thread_id=old.thread_id,
            status="in_progress",
            metadata=old.metadata,
        )
        claim = Claim(earlier.project, run, 1, earlier.resources)
        async with self._db.transaction() as transaction:
            await self._insert(transaction, claim, flow)
            await flow_runs.reuse(transaction, claim, reused)
        return self._launch(claim, None)

    async def submit(
        self, project: int, thread_id: str, run_id: str, outputs: Sequence[ToolOutput], feed: Feed | None
    ) -> Run:
        claim = await claims.read(self._db, project, thread_id, run_id)
        results = {output.tool_call_id: output.output for output in outputs}
        step = _answered(claim, [output.tool_call_id for output in outputs], results)
        self._runner.admit(project)
        if not await claims.resume_if_waiting(self._db, claim, step, results, self._runner.lease):
            status = (await runs.table.get(self._db, project, run_id)).status
            raise _not_waiting("queued" if status == "requires_action" else status)
        run = replace(claim.run, status="in_progress", started_at=step.completed_at, required_action=None)
        resumed = replace(
            claim, run=run, epoch=claim.epoch + 1, crashes=0, open_step=None, tool_outputs=results
        )
        queued = replace(run, status="queued", started_at=claim.run.started_at)
        return self._start(resumed, feed, queued, Changed(step), Changed(queued))

    async def cancel(self, project: int, thread_id: str, run_id: str) -> Run:
        cancelling = await runs.cancel_if_active(self._db, project, thread_id, run_id)
        if cancelling is None:
            run = await runs.table.get(self._db, project, run_id, thread_id=thread_id)
            raise RequestError(f"Cannot cancel run with status '{run.status}'.")
        run, unowned_job = cancelling
        if unowned_job is None:
            ending = self._runner.stop(project, run_id)
        else:
            ending = await self._runner.take(project, run_id, unowned_job)
        if ending:
            # Many programs add their next message straight after cancelling.
            await asyncio.wait([ending], timeout=_CANCEL_WAIT_SECONDS)
        return run

    async def _prepare(
        self, project: int, thread_id: str | None, request: RunRequest, messages: Sequence[NewMessage]
    ) -> Claim:
        self._runner.admit(project)
        found = await runs.ingredients(self._db, project, request.assistant_id, thread_id)
        run = _new_run(found.assistant, request, thread_id or "", self._runner.expiry)
        check_tools(run.tools, run.tool_choice, has_others=bool(run.server_tools))
        check_no_secrets(run.server_tools, "locum.tools")
        if run.truncation_strategy.type == "last_messages" and not run.truncation_strategy.last_messages:
            raise RequestError.missing("truncation_strategy.last_messages")
        if not (run.instructions or found.has_user_message or any(m.role == "user" for m in messages)):
            raise RequestError(
                "Run creation requires a Thread with a user message or an assistant with instructions.",
                code="invalid_thread",
            )
        await self._facilities.models.check(run.model, project)
        if CodeInterpreterTool() in run.tools:
            await self._facilities.interpreter.check()
        return Claim(project, run, 1, found.assistant.tool_resources)

    async def _insert(self, db: asyncpg.Connection, claim: Claim, flow: FlowRun | None) -> None:
        override = await self._resources.settle(db, claim.project, claim.run.tool_resources, for_thread=True)
        claim.run.tool_resources, claim.resources = override, claim.resources.replacing(override)
        if active := await runs.insert_if_idle(db, claim, self._runner.lease):
            raise RequestError(f"Thread {claim.run.thread_id} already has an active run {active}.")
        if flow:
            await flow_runs.insert(db, claim, flow)

    def _launch(self, claim: Claim, feed: Feed | None) -> Run:
        queued = replace(claim.run, status="queued", started_at=None)
        return self._start(claim, feed, queued, Created(queued))

    def _start(self, claim: Claim, feed: Feed | None, shown: Run, *events: Event) -> Run:
        if feed:
            feed.publish(*events, Changed(claim.run))
        self._runner.start(claim, feed)
        return shown


def _new_run(assistant: AssistantSettings, request: RunRequest, thread_id: str, expiry: int) -> Run:
    at = now()
    instructions = _first(request.instructions, assistant.instructions)
    return Run(
        id=new_id("run_"),
        created_at=at,
        started_at=at,
        expires_at=at + expiry,
        assistant_id=request.assistant_id,
        thread_id=thread_id,
        status="in_progress",
        model=request.model or assistant.model,
        instructions="\n\n".join(filter(None, (instructions, request.additional_instructions))),
        tools=_first(request.tools, assistant.tools),
        tool_resources=request.tool_resources,
        metadata=request.metadata,
        temperature=_first(request.temperature, assistant.temperature),
        top_p=_first(request.top_p, assistant.top_p),
        reasoning_effort=request.reasoning_effort or assistant.reasoning_effort,
        max_completion_tokens=request.max_completion_tokens,
        max_prompt_tokens=request.max_prompt_tokens,
        truncation_strategy=request.truncation_strategy,
        response_format=_first(request.response_format, assistant.response_format),
        tool_choice=request.tool_choice,
        parallel_tool_calls=request.parallel_tool_calls,
        locum=request.locum.over(assistant.locum) if request.locum else assistant.locum,
    )


def _first(override: T | None, inherited: T) -> T:
    return inherited if override is None else override


def _answered(claim: Claim, got: list[str], results: dict[str, str]) -> Step:
    """The run's open step, completed with the outputs."""
    run, step, at = claim.run, claim.open_step, now()
    if run.status != "requires_action":
        raise _not_waiting(run.status)
    if step is None or not isinstance(step.step_details, ToolCalls):
        raise _not_waiting("queued")
    if (run.expires_at or 0) <= at:
        raise _not_waiting("expired")
    calls = [call for call in step.step_details.tool_calls if isinstance(call, FunctionCall)]
    expected = [call.id for call in calls]
    if sorted(expected) != sorted(got):
        raise RequestError(f"Expected tool outputs for call_ids {expected}, got {got}")
    if sum(len(output.encode()) for output in results.values()) >= MAX_OUTPUT_BYTES:
        raise RequestError(
            "'tool_outputs' too large: the combined tool outputs must be less than 512kb.",
            param="tool_outputs",
            code="invalid_value",
        )
    for call in calls:
        call.function.output = results[call.id]
    return replace(step, status="completed", completed_at=at, expires_at=run.expires_at)


def _not_waiting(status: str) -> RequestError:
    return RequestError(f'Runs in status "{status}" do not accept tool outputs.')
