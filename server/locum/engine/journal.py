"""Turns what a graph reports into steps and messages. An event goes out only after its row is stored."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import replace

from locum.domain.common import Usage
from locum.domain.errors import Superseded
from locum.domain.ids import new_id, now
from locum.domain.runs import (
    Claim,
    CodeCall,
    CodeImage,
    CodeLogs,
    LastError,
    MessageCreation,
    MessageRef,
    Run,
    SearchCall,
    Step,
    StepCall,
    StepStatus,
    ToolCalls,
)
from locum.domain.threads import FileCitation, FilePath, Message, MessageCut
from locum.engine.draft import Draft
from locum.engine.events import CallsAdded, Changed, CodeOutputAdded, Created, Event, Feed
from locum.engine.staging import StagedSaver
from locum.store import writes
from locum.store.database import Database, patiently
from locum.telemetry.watches import CallWatch, RunWatch

Abandoned = Literal["cancelled", "failed", "expired"]
_CUTS: dict[Abandoned, MessageCut] = {
    "cancelled": "run_cancelled",
    "failed": "run_failed",
    "expired": "run_expired",
}


class Journal:
    """The engine's `agents.context.Output`."""

    def __init__(self, db: Database, claim: Claim, feed: Feed | None) -> None:
        self.saver = StagedSaver(db, claim)
        self._db = db
        self._claim = claim
        self._feed = feed
        self._step = claim.open_step
        self._message: Message | None = None
        self._draft = Draft()
        self._unreported = Usage()
        self._broken_off: tuple[str, Usage] | None = None
        self._rows: dict[str, tuple[Step, Message | None]] = {}
        self._events: list[Event] = []
        self._committing: asyncio.Task[None] | None = None

    @property
    def is_watched(self) -> bool:
        return self._feed is not None

    @property
    def is_speaking(self) -> bool:
        return self._message is not None

    @property
    def spoken(self) -> str:
        return "".join(self._draft.text)

    async def write(self, pieces: list[str]) -> None:
        self._draft.text += pieces
        if self._message is not None:
            if self._feed:
                self._feed.publish_text(self._message.id, pieces, is_first=False)
        # Models often put a blank line before a tool call, which is no message.
        elif not "".join(pieces).isspace():
            await self._uninterrupted(self._begin_message())

    def cite(self, marker: str, file_id: str) -> None:
        assert self._message is not None
        self._announce(self._draft.annotate(self._message.id, FileCitation, marker, file_id))

    def link(self, text: str, file_id: str) -> None:
        assert self._message is not None
        self._announce(self._draft.annotate(self._message.id, FilePath, text, file_id))

    def attach(self, images: Sequence[str], files: Sequence[str]) -> None:
        assert self._message is not None
        self._announce(*self._draft.attach(self._message.id, images, files))

    async def begin_code(self, calls: list[CodeCall]) -> None:
        # After a crash the step is there already, and its code runs again.
        if self._step:
            self._step = replace(self._step, step_details=ToolCalls([*calls]))
        else:
            self.begin_calls([*calls])
            await self.save()

    def add_code_output(self, index: int, output: CodeLogs | CodeImage) -> None:
        assert self._step is not None
        assert isinstance(self._step.step_details, ToolCalls)
        calls = [*self._step.step_details.tool_calls]
        call = calls[index]
        assert isinstance(call, CodeCall)
        # A new one, since the watcher may not yet have read the events that hold the old.
        calls[index] = call = call.adding(output)
        self._step = replace(self._step, step_details=ToolCalls(calls))
        self._announce(CodeOutputAdded(self._step.id, index, len(call.code_interpreter.outputs) - 1, output))

    def end_code(self) -> None:
        self._end_step("completed", None)

    def report_searches(self, searches: list[SearchCall]) -> None:
        self.begin_calls([*searches])
        self._end_step("completed", None)

    async def save(self, *, always: bool = False) -> None:
        if self._rows or always:
            await self._uninterrupted(self._commit(self._claim.run, with_checkpoint=True, durable=True))

    def charge(self, model: str, usage: Usage) -> None:
        CallWatch.note_usage(usage)
        earlier = self._claim.spent_on.get(model)
        self._claim.spent_on[model] = earlier + usage if earlier and earlier.total_tokens else usage
        self._claim.spent += usage
        self._unreported += usage

    def charge_if_abandoned(self, model: str, usage: Usage) -> None:
        CallWatch.note_usage(usage)
        self._broken_off = model, usage

    def end_message(self, cut: MessageCut | None = None) -> None:
        if self.is_speaking:
            self._end_step("completed", cut)
        self._draft = Draft()

    def begin_calls(self, calls: list[StepCall]) -> None:
        shown = self._begin_step(ToolCalls([]))
        self._step = replace(shown, step_details=ToolCalls(calls), usage=self._report())
        self._rows[shown.id] = self._step, None
        self._events.append(CallsAdded(shown.id, calls))

    async def abandon(self, status: Abandoned, error: LastError | None = None) -> None:
        """Ends whatever is open, keeping the text so far."""
        await self._finish_committing()
        if self._broken_off:
            self.charge(*self._broken_off)
            self._broken_off = None
        if status == "cancelled":
            self._events.append(Changed(replace(self._claim.run, status="cancelling")))
        if self._step:
            self._end_step(status, _CUTS[status], error)

    async def hand_over(self) -> None:
        """Stores nothing of the unfinished step: the next owner starts from the last checkpoint."""
        await self._finish_committing()
        unsaved = self._rows, self._events
        self._rows, self._events = {}, []
        try:
            await self.conclude(replace(self._claim.run, status="queued"))
        except Superseded:
            # If a cancellation got there first, the run still ends here, with what it has.
            self._rows, self._events = unsaved
            raise

    async def conclude(self, run: Run) -> None:
        """Stores the run's new status together with everything not yet stored."""
        await self._commit(run, with_checkpoint=run.status == "requires_action", durable=True)
        self._announce(Changed(self._claim.run))

    async def _begin_message(self) -> None:
        run, message_id = self._claim.run, new_id("msg_")
        step = self._begin_step(MessageCreation(MessageRef(message_id)))
        self._message = Message(
            id=message_id,
            created_at=step.created_at,
            assistant_id=run.assistant_id,
            thread_id=run.thread_id,
            run_id=run.id,
            status="in_progress",
            role="assistant",
        )
        self._rows[step.id] = step, self._message
        self._events.append(Created(self._message))
        # Nothing is promised yet, so the first token does not wait for the disk.
        await self._commit(run, with_checkpoint=False, durable=False)
        RunWatch.note_text()
        if self._feed:
            self._feed.publish_text(message_id, self._draft.text, is_first=True)

    def _begin_step(self, details: MessageCreation | ToolCalls) -> Step:
        run = self._claim.run
        self._step = Step(
            id=new_id("step_"),
            created_at=now(),
            run_id=run.id,
            assistant_id=run.assistant_id,
            thread_id=run.thread_id,
            type="tool_calls" if isinstance(details, ToolCalls) else "message_creation",
            status="in_progress",
            expires_at=run.expires_at,
            step_details=details,
        )
        self._events.append(Created(self._step))
        return self._step

    def _end_step(self, status: StepStatus, cut: MessageCut | None, error: LastError | None = None) -> None:
        assert self._step is not None
        at = now()
        usage = self._step.usage or self._report()
        step = replace(self._step, status=status, usage=usage, last_error=error, **{f"{status}_at": at})
        message = self._message and self._draft.ended(self._message, cut, at)
        self._rows[step.id] = step, message
        self._events += [Changed(message), Changed(step)] if message else [Changed(step)]
        self._step = self._message = None

    def _announce(self, *events: Event) -> None:
        if self._feed:
            self._feed.publish(*events)

    def _report(self) -> Usage:
        usage, self._unreported = self._unreported, Usage()
        return usage

    async def _uninterrupted(self, commit: Coroutine[Any, Any, None]) -> None:
        """Stopping the graph must not leave us unsure of what was stored and announced."""
        self._committing = asyncio.create_task(commit)
        await asyncio.shield(self._committing)

    async def _finish_committing(self) -> None:
        if self._committing:
            with suppress(Superseded):
                await self._committing
            self._committing = None

    async def _commit(self, run: Run, *, with_checkpoint: bool, durable: bool) -> None:
        self._claim.run = await patiently(lambda: self._store(run, with_checkpoint, durable))
        self._announce(*self._events)
        self._rows, self._events = {}, []

    async def _store(self, run: Run, with_checkpoint: bool, durable: bool) -> Run:
        async with self._db.atomically(several=with_checkpoint or len(self._rows) > 1) as db:
            for step, message in self._rows.values() or [(None, None)]:
                stored = await writes.write_if_owned(
                    db, self._claim, run, step, message, with_checkpoint=with_checkpoint, durable=durable
                )
                if stored is None:
                    raise Superseded
                run = stored
            if with_checkpoint:
                await self.saver.save(db)
        return run
