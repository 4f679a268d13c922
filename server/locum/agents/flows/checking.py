"""Finds everything that is wrong with a flow, before it is saved or run. All of it blocks."""

import keyword
from collections.abc import Iterator, Mapping
from typing import Any

from locum.agents.flows.plan import Plan, compiled, texts_of
from locum.agents.flows.values import TemplateFault
from locum.domain.errors import RequestError
from locum.domain.flows import (
    RESEARCH,
    Document,
    FlowNode,
    InvalidFlow,
    LoopReport,
    Node,
    Problem,
    PromptNode,
    Report,
    ToolNode,
)
from locum.domain.server_tools import check_no_secrets

MAX_NESTING = 8
MAX_SUB_FLOWS = 50
_MOST_TEMPLATES = 1000
_MOST_PARTS = 20_000
_WIDEST = 15_000
# The largest count that every JSON parser can hold.
_COUNTLESS = 2**53

_EVERYWHERE = frozenset({"input", "inputs", "conversation", "added", "history", "iteration"})
_IN_EACH = frozenset({"item", "index"})
_RESERVED = _EVERYWHERE | _IN_EACH | {"loop", "range", "self", "true", "false", "none", *keyword.kwlist}


def check(document: Document, id: str | None, sub_flows: Mapping[str, Document], most_passes: int) -> Report:
    """`id` is the flow that the document is, or would replace."""
    if sum(1 for node in document.nodes for _ in texts_of(node)) > _MOST_TEMPLATES:
        return Report(False, [Problem(f"It has more than {_MOST_TEMPLATES:,} templates.", field="nodes")])
    problems = [*_Nesting(id, sub_flows, most_passes).problems(document)]
    is_countable = not problems
    problems += [*([] if id == RESEARCH else _long_loops(document, most_passes)), *_bad_inputs(document)]
    problems += [problem for node in document.nodes for problem in _bad_settings(node, sub_flows)]
    plan = None
    try:
        plan = Plan(document, sub_flows)
    except InvalidFlow as invalid:
        problems = invalid.problems + problems
    try:
        problems += _Reading(document, plan).problems()
    except InvalidFlow as invalid:
        problems += invalid.problems
    if plan is None:
        return Report(False, problems)
    loops = [
        LoopReport(
            at,
            loop.edge.start,
            loop.edge.end,
            loop.max_iterations,
            [*filter(loop.nodes.__contains__, plan.nodes)],
        )
        for loop in plan.loops.values()
        if loop.edge and (at := loop.edge_number) is not None
    ]
    if is_countable and plan.width > _WIDEST:
        message = (
            f"It could have more than {_WIDEST:,} executions open at once. Lower a node's 'concurrency'."
        )
        problems.append(Problem(message, field="nodes"))
    calls = min(plan.max_model_calls, _COUNTLESS) if is_countable else None
    return Report(not problems, problems, calls, loops)


def conformed(value: Any, schema: dict[str, Any]) -> tuple[Any, str | None]:
    """The value, and what is wrong with it or with the schema."""
    from locum.models.helping import schemas

    try:
        return schemas.conform(value, schema)
    except schemas.Uncheckable as error:
        return value, f"the schema cannot be used: {error}"


def inputs_for(document: Document, given: Mapping[str, Any], *, is_whole: bool = True) -> dict[str, Any]:
    """With the defaults filled in. Raises `ValueError`."""
    if unknown := given.keys() - document.inputs.keys():
        raise ValueError(f"the flow has no input '{min(unknown)[:64]}'")
    values = {}
    for name, schema in document.inputs.items():
        if given.get(name) is not None:
            checked, flaw = conformed({name: given[name]}, {"properties": {name: schema}})
            if flaw:
                raise ValueError(f"the input '{name}' is not what the flow takes ({flaw})")
            values[name] = checked[name]
        elif "default" in schema:
            values[name] = schema["default"]
        elif is_whole:
            raise ValueError(f"the flow needs the input '{name}'")
    return values


def _schema_flaw(schema: dict[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator

    return conformed(schema, {"$ref": Draft202012Validator.META_SCHEMA["$id"]})[1]


def _bad_inputs(document: Document) -> Iterator[Problem]:
    for name, schema in document.inputs.items():
        if flaw := _schema_flaw(schema):
            yield Problem(f"The input '{name[:64]}' is not a JSON Schema: {flaw}.", field="inputs")
        elif schema.get("default") is not None and (flaw := conformed(schema["default"], schema)[1]):
            yield Problem(f"The default of the input '{name[:64]}' does not fit it: {flaw}.", field="inputs")


def _long_loops(document: Document, most: int) -> Iterator[Problem]:
    for number, edge in enumerate(document.edges):
        if edge.loop and edge.loop.max_iterations > most:
            message = (
                f"The loop from '{edge.start}' to '{edge.end}' allows {edge.loop.max_iterations} iterations. "
                f"The most is {most}, unless the operator raises LOCUM_MAX_LOOP_ITERATIONS."
            )
            yield Problem(message, edge.start, number, "max_iterations")


def _bad_settings(node: Node, sub_flows: Mapping[str, Document]) -> Iterator[Problem]:
    def problem(field: str, text: str) -> Problem:
        return Problem(f"Node '{node.id}' {text}", node.id, field=field)

    if node.id in _RESERVED:
        yield problem("id", "needs another id: that one has a meaning in templates or code.")
    if isinstance(node, PromptNode) and node.schema and (flaw := _schema_flaw(node.schema)):
        yield problem("schema", f"has a schema that is not valid: {flaw}.")
    if isinstance(node, ToolNode) and not isinstance(node.tool, str):
        try:
            check_no_secrets([node.tool], "tool")
        except RequestError as error:
            yield problem("tool", f"cannot be saved. {error}")
    if isinstance(node, FlowNode) and (inner := sub_flows.get(node.flow_id)):
        for name in sorted(node.inputs.keys() - inner.inputs.keys()):
            yield problem("inputs", f"gives the input '{name[:64]}', which its flow does not have.")
        for name in sorted(inner.inputs.keys() - node.inputs.keys()):
            if "default" not in inner.inputs[name]:
                yield problem("inputs", f"must give its flow the input '{name[:64]}'.")


class _Nesting:
    """What lies in a flow's sub-flows, however deep."""

    def __init__(self, id: str | None, sub_flows: Mapping[str, Document], most_passes: int) -> None:
        self._id = id
        self._sub_flows = sub_flows
        self._most_passes = most_passes

    def problems(self, document: Document) -> Iterator[Problem]:
        if len(self._sub_flows) > MAX_SUB_FLOWS:
            yield Problem(f"It has more than {MAX_SUB_FLOWS} sub-flows.", field="nodes")
            return
        for node in document.nodes:
            if isinstance(node, FlowNode) and (flaw := self._flaw(node.flow_id)):
                yield Problem(f"Node '{node.id}' {flaw}", node.id, field="flow_id")

    def _flaw(self, first: str) -> str | None:
        level = {first}
        for _ in range(MAX_NESTING):
            for flow_id in sorted(level):
                if flow_id == self._id:
                    return "makes the flow contain itself."
                if flow_id not in self._sub_flows:
                    return f"needs the flow '{flow_id}', which does not exist."
                if flow_id != RESEARCH and (
                    long := next(_long_loops(self._sub_flows[flow_id], self._most_passes), None)
                ):
                    return f"runs the flow '{flow_id}'. {long.message}"
            level = {inner for flow_id in level for inner in self._sub_flows[flow_id].flow_ids}
        return f"nests flows more than {MAX_NESTING} deep." if level else None


class _Reading:
    """Whether templates compile, and read only what is there to be read."""

    def __init__(self, document: Document, plan: Plan | None) -> None:
        self._document = document
        self._ids = {node.id for node in document.nodes}
        self._plan = plan
        self._parts = 0

    def problems(self) -> Iterator[Problem]:
        document = self._document
        for node in document.nodes:
            for field, text in texts_of(node):
                for flaw in self._flaws(node.id, field, text, has_item=bool(node.each) and field != "each"):
                    yield Problem(f"The {field} of node '{node.id}' {flaw}.", node.id, field=field)
        for number, edge in enumerate(document.edges):
            if edge.loop and edge.loop.condition:
                for flaw in self._flaws(f"{edge.start}>{edge.end}", "while", edge.loop.condition):
                    message = f"The condition of the loop from '{edge.start}' to '{edge.end}' {flaw}."
                    yield Problem(message, edge.start, number, "while")
        for field in ("output", "partial_output"):
            for flaw in self._flaws(None, field, getattr(document, field) or ""):
                yield Problem(f"The {field} {flaw}.", field=field)

    def _flaws(self, reader: str | None, field: str, text: str, *, has_item: bool = False) -> list[str]:
        try:
            template = compiled(field, text)
        except TemplateFault as fault:
            return [str(fault)]
        reads, self._parts = template.reads, self._parts + template.parts
        if self._parts > _MOST_PARTS:
            raise InvalidFlow(
                [Problem(f"Its templates have more than {_MOST_PARTS:,} parts.", field="nodes")]
            )
        flaws = (self._flaw(reader, name, key) for name, key in reads if not (has_item and name in _IN_EACH))
        return sorted(set(filter(None, flaws)))

    def _flaw(self, reader: str | None, name: str, key: str | None) -> str | None:
        if name == "inputs" and key is not None and key not in self._document.inputs:
            return f"reads 'inputs.{key[:64]}', which is not among the flow's inputs"
        if name == "history":
            if key is None or key not in self._ids:
                return f"reads 'history.{(key or '')[:64]}', but a node's id must follow 'history.'"
            name = key
        elif name in _EVERYWHERE:
            return None
        if name not in self._ids:
            return f"reads '{name[:64]}', which is not a known name"
        if reader and self._plan and not self._plan.can_read(reader, name):
            return f"reads '{name}', which comes neither before it nor after it in a loop; add an edge"
        return None
