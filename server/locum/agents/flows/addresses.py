"""The id of an execution, which says where in a flow it stands, and what an edit to one undoes."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from locum.agents.flows.plan import Plan, compiled, reads, texts_of
from locum.domain.flows import CodeNode, Edit, FlowNode, Node
from locum.domain.trace import Entry

_STOP = re.compile(r"([^@#]+)(?:@([\d.]+))?(?:#(\d+))?")


class Stop(NamedTuple):
    """One flow's part of an id. Sub-flows add theirs after a slash."""

    name: str
    passes: tuple[int, ...] = ()
    item: int | None = None

    def __str__(self) -> str:
        passes = "@" + ".".join(map(str, self.passes)) if self.passes else ""
        return self.name + passes + ("" if self.item is None else f"#{self.item}")


def stops(id: str) -> list[Stop]:
    found = [match.groups() for part in id.split("/") if (match := _STOP.fullmatch(part))]
    return [
        Stop(name, tuple(map(int, passes.split("."))) if passes else (), int(item) if item else None)
        for name, passes, item in found
    ]


def node_at(plan: Plan, id: str) -> Node | None:
    """None for a loop's verdict."""
    node = None
    for stop in stops(id):
        plan = plan.inside(node) if isinstance(node, FlowNode) else plan
        node = plan.nodes.get(stop.name)
    return node


def is_finished(entry: Entry, node: Node | None) -> bool:
    has_failed = entry.status in ("failed", "denied", "unknown")
    return entry.status in ("completed", "skipped") or (has_failed and bool(node and node.optional))


def executions_of(node_id: str, entries: Mapping[str, Entry]) -> list[Entry]:
    """Of a node of the outermost flow, oldest first."""
    found = (entry for entry in entries.values() if entry.name == node_id and entry.parent_id is None)
    return sorted(found, key=lambda entry: entry.started_at)


def missing_added(plan: Plan, prefix: str = "") -> Iterator[str]:
    """The executions that read `added` and, being outside any loop, would get no second look at it."""
    for node in plan.nodes.values():
        if plan.loops_around(node.id):
            continue
        in_code = isinstance(node, CodeNode) and "added" in node.names
        if in_code or any(reads(compiled(*text), "added") for text in texts_of(node)):
            yield prefix + node.id
        elif isinstance(node, FlowNode):
            inside = [*missing_added(plan.inside(node), f"{prefix}{node.id}/")]
            yield from [prefix + node.id] if inside and node.each else inside


def changed_by(edit: Edit, plan: Plan, entries: Mapping[str, Entry]) -> list[Entry]:
    """The entries that an edit changes, as they become. Applying it a second time changes nothing more."""
    target = _newest(edit.node, plan, entries) if edit.node else entries.get(edit.entry or "")
    if target is None:
        return []
    place, changed = stops(target.id), []
    for entry in entries.values():
        match _relation(plan, place, stops(entry.id)):
            case "same" if edit.output is not UNSET:
                changed.append(entry.ended("completed", output=edit.output, error=None, origin="edited"))
            case "inside" if edit.output is not UNSET:
                pass
            case "around":
                # It keeps its input, which the executions that remain inside it were made from.
                changed.append(_undone(entry))
            case "same" | "inside" | "after":
                changed.append(replace(_undone(entry), input=None))
    return [entry for entry in changed if entry != entries[entry.id]]


def _newest(node_id: str, plan: Plan, entries: Mapping[str, Entry]) -> Entry | None:
    """One that is to be done again counts, but not one from a pass that its loop no longer makes."""

    def is_reached(entry: Entry) -> bool:
        verdicts = (
            entries.get(str(Stop(loop.name, (*entry.iteration[:depth], number))))
            for depth, loop in enumerate(plan.loops_around(node_id))
            for number in range(1, entry.iteration[depth])
        )
        return all(verdict.output["again"] for verdict in verdicts if verdict and verdict.output)

    return next(filter(is_reached, reversed(executions_of(node_id, entries))), None)


def _undone(entry: Entry) -> Entry:
    return replace(entry, status="cancelled", output=None, error=None, origin=None)


def _relation(plan: Plan, target: list[Stop], other: list[Stop]) -> str | None:
    for mine, theirs in zip(target, other, strict=False):
        if mine[:2] != theirs[:2]:
            return "after" if _is_after(plan, mine, theirs) else None
        if mine.item != theirs.item:
            return "inside" if mine.item is None else "around" if theirs.item is None else None
        if isinstance(node := plan.nodes.get(mine.name), FlowNode):
            plan = plan.inside(node)
    return "same" if len(other) == len(target) else "inside" if len(other) > len(target) else "around"


def _is_after(plan: Plan, first: Stop, second: Stop) -> bool:
    shared = plan.shared_loops(first.name, second.name)
    if first.passes[:shared] != second.passes[:shared]:
        return first.passes[:shared] < second.passes[:shared]
    return plan.comes_before(first.name, second.name)
