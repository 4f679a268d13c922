"""A flow's shape: loops within loops, and what waits for what."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from locum.domain.flows import Document, Edge, InvalidFlow, Node, Problem


@dataclass(eq=False)
class Region:
    """The whole flow, or a loop. To the region around it, a loop is one member."""

    name: str
    nodes: frozenset[str]
    edge: Edge | None = None
    edge_number: int | None = None
    # Each comes after those that it waits for.
    members: list[str] = field(default_factory=list)
    waits_for: dict[str, set[str]] = field(default_factory=dict)
    # Everything that a member waits for, however indirectly.
    earlier: dict[str, set[str]] = field(default_factory=dict)

    @property
    def max_iterations(self) -> int:
        return self.edge.loop.max_iterations if self.edge and self.edge.loop else 1

    @property
    def condition(self) -> str | None:
        return self.edge.loop.condition if self.edge and self.edge.loop else None


class Layout:
    """Raises `InvalidFlow` unless the edges make a graph whose only cycles are loops that nest."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.nodes: dict[str, Node] = {node.id: node for node in document.nodes}
        _refuse(_misnamed(document, self.nodes))
        steps = [(edge.start, edge.end) for edge in document.edges if not edge.loop]
        try:
            earlier = _closure(_waits(self.nodes, steps))
        except CycleError as error:
            raise InvalidFlow([_cycle(document, error.args[1])]) from None
        loops = _loops(document, earlier)
        self.root = Region("", frozenset(self.nodes))
        self.loops = {loop.name: loop for loop in loops}
        self._places: dict[str, list[tuple[Region, str]]] = {}
        self._arrange(self.root, [], loops, steps)

    def loops_around(self, name: str) -> list[Region]:
        """Outermost first. A loop's own name stands for its verdict, which is inside it."""
        return [region for region, _ in self._places[name][1:]]

    def comes_before(self, first: str, second: str) -> bool:
        """Within one pass of the loops that they share."""
        for (region, one), (_, other) in zip(self._places[first], self._places[second], strict=False):
            if one != other:
                return other == region.name or one in region.earlier.get(other, ())
        return False

    def shared_loops(self, first: str, second: str) -> int:
        pairs = zip(self.loops_around(first), self.loops_around(second), strict=False)
        return sum(one is other for one, other in pairs)

    def can_read(self, reader: str, node: str) -> bool:
        """Not a node that may be running at the same time, since the result would be left to chance."""
        if self.comes_before(node, reader):
            return True
        return bool(self.shared_loops(reader, node)) and (reader == node or self.comes_before(reader, node))

    @property
    def last_node(self) -> str:
        """Of those that nothing waits for, the last in the document."""
        starts = {edge.start for edge in self.document.edges if not edge.loop}
        return next(name for name in reversed(self.nodes) if name not in starts)

    def _arrange(
        self,
        region: Region,
        place: list[tuple[Region, str]],
        loops: list[Region],
        steps: list[tuple[str, str]],
    ) -> None:
        """`loops` are those inside the region, largest first."""
        member_of = {name: name for name in self.nodes if name in region.nodes}
        for loop in reversed(loops):
            member_of |= dict.fromkeys(loop.nodes, loop.name)
        inside = [(start, end) for start, end in steps if start in member_of and end in member_of]
        between = [(member_of[a], member_of[b]) for a, b in inside if member_of[a] != member_of[b]]
        region.waits_for = _waits(member_of.values(), between)
        try:
            region.earlier = _closure(region.waits_for)
        except CycleError as error:
            tangled = [self.loops[name] for name in error.args[1] if name in self.loops]
            raise InvalidFlow([_clash(tangled[0], tangled[1], "wait for each other")]) from None
        region.members = list(region.earlier)
        self._places[region.name] = [*place, (region, region.name)]
        for member in region.members:
            here = self._places[member] = [*place, (region, member)]
            if inner := self.loops.get(member):
                self._arrange(inner, here, [loop for loop in loops if loop.nodes < inner.nodes], inside)


def _refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise InvalidFlow(found)


def _misnamed(document: Document, nodes: Mapping[str, Node]) -> Iterator[Problem]:
    if not nodes:
        yield Problem("It needs at least one node.", field="nodes")
    for node in document.nodes:
        if nodes[node.id] is not node:
            yield Problem(f"More than one node has the id '{node.id}'.", node.id, field="id")
        elif not (node.id.isascii() and node.id.isidentifier()):
            message = f"Node '{node.id}' needs an id of letters, digits and _ that begins with no digit."
            yield Problem(message, node.id, field="id")
    for number, edge in enumerate(document.edges):
        for end in dict.fromkeys((edge.start, edge.end)):
            if end not in nodes:
                yield Problem(f"Edge {number} names '{end}', which is not a node.", edge=number)


def _waits(members: Iterable[str], steps: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    waits: dict[str, set[str]] = {member: set() for member in members}
    for start, end in steps:
        waits[end].add(start)
    return waits


def _closure(waits: Mapping[str, set[str]]) -> dict[str, set[str]]:
    earlier: dict[str, set[str]] = {}
    for member in TopologicalSorter(waits).static_order():
        earlier[member] = waits[member].union(*(earlier[other] for other in waits[member]))
    return earlier


def _cycle(document: Document, cycle: list[str]) -> Problem:
    steps = set(pairwise(cycle))
    edges = [
        at for at, edge in enumerate(document.edges) if not edge.loop and (edge.start, edge.end) in steps
    ]
    return Problem(
        f"Node '{cycle[0]}' is on a cycle ({' -> '.join(cycle)}). Give the edge that leads back a 'loop'.",
        cycle[0],
        edges[-1],
    )


def _loops(document: Document, earlier: Mapping[str, set[str]]) -> list[Region]:
    """Largest first."""
    loops: list[Region] = []
    problems: list[Problem] = []
    for number, edge in enumerate(document.edges):
        if not edge.loop:
            continue
        up_to_start = earlier[edge.start] | {edge.start}
        body = frozenset(name for name in up_to_start if name == edge.end or edge.end in earlier[name])
        loop = Region(f"{edge.start}>{edge.end}", body, edge, number)
        if not body:
            message = f"The loop from '{edge.start}' leads to '{edge.end}', which does not come before it."
            problems.append(Problem(message, edge.start, number))
        elif other := next((other for other in loops if _overlap(body, other.nodes)), None):
            problems.append(_clash(loop, other, f"overlap at node '{min(body & other.nodes)}'"))
        else:
            loops.append(loop)
    _refuse(problems)
    return sorted(loops, key=lambda loop: -len(loop.nodes))


def _overlap(one: frozenset[str], other: frozenset[str]) -> bool:
    return not (one < other or other < one or one.isdisjoint(other))


def _clash(one: Region, other: Region, how: str) -> Problem:
    assert one.edge
    assert other.edge
    return Problem(
        f"The loops from '{one.edge.start}' to '{one.edge.end}' and from '{other.edge.start}' to "
        f"'{other.edge.end}' {how}. One must lie inside the other, or come after it.",
        one.edge.start,
        one.edge_number,
    )
