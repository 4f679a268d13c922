"""Watching and steering a flow's run: pause, edit, add a source, resume, run again, save."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, replace

from locum.agents.flows import addresses, checking
from locum.agents.flows.citing import citation_of
from locum.agents.flows.plan import Plan
from locum.agents.flows.values import MAX_CHARACTERS
from locum.domain.common import narrowed
from locum.domain.errors import NotFound, RequestError
from locum.domain.flows import (
    Change,
    Edit,
    Flow,
    FlowRun,
    FlowState,
    NewSource,
    PromptNode,
    ShownFlowRun,
    Spent,
    merged,
)
from locum.domain.ids import now
from locum.domain.runs import ENDED, Run
from locum.domain.trace import Entry
from locum.services.flow_sources import SourceReader
from locum.services.flows import Flows, inputs_for
from locum.services.runs import Runs
from locum.store import claims, flow_runs, runs, trace
from locum.store.database import Database

MAX_SOURCES = 50
MAX_SOURCE_CHARACTERS = 1_000_000
MAX_PENDING_EDITS = 1000
_FIXED = ("id", "type", "flow_id")


class Address(msgspec.Struct, frozen=True):
    project: int
    thread_id: str
    run_id: str


class FlowRuns:
    def __init__(self, db: Database, flows: Flows, runs: Runs, reader: SourceReader, expiry: int) -> None:
        self._db = db
        self._flows = flows
        self._runs = runs
        self._reader = reader
        self._expiry = expiry

    async def show(self, at: Address) -> ShownFlowRun:
        run, flow = await self._read(at)
        # A run that waits for its client has no owner to say that it has come to rest.
        is_at_rest = run.status == "requires_action" and flow.status == "pausing"
        return ShownFlowRun(
            **asdict(narrowed(flow, FlowState)),
            run_id=run.id,
            status="ended" if run.status in ENDED else "paused" if is_at_rest else flow.status,
            pending_edits=len(flow.edits),
        )

    async def pause(self, at: Address) -> ShownFlowRun:
        await self._read(at)
        await flow_runs.pause_if_running(self._db, at.project, at.run_id)
        shown = await self.show(at)
        if shown.status in ("answering", "ended"):
            raise RequestError(
                "The run has ended or is giving its answer, so it cannot be paused. Rerun it instead."
            )
        return shown

    async def resume(self, at: Address) -> ShownFlowRun:
        run, _ = await self._read(at)
        if run.status in ENDED:
            raise RequestError(f"Cannot resume run with status '{run.status}'.")
        await flow_runs.resume_if_held(self._db, at.project, at.run_id, now(), self._expiry)
        return await self.show(at)

    async def edit(self, at: Address, change: Change) -> ShownFlowRun:
        if change.output is UNSET and change.settings is None and change.inputs is None:
            raise RequestError("An edit needs an 'output', 'settings' or 'inputs'.")

        async def edited(flow: FlowRun) -> FlowRun:
            flow = await self._with_settings(at.project, flow, change)
            edits = [Edit(node=change.node)] if change.settings is not None else []
            if change.output is not UNSET:
                entries = await trace.whole(self._db, at.project, at.run_id)
                edits = [await _edit_of(change, flow, _target(change, entries, is_first=False))]
            return replace(flow, edits=edits)

        return await self._change(at, edited)

    async def add_source(self, at: Address, new: NewSource) -> ShownFlowRun:
        await self._read_paused(at)
        source = await self._reader.read(
            await claims.read(self._db, at.project, at.thread_id, at.run_id), new
        )

        async def with_source(flow: FlowRun) -> FlowRun:
            added = [*flow.added, replace(source, citation=citation_of(source, 0, len(flow.added)))]
            if len(added) > MAX_SOURCES or sum(len(each.text) for each in added) > MAX_SOURCE_CHARACTERS:
                raise RequestError(
                    f"A run takes up to {MAX_SOURCES} sources, of {MAX_SOURCE_CHARACTERS:,} characters "
                    "in all. Put more than that into its vector store."
                )
            stale = addresses.missing_added(Plan(flow.document, flow.sub_flows))
            return replace(flow, added=added, edits=[Edit(entry) for entry in stale])

        return await self._change(at, with_source)

    async def rerun(self, at: Address, change: Change) -> Run:
        run, flow = await self._read(at)
        if run.status not in ENDED:
            raise RequestError("Only a run that has ended can be run again. Pause and edit this one instead.")
        entries = await trace.whole(self._db, at.project, at.run_id)
        flow = await self._with_settings(at.project, flow, change)
        plan, edits = Plan(flow.document, flow.sub_flows), flow.edits
        # A node that the run never reached has nothing to undo.
        is_unreached = change.node in plan.nodes and not addresses.executions_of(change.node, entries)
        if not is_unreached or change.output is not UNSET:
            edits = [*edits, await _edit_of(change, flow, _target(change, entries, is_first=True))]
        for edit in edits:
            entries |= {entry.id: entry for entry in addresses.changed_by(edit, plan, entries)}
        reused = [_reused(entry) for entry in entries.values() if _is_worth_keeping(entry, plan)]
        fresh = replace(
            flow, spent=Spent(), usage={}, exhausted=None, status="running", edits=[], rerun_of=run.id
        )
        earlier = await claims.read(self._db, at.project, at.thread_id, at.run_id)
        return await self._runs.repeat(earlier, fresh, reused)

    async def save(self, at: Address, name: str | None) -> Flow:
        _, flow = await self._read(at)
        document = flow.document
        inputs = {key: {**schema, "default": flow.inputs[key]} for key, schema in document.inputs.items()}
        return await self._flows.create(
            at.project, merged(document, {"name": name or document.name, "inputs": inputs})
        )

    async def _read(self, at: Address) -> tuple[Run, FlowRun]:
        run = await runs.table.get(self._db, at.project, at.run_id, thread_id=at.thread_id)
        flow = await flow_runs.get(self._db, at.project, at.run_id)
        if flow is None:
            raise NotFound(f"The run '{run.id}' is not the run of a flow.")
        return run, flow

    async def _read_paused(self, at: Address) -> FlowRun:
        run, flow = await self._read(at)
        if run.status in ENDED:
            raise RequestError("The run has ended, so it cannot be changed. Rerun it instead.")
        if flow.status not in ("pausing", "paused"):
            raise RequestError("Pause the run before you change it.")
        if len(flow.edits) >= MAX_PENDING_EDITS:
            raise RequestError(f"The run has {len(flow.edits)} edits waiting. Let it apply them first.")
        return flow

    async def _change(self, at: Address, changed: Callable[[FlowRun], Awaitable[FlowRun]]) -> ShownFlowRun:
        while True:
            flow = await changed(await self._read_paused(at))
            if await flow_runs.change_if_held(self._db, at.project, at.run_id, flow):
                return await self.show(at)

    async def _with_settings(self, project: int, flow: FlowRun, change: Change) -> FlowRun:
        if change.inputs is not None:
            flow = replace(
                flow, inputs=await inputs_for(flow.document, flow.inputs | change.inputs, "inputs")
            )
        if change.settings is None:
            return flow
        if change.node is None:
            raise RequestError.missing("node")
        old = {node.id: msgspec.to_builtins(node) for node in flow.document.nodes}
        if change.node not in old:
            raise RequestError(f"The flow has no node '{change.node}'.", param="node")
        if any(
            change.settings.get(name, old[change.node].get(name)) != old[change.node].get(name)
            for name in _FIXED
        ):
            raise RequestError("A node's id, type and flow_id cannot change during a run.", param="settings")
        nodes = [
            merged(node, change.settings if node.id == change.node else {}) for node in flow.document.nodes
        ]
        fields = merged(flow.document, {"nodes": nodes})
        document, _, _ = await self._flows.accept(project, fields, flow.flow_id, flow.sub_flows)
        return replace(flow, document=document)


def _target(change: Change, entries: Mapping[str, Entry], *, is_first: bool) -> Entry:
    if change.entry is not None:
        if change.entry not in entries:
            raise RequestError(f"The run's trace has no entry '{change.entry[:100]}'.", param="entry")
        return entries[change.entry]
    if change.node is None:
        raise RequestError("Name a 'node', or an 'entry' of the trace.", param="node")
    found = addresses.executions_of(change.node, entries)
    found = sorted([e for e in found if e.status != "cancelled"] or found, key=lambda entry: entry.iteration)
    if not found:
        raise RequestError(f"The run has not reached a node '{change.node}'.", param="node")
    return found[0 if is_first else -1]


async def _edit_of(change: Change, flow: FlowRun, target: Entry) -> Edit:
    output, flaw = change.output, None
    if output is UNSET:
        return Edit(target.id)
    node = addresses.node_at(Plan(flow.document, flow.sub_flows), target.id)
    if len(msgspec.json.encode(output)) > MAX_CHARACTERS:
        flaw = f"it has more than {MAX_CHARACTERS:,} characters"
    elif target.type == "loop" and not (isinstance(output, dict) and isinstance(output.get("again"), bool)):
        flaw = 'a verdict is {"again": true} or {"again": false}'
    elif target.type == "each" and not isinstance(output, list):
        flaw = "that of a node with 'each' is a list"
    elif target.type == "prompt" and isinstance(node, PromptNode) and node.schema:
        output, flaw = await asyncio.to_thread(checking.conformed, output, node.schema)
    if flaw:
        raise RequestError(f"Invalid 'output': {flaw}.", param="output", code="invalid_value")
    return Edit(target.id, output=output)


def _is_worth_keeping(entry: Entry, plan: Plan) -> bool:
    holds_others = entry.type in ("each", "flow") and entry.input is not None
    return holds_others or addresses.is_finished(entry, addresses.node_at(plan, entry.id))


def _reused(entry: Entry) -> Entry:
    """Its tokens were another run's."""
    return replace(entry, origin=entry.origin or "reused", usage=None)
