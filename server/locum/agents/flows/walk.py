"""One walk over a flow: it takes from the trace what has finished, and runs whatever else can run.

A walk ends when nothing more can begin: the flow is done, paused, out of budget, or waiting for the client.
The next one starts from the top again, so this is also how a run goes on after a crash or an edit.
"""

import asyncio
from dataclasses import replace
from typing import Any

from locum.agents.calling import together
from locum.agents.flows import passes
from locum.agents.flows.addresses import is_finished
from locum.agents.flows.checking import inputs_for
from locum.agents.flows.layout import Region
from locum.agents.flows.performing import Performer
from locum.agents.flows.plan import reads
from locum.agents.flows.scope import Scope
from locum.agents.flows.steering import Steering
from locum.agents.flows.templates import expression, filled, template
from locum.agents.flows.values import Names, TemplateFault, to_json
from locum.agents.tracing import Trace
from locum.domain.errors import RunFailed
from locum.domain.flows import FlowNode, Node
from locum.domain.trace import Entry

# The owner holds a run's whole trace in memory.
MAX_TRACE_BYTES = 64 * 2**20


class NodeFailed(RunFailed):
    """Its text already names the node."""


class Walk:
    def __init__(self, trace: Trace, entries: dict[str, Entry], steering: Steering, performer: Performer):
        self._trace = trace
        self._entries = entries
        self._steering = steering
        self._performer = performer
        self._size = sum(len(to_json(entry)) for entry in entries.values())

    async def region(self, region: Region, scope: Scope) -> bool:
        """Whether it got to its end."""
        for name in region.nodes:
            scope.values.pop(name, None)

        def at(number: int) -> Scope:
            return replace(scope, passes=(*scope.passes, number)) if region.edge else scope

        async def member(name: str, number: int) -> bool:
            if loop := scope.plan.loops.get(name):
                is_whole = await self.region(loop, at(number))
            else:
                is_whole = await self._node(scope.plan.nodes[name], at(number))
            if is_whole:
                scope.finished.add(name)
            return is_whole

        async def again(number: int) -> bool | None:
            return bool(region.edge) and await self._verdict(region, at(number))

        return await passes.run(region, member, again)

    async def _verdict(self, loop: Region, scope: Scope) -> bool | None:
        """None if it waits out a pause, in which what it reads may change."""
        assert loop.edge
        has_room = scope.passes[-1] < loop.max_iterations
        entry = scope.entry("loop", loop.name)
        if (earlier := self._entries.get(entry.id)) and earlier.status == "completed":
            return has_room and bool(earlier.output["again"])
        condition = expression(loop.condition or "true")
        if reads(condition, "inputs", "added") and not await self._steering.record():
            return None
        try:
            holds = bool(condition.value(scope.names))
        except TemplateFault as fault:
            raise NodeFailed(f"The condition of the loop '{loop.name}' {fault}.", "invalid_prompt") from None
        entry.input = {
            "edge": loop.edge_number,
            "from": loop.edge.start,
            "to": loop.edge.end,
            "while": loop.condition,
            "max_iterations": loop.max_iterations,
        }
        is_capped = holds and not (has_room and loop.condition)
        verdict = {"again": holds and has_room, "reason": "max_iterations" if is_capped else "condition"}
        await self._trace.put(entry.ended("completed", output=verdict), durable=False)
        return holds and has_room

    async def _node(self, node: Node, scope: Scope) -> bool:
        entry = scope.entry("each" if node.each else node.type, node.id)
        ended = await self._execution(node, entry, scope, scope.names)
        if ended is None:
            return False
        scope.values.pop(node.id, None)
        if ended.status == "completed" and ended.output is not None:
            scope.values[node.id] = ended.output
            scope.history[node.id].append(ended.output)
        return True

    async def _execution(self, node: Node, entry: Entry, scope: Scope, names: Names) -> Entry | None:
        """The ended entry; or None, if it cannot end in this walk."""
        earlier = self._entries.get(entry.id)
        if earlier and is_finished(earlier, node):
            return earlier
        try:
            ended = await self._attempt(node, entry, earlier, scope, names)
        except (RunFailed, TemplateFault) as failure:
            error = f"A template {failure}." if isinstance(failure, TemplateFault) else str(failure)
            self._performer.tools.withdraw(inside=entry.id)
            ended = await self._trace.put(entry.ended("failed", error=error))
            if not node.optional:
                code = failure.code if isinstance(failure, RunFailed) else "invalid_prompt"
                named = error if isinstance(failure, NodeFailed) else f"Node '{entry.id}' failed. {error}"
                raise NodeFailed(named, code) from None
        if ended and not is_finished(ended, node):
            raise NodeFailed(f"Node '{entry.id}' failed. {ended.error}")
        self._size += len(to_json(ended))
        if self._size > MAX_TRACE_BYTES:
            message = (
                f"With node '{entry.id}', the nodes' inputs and outputs pass {MAX_TRACE_BYTES >> 20} MiB."
            )
            raise NodeFailed(message, "invalid_prompt")
        return ended

    async def _attempt(
        self, node: Node, entry: Entry, earlier: Entry | None, scope: Scope, names: Names
    ) -> Entry | None:
        holds_others = entry.type in ("each", "flow")
        is_under_way = entry.type == "tool" and earlier is not None and earlier.status == "running"
        if holds_others and earlier and earlier.type == entry.type and earlier.input is not None:
            # What has finished inside it was made from this input, so it stands.
            entry.input, entry.started_at = earlier.input, earlier.started_at
        elif not (is_under_way or entry.id in self._performer.tools.answers):
            # Before any template: a pause may change what they read, and one that fails counts too.
            if not await self._steering.may_begin(0 if holds_others else 1):
                return None
            is_wanted = (
                await self._open(node, entry, scope, names)
                if holds_others
                else _is_wanted(node, entry, names)
            )
            if not is_wanted:
                return await self._trace.put(entry.ended("skipped"), durable=False)
        if not holds_others:
            return await self._performer.perform(node, entry, scope, names)
        if not (earlier and earlier.status == "running"):
            await self._trace.put(entry, durable=False)
        if entry.type == "each":
            return await self._each(node, entry, scope, names)
        assert isinstance(node, FlowNode)
        inner = Scope(scope.plan.inside(node), {**scope.given, **entry.input}, entry)
        if not await self.region(inner.plan.root, inner):
            return None
        output = inner.plan.output.value(inner.names)
        return await self._trace.put(entry.ended("completed", output=output), durable=False)

    async def _open(self, node: Node, entry: Entry, scope: Scope, names: Names) -> bool:
        """Gives an execution that holds others its input, unless it is to be skipped."""
        try:
            if is_wanted := _is_wanted(node, entry, names):
                entry.input = await _input(node, entry, scope, names)
            return is_wanted
        finally:
            if entry.input in (None, {"items": []}):
                self._steering.count()

    async def _each(self, node: Node, entry: Entry, scope: Scope, names: Names) -> Entry | None:
        items = entry.input["items"]
        waiting = iter(enumerate(items))
        results: dict[int, Any] = {}

        async def work() -> None:
            for index, item in waiting:
                part = scope.entry(node.type, node.id, index)
                ended = await self._execution(node, part, scope, {**names, "item": item, "index": index})
                if ended is None:
                    return
                results[index] = ended.output

        await together(work() for _ in range(min(node.concurrency, len(items))))
        if len(results) < len(items):
            return None
        output = [results[index] for index in range(len(items))]
        return await self._trace.put(entry.ended("completed", output=output), durable=False)


def _is_wanted(node: Node, entry: Entry, names: Names) -> bool:
    if not node.when:
        return True
    condition = expression(node.when)
    is_for_items = bool(node.each) and reads(condition, "item", "index")
    return is_for_items != (entry.index is not None) or bool(condition.value(names))


async def _input(node: Node, entry: Entry, scope: Scope, names: Names) -> dict[str, Any]:
    """Of an execution that holds others."""
    if node.each and entry.type == "each":
        items = expression(node.each).value(names)
        if not isinstance(items, list | None):
            raise RunFailed("Its 'each' did not give a list.", "invalid_prompt")
        if len(items or ()) > node.max_items:
            message = f"Its 'each' gave {len(items or ())} items. Raise 'max_items' from {node.max_items}."
            raise RunFailed(message, "invalid_prompt")
        return {"items": items or []}
    assert isinstance(node, FlowNode)
    document, given = scope.plan.inside(node).document, filled(node.inputs, names)
    try:
        inputs = await asyncio.to_thread(inputs_for, document, given) if given else inputs_for(document, {})
    except ValueError as error:
        raise RunFailed(f"Its inputs cannot be used: {error}.", "invalid_prompt") from None
    return {"input": template(node.input).value(names), "inputs": inputs}
