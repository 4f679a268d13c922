"""Flows: the document, and a run of one. See docs/flows.md."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from locum.domain.common import Id, Text, Usage
from locum.domain.errors import RequestError
from locum.domain.server_tools import ToolConfig, Url

RESEARCH = "flow_research"
MAX_DOCUMENT_BYTES = 2**20

Identifier = Annotated[str, Meta(min_length=1, max_length=64)]
Title = Annotated[str, Meta(max_length=256)]
Template = Annotated[str, Meta(max_length=100_000)]
Expression = Annotated[str, Meta(max_length=4000)]
Inputs = Annotated[dict[str, Any], Meta(max_length=64)]
Version = Annotated[int, Meta(ge=1, lt=2**31)]
Limit = Literal["executions", "tokens", "seconds"]
Steering = Literal["running", "pausing", "paused", "answering"]


class _Part(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Position(_Part, frozen=True):
    x: float
    y: float


class _Node(_Part, frozen=True, kw_only=True):
    id: Identifier
    when: Expression | None = None
    each: Expression | None = None
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 8
    max_items: Annotated[int, Meta(ge=1, le=10_000)] = 100
    optional: bool = False
    label: Title | None = None
    position: Position | None = None
    shows: Literal["findings", "decision"] | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class PromptNode(_Node, frozen=True, kw_only=True, tag="prompt"):
    prompt: Template
    system: Template | None = None
    schema: dict[str, Any] | None = None
    sources: Expression | None = None
    model: Title | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, lt=2**31)] | None = None


class SearchNode(_Node, frozen=True, kw_only=True, tag="search"):
    query: Template
    max_results: Annotated[int, Meta(ge=1, le=50)] = 5
    vector_store_ids: Annotated[list[Id], Meta(max_length=16)] = []


class ToolNode(_Node, frozen=True, kw_only=True, tag="tool"):
    tool: Identifier | ToolConfig
    # Which of the tools, where `tool` is a service that has several.
    name: Identifier | None = None
    arguments: dict[str, Any] = {}
    # For web_search and web_fetch, where the domains are known only as the flow runs.
    domains: Expression | None = None


class CodeNode(_Node, frozen=True, kw_only=True, tag="code"):
    code: Template

    @property
    def names(self) -> set[str]:
        """Only the values that it mentions are sent to it."""
        return set(re.findall(r"\w+", self.code))


class TemplateNode(_Node, frozen=True, kw_only=True, tag="template"):
    template: Any


class FlowNode(_Node, frozen=True, kw_only=True, tag="flow"):
    flow_id: Id
    input: Template = "{{ input }}"
    inputs: Inputs = {}


Node = PromptNode | SearchNode | ToolNode | CodeNode | TemplateNode | FlowNode


class Loop(_Part, frozen=True):
    max_iterations: Annotated[int, Meta(ge=1, le=1_000_000)]
    condition: Expression | None = field(default=None, name="while")


class Edge(_Part, frozen=True):
    start: Identifier = field(name="from")
    end: Identifier = field(name="to")
    loop: Loop | None = None


class Limits(_Part, frozen=True):
    """The parts of a budget that a flow or a run sets."""

    executions: Annotated[int, Meta(ge=1, le=100_000)] | UnsetType = UNSET
    tokens: Annotated[int, Meta(ge=1, lt=2**31)] | UnsetType = UNSET
    seconds: Annotated[float, Meta(gt=0, le=604_800)] | UnsetType = UNSET


class Budget(Struct, frozen=True):
    executions: int = 1000
    tokens: int = 1_000_000
    seconds: float = 1800


class Spent(Struct):
    executions: int = 0
    tokens: int = 0
    seconds: float = 0


class Document(_Part, frozen=True, kw_only=True):
    name: Title = ""
    description: Annotated[str, Meta(max_length=4000)] | None = None
    # Each is a JSON Schema.
    inputs: Annotated[dict[str, dict[str, Any]], Meta(max_length=64)] = {}
    nodes: Annotated[list[Node], Meta(max_length=200)]
    edges: Annotated[list[Edge], Meta(max_length=1000)] = []
    output: Template | None = None
    partial_output: Template | None = None
    budget: Limits | None = None

    @property
    def flow_ids(self) -> set[str]:
        return {node.flow_id for node in self.nodes if isinstance(node, FlowNode)}


class Flow(
    Document, frozen=True, kw_only=True, forbid_unknown_fields=False, tag_field="object", tag="locum.flow"
):
    id: str
    version: int
    created_at: int
    updated_at: int
    max_model_calls: int


class Problem(Struct):
    message: str
    node: str | None = None
    edge: int | None = None
    field: str | None = None


class LoopReport(Struct):
    edge: int
    start: str = field(name="from")
    end: str = field(name="to")
    max_iterations: int
    nodes: list[str]


class Report(Struct, tag_field="object", tag="locum.flow.report"):
    valid: bool
    problems: list[Problem]
    max_model_calls: int | None = None
    loops: list[LoopReport] = []


class InvalidFlow(RequestError):
    _TOLD = 10

    def __init__(self, problems: list[Problem]) -> None:
        first = problems[0]
        super().__init__(
            " ".join(["The flow is not valid.", *(each.message for each in problems[: self._TOLD])]),
            param="edges" if first.edge is not None else "nodes" if first.node else first.field,
            code="invalid_flow",
        )
        self.problems = problems


class NewDraft(Struct):
    description: Annotated[str, Meta(min_length=1, max_length=8000)]
    # Anything, since a broken document may be what is to be put right.
    document: dict[str, Any] | None = None
    model: Title | None = None


class Draft(Struct, tag_field="object", tag="locum.flow.draft"):
    document: Document
    report: Report


class Source(Struct, omit_defaults=True):
    """Something that an answer can cite."""

    text: str
    title: str | None = None
    url: str | None = None
    file_id: str | None = None
    # The text that stands for it in an answer.
    citation: str | None = None


class NewSource(Struct):
    title: Title | None = None
    text: Text | None = None
    url: Url | None = None
    file_id: Id | None = None


class Change(Struct, kw_only=True, omit_defaults=True):
    """The body of an edit or a rerun."""

    entry: Annotated[str, Meta(max_length=4096)] | None = None
    node: Identifier | None = None
    output: Any = UNSET
    settings: dict[str, Any] | None = None
    inputs: Inputs | None = None


class Edit(Struct, omit_defaults=True):
    """What a run's owner is to do to the trace: give an execution this output, or else forget it."""

    entry: str | None = None
    # Stands for the node's newest execution, which only the owner knows for sure.
    node: str | None = None
    output: Any = UNSET


class Said(Struct):
    role: str
    text: str


class Question(Struct):
    input: str
    conversation: list[Said]


class FlowState(Struct, kw_only=True):
    flow_id: str
    version: int
    document: Document
    sub_flows: dict[str, Document]
    inputs: dict[str, Any]
    added: list[Source] = []
    budget: Budget
    spent: Spent = field(default_factory=Spent)
    exhausted: Limit | None = None
    rerun_of: str | None = None


class FlowRun(FlowState, kw_only=True):
    """As it is stored."""

    status: Steering = "running"
    # Read from the thread when the run first needs it, and kept for reruns.
    question: Question | None = None
    edits: list[Edit] = []
    # Raised by every change that a client makes.
    revision: int = 0
    # By model. The run's own row has it only at the run's steps, which would not do after a crash.
    usage: dict[str, Usage] = {}


class ShownFlowRun(FlowState, kw_only=True, tag_field="object", tag="locum.flow.run"):
    run_id: str
    status: Steering | Literal["ended"]
    pending_edits: int


def budget_of(*limits: Limits | UnsetType | None) -> Budget:
    """Later ones override earlier ones."""
    return Budget(**{k: v for each in limits if each for k, v in msgspec.to_builtins(each).items()})


def merged(part: Struct, changes: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON, with those fields replaced. A null clears one."""
    fields = {**msgspec.to_builtins(part), **changes}
    return {name: value for name, value in fields.items() if value is not None}
