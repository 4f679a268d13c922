"""A flow together with its sub-flows, ready to run."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from locum.agents.flows.layout import Layout
from locum.agents.flows.templates import expression, template, templates_in
from locum.domain.flows import (
    Document,
    FlowNode,
    Node,
    PromptNode,
    SearchNode,
    TemplateNode,
    ToolNode,
)

if TYPE_CHECKING:
    from locum.agents.flows.jinja import Template

_EXPRESSIONS = ("when", "each", "sources", "domains", "while")
_TEMPLATES: dict[type[Node], tuple[str, ...]] = {
    PromptNode: ("prompt", "system", "sources"),
    SearchNode: ("query",),
    ToolNode: ("arguments", "domains"),
    TemplateNode: ("template",),
    FlowNode: ("input", "inputs"),
}


def texts_of(node: Node) -> Iterator[tuple[str, str]]:
    """Each of its templates and expressions, with the field that has it."""
    for field in ("when", "each", *_TEMPLATES.get(type(node), ())):
        value = getattr(node, field)
        for text in filter(None, [value] if field in _EXPRESSIONS else templates_in(value)):
            yield field, text


def compiled(field: str, text: str) -> "Template":
    return expression(text) if field in _EXPRESSIONS else template(text)


def reads(part: "Template", *names: str) -> bool:
    return any(name in names for name, _ in part.reads)


class Plan(Layout):
    def __init__(
        self, document: Document, sub_flows: Mapping[str, Document], made: dict[str, "Plan"] | None = None
    ) -> None:
        super().__init__(document)
        self._sub_flows = sub_flows
        self._made = {} if made is None else made

    def inside(self, node: FlowNode) -> "Plan":
        if node.flow_id not in self._made:
            self._made[node.flow_id] = Plan(self._sub_flows[node.flow_id], self._sub_flows, self._made)
        return self._made[node.flow_id]

    @cached_property
    def output(self) -> "Template":
        return template(self.document.output or f"{{{{ {self.last_node} }}}}")

    @cached_property
    def speaker(self) -> PromptNode | None:
        """The node whose text can go to the client as it comes."""
        awaited = set().union(*self.root.waits_for.values())
        match [
            self.nodes[name]
            for name in self.output.quotes
            if name in self.root.members
            and name not in awaited
            and ("history", name) not in self.output.reads
        ]:
            case [PromptNode(schema=None, each=None, optional=False) as last]:
                return last
        return None

    @cached_property
    def max_model_calls(self) -> int:
        return sum(self._calls(node) * self._repeats(node) for node in self.nodes.values())

    @cached_property
    def width(self) -> int:
        """The most executions that can be open at once, counting those that wait for others."""
        return sum(
            (min(node.concurrency, node.max_items) if node.each else 1)
            * (self.inside(node).width if isinstance(node, FlowNode) else 1)
            for node in self.nodes.values()
        )

    def _calls(self, node: Node) -> int:
        return (
            self.inside(node).max_model_calls if isinstance(node, FlowNode) else isinstance(node, PromptNode)
        )

    def _repeats(self, node: Node) -> int:
        passes = math.prod(loop.max_iterations for loop in self.loops_around(node.id))
        return passes * (node.max_items if node.each else 1)
