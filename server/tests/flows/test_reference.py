"""The engine against a tiny interpreter, on random graphs with nested loops and sub-flows.

A graph is drawn as blocks. A block is a node, a sub-flow, or a list of blocks side by side or in a row,
perhaps looped. The interpreter runs the blocks one at a time; the engine sees only nodes and edges.
"""

import itertools
import json
from collections import defaultdict
from dataclasses import dataclass, field

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests.flows.scenes import Flowing, edge, loop, save, template

PRIME = 1009


@dataclass
class Node:
    id: str
    reads: list[str] = field(default_factory=list)
    unless: int | None = None
    items: int | None = None
    inner: "Row | None" = None


@dataclass
class Row:
    """Each step is a list of branches. The first and the last step of a loop are single."""

    steps: list[list["Node | Row"]]
    passes: int | None = None
    unless: int | None = None


def nodes_of(block):
    return (
        [block] if isinstance(block, Node) else [n for step in block.steps for b in step for n in nodes_of(b)]
    )


def ends_of(block, at):
    return [block] if isinstance(block, Node) else [n for b in block.steps[at] for n in ends_of(b, at)]


@st.composite
def rows(draw, depth=3, names=None):
    names = names or (f"n{number}" for number in itertools.count())
    unless = st.sampled_from([None, None, 2, 3])

    def node():
        inner = draw(flows(depth - 1)) if depth and draw(st.integers(0, 9)) == 9 else None
        return Node(next(names), [], draw(unless), draw(st.sampled_from([None, None, None, 0, 2])), inner)

    def block():
        return draw(rows(depth - 1, names)) if depth and draw(st.booleans()) else node()

    steps = [[block() for _ in range(draw(st.integers(1, 2)))] for _ in range(draw(st.integers(1, 2)))]
    passes = draw(st.sampled_from([2, 3, 1, None]))
    if passes:
        is_single = len(steps) == len(steps[0]) == 1
        if len(ends_of(Row(steps), 0)) > 1 or (is_single and isinstance(steps[0][0], Row)):
            steps.insert(0, [node()])
        if len(ends_of(Row(steps), -1)) > 1:
            steps.append([node()])
    return Row(steps, passes, draw(unless))


@st.composite
def flows(draw, depth=3):
    def give_reads(block, before, after, around):
        """`around` holds what the loops around the block have after it."""
        if isinstance(block, Node):
            readable = before + around + ([block.id] if after else [])
            block.reads = draw(st.lists(st.sampled_from(readable), max_size=2)) if readable else []
            return
        is_looped = after or bool(block.passes)
        for at, step in enumerate(block.steps):
            earlier = [node.id for node in nodes_of(Row(block.steps[:at]))]
            later = [node.id for node in nodes_of(Row(block.steps[at + 1 :]))] if is_looped else []
            for branch in step:
                give_reads(branch, before + earlier, is_looped, around + later)

    row = draw(rows(depth))
    give_reads(row, [], False, [])
    return row


def interpret(flow, given, log, edits, prefix=""):  # noqa: C901
    values, history = {}, defaultdict(list)

    def total(value):
        return sum(value) if isinstance(value, list) else value or 0

    def run(block, passes):
        if isinstance(block, Node):
            return run_node(block, passes)
        if block.passes:
            for node in nodes_of(block):
                values.pop(node.id, None)
        for number in range(1, (block.passes or 1) + 1):
            for branch in itertools.chain(*block.steps):
                run(branch, [*passes, number] if block.passes else passes)
            if block.unless and total(values.get(ends_of(block, -1)[0].id)) % block.unless == 0:
                break
        return None

    def run_node(node, passes):
        key = prefix + node.id + ("@" + ".".join(map(str, passes)) if passes else "")
        read = sum(7 * total(values.get(name)) + sum(map(total, history[name])) for name in node.reads)
        seed = (given + (passes or [1])[-1] + read) % PRIME

        def one(key, number):
            made = interpret(node.inner, number, log, edits, f"{key}/") if node.inner else number
            log[key] = edits.get(key, made)
            return log[key]

        if node.unless and seed % node.unless == 0:
            value = None
        elif node.items is None:
            value = one(key, seed)
        else:
            value = [one(f"{key}#{item}", seed + item) for item in range(node.items)]
        log[key] = values[node.id] = value
        history[node.id] += [] if value is None else [value]

    run(flow, [])
    return sum(total(value) for value in values.values())


def document_of(server, flow):
    def total(name):
        return f"([{name}] | flatten | sum)"

    def as_json(node):
        read = "".join(f" + 7 * {total(name)} + {total(f'history.{name}')}" for name in node.reads)
        seed = f"(input | int + iteration{read}) % {PRIME}"
        value = f"{{{{ {seed}{'' if node.items is None else ' + item'} }}}}"
        common = {
            "when": node.unless and f"{seed} % {node.unless}",
            "each": None if node.items is None else f"range({node.items})",
        }
        if node.inner:
            inner = save(server, document_of(server, node.inner))["id"]
            return {"id": node.id, "type": "flow", "flow_id": inner, "input": value, **common}
        return template(node.id, value, **common)

    def edges(block):
        if isinstance(block, Node):
            return
        for one, other in itertools.pairwise(block.steps):
            for start, end in itertools.product(ends_of(Row([one]), -1), ends_of(Row([other]), 0)):
                yield edge(start.id, end.id)
        for branch in itertools.chain(*block.steps):
            yield from edges(branch)
        if block.passes:
            (first,), (last,) = ends_of(block, 0), ends_of(block, -1)
            yield loop(last.id, first.id, block.passes, block.unless and f"{total(last.id)} % {block.unless}")

    everything = ", ".join(node.id for node in nodes_of(flow))
    nodes = [as_json(node) for node in reversed(nodes_of(flow))]
    return {"nodes": nodes, "edges": list(edges(flow)), "output": f"{{{{ {total(everything)} }}}}"}


def outputs(talk, run):
    return {key: entry["output"] for key, entry in talk.trace(run).items() if entry["type"] != "loop"}


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(flow=flows(), number=st.integers(0, 99), chance=st.randoms())
def test_the_engine_agrees_with_the_interpreter(server, flow, number, chance):
    expected = {}
    answer = interpret(flow, number, expected, {})
    assume(len(expected) < 150)
    talk = Flowing(server, document_of(server, flow), str(number))

    run = talk.start()

    assert json.loads(talk.answer(run)) == answer
    assert outputs(talk, run) == expected

    # Whatever an edit fails to undo would keep its old value.
    numbers = sorted(key for key, value in expected.items() if isinstance(value, int))
    if numbers:
        edited, expected = chance.choice(numbers), {}
        answer = interpret(flow, number, expected, {edited: 500})
        again = talk.rerun(run, entry=edited, output=500)
        assert json.loads(talk.answer(again)) == answer
        assert outputs(talk, again) == expected
