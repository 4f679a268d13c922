"""Runs and their steps. docs/architecture.md draws the state machine."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.json import encode
from msgspec.structs import replace

from locum.domain.assistants import Extension, ModelName, ReasoningEffort, Temperature
from locum.domain.common import Id, Metadata, Text, Usage
from locum.domain.errors import RunErrorCode
from locum.domain.server_tools import ToolConfig
from locum.domain.threads import CitedFile, NewMessages, NewThread, PlainText
from locum.domain.tools import (
    JsonFormat,
    ResponseFormat,
    SchemaFormat,
    Share,
    Tool,
    ToolChoice,
    ToolResources,
    Tools,
)

RunStatus = Literal[
    "queued",
    "in_progress",
    "requires_action",
    "cancelling",
    "cancelled",
    "failed",
    "completed",
    "incomplete",
    "expired",
]
StepStatus = Literal["in_progress", "cancelled", "failed", "completed", "expired"]
RunCut = Literal["max_completion_tokens", "max_prompt_tokens"]

ENDED: frozenset[RunStatus] = frozenset({"cancelled", "failed", "completed", "incomplete", "expired"})
# A request to approve a server tool looks like a function call, but for the start of its id.
APPROVAL_PREFIX = "call_approval_"
_LARGEST = 2**31 - 1


class Truncation(Struct, frozen=True):
    type: Literal["auto", "last_messages"] = "auto"
    last_messages: Annotated[int, Meta(ge=1, le=_LARGEST)] | None = None


class LastError(Struct):
    code: RunErrorCode
    message: str


class RunIncomplete(Struct):
    reason: RunCut


class Invocation(Struct):
    name: str
    arguments: str


class RequestedCall(Struct, tag="function"):
    id: str
    function: Invocation


class RequestedCalls(Struct):
    tool_calls: list[RequestedCall]


class RequiredAction(Struct, tag="submit_tool_outputs"):
    submit_tool_outputs: RequestedCalls


class RunSettings(Struct, kw_only=True):
    """Fixed when the run is created: later changes to its assistant do not reach it."""

    model: str
    instructions: str
    tools: list[Tool]
    tool_resources: ToolResources
    temperature: float
    top_p: float
    reasoning_effort: ReasoningEffort | None
    max_completion_tokens: int | None
    max_prompt_tokens: int | None
    truncation_strategy: Truncation
    response_format: ResponseFormat
    tool_choice: ToolChoice
    parallel_tool_calls: bool
    locum: Extension | UnsetType = UNSET

    @property
    def server_tools(self) -> Sequence[ToolConfig]:
        return (self.locum and self.locum.tools) or ()

    @property
    def answers_in_prose(self) -> bool:
        return not isinstance(self.response_format, JsonFormat | SchemaFormat)


class Run(RunSettings, kw_only=True, tag_field="object", tag="thread.run"):
    id: str
    created_at: int
    assistant_id: str
    thread_id: str
    status: RunStatus
    started_at: int | None = None
    expires_at: int | None = None
    cancelled_at: int | None = None
    failed_at: int | None = None
    completed_at: int | None = None
    required_action: RequiredAction | None = None
    last_error: LastError | None = None
    incomplete_details: RunIncomplete | None = None
    usage: Usage | None = None
    metadata: Metadata = {}


class Outcome(Invocation):
    output: str | None = None


class FunctionCall(Struct, tag="function"):
    id: str
    function: Outcome


class SearchRanking(Struct):
    ranker: str
    score_threshold: float


class SearchResult(Struct):
    file_id: str
    file_name: str
    score: float
    attributes: dict[str, str | bool | int | float]
    content: list[PlainText] | UnsetType = UNSET


class SearchOutcome(Struct):
    ranking_options: SearchRanking
    results: list[SearchResult]


class SearchCall(Struct, tag="file_search"):
    id: str
    file_search: SearchOutcome

    def without_passages(self) -> "SearchCall":
        results = [replace(result, content=UNSET) for result in self.file_search.results]
        return SearchCall(self.id, replace(self.file_search, results=results))


class CodeLogs(Struct, tag="logs"):
    logs: str


class CodeImage(Struct, tag="image"):
    image: CitedFile


class CodeOutcome(Struct):
    input: str
    outputs: list[CodeLogs | CodeImage] = []

    @property
    def result(self) -> str:
        """What a model is told."""
        shown = "[A figure was shown to the user.]"
        lines = [output.logs if isinstance(output, CodeLogs) else shown for output in self.outputs]
        return "\n".join(lines) or "[The code ran, and printed nothing.]"


class CodeCall(Struct, tag="code_interpreter"):
    id: str
    code_interpreter: CodeOutcome

    def adding(self, output: CodeLogs | CodeImage) -> "CodeCall":
        outputs = [*self.code_interpreter.outputs]
        if isinstance(output, CodeLogs) and outputs and isinstance(last := outputs[-1], CodeLogs):
            outputs[-1] = CodeLogs(last.logs + output.logs)
        else:
            outputs.append(output)
        return CodeCall(self.id, CodeOutcome(self.code_interpreter.input, outputs))

    def as_function(self) -> FunctionCall:
        cell = self.code_interpreter
        arguments = encode({"code": cell.input}).decode()
        return FunctionCall(self.id, Outcome("code_interpreter", arguments, cell.result))


StepCall = FunctionCall | SearchCall | CodeCall


class ToolCalls(Struct, tag="tool_calls"):
    tool_calls: list[StepCall]

    @property
    def remembered(self) -> list[FunctionCall]:
        """The calls that the thread's later runs are shown."""
        return [
            call.as_function() if isinstance(call, CodeCall) else call
            for call in self.tool_calls
            if not isinstance(call, SearchCall) and not call.id.startswith(APPROVAL_PREFIX)
        ]


class MessageRef(Struct):
    message_id: str


class MessageCreation(Struct, tag="message_creation"):
    message_creation: MessageRef


class Step(Struct, kw_only=True, tag_field="object", tag="thread.run.step"):
    id: str
    created_at: int
    run_id: str
    assistant_id: str
    thread_id: str
    type: Literal["message_creation", "tool_calls"]
    status: StepStatus
    cancelled_at: int | None = None
    completed_at: int | None = None
    expires_at: int | None = None
    expired_at: int | None = None
    failed_at: int | None = None
    last_error: LastError | None = None
    step_details: MessageCreation | ToolCalls
    usage: Usage | None = None
    metadata: Metadata = {}

    def without_passages(self) -> "Step":
        """Clients get the text of search results only if they ask for it."""
        if not isinstance(self.step_details, ToolCalls):
            return self
        calls = [
            c.without_passages() if isinstance(c, SearchCall) else c for c in self.step_details.tool_calls
        ]
        return replace(self, step_details=ToolCalls(calls))


class Claim(Struct):
    """The right to advance a run, good for as long as the run's epoch stays this one."""

    project: int
    run: Run
    epoch: int
    resources: ToolResources
    spent: Usage = Usage()
    # The same, by the models that did the work.
    spent_on: dict[str, Usage] = {}
    crashes: int = 0
    # The tool step that the run's checkpoint is waiting on, with the usage that it will report.
    open_step: Step | None = None
    tool_outputs: dict[str, str] | None = None

    @property
    def is_first(self) -> bool:
        return self.epoch == 1


class RunRequest(Struct, kw_only=True):
    """What both ways of creating a run accept. Whatever is unset comes from the assistant."""

    assistant_id: Id
    model: ModelName | None = None
    instructions: Text | None = None
    additional_instructions: Text | None = None
    tools: Tools | None = None
    metadata: Metadata = {}
    temperature: Temperature | None = None
    top_p: Share | None = None
    reasoning_effort: ReasoningEffort | None = None
    max_prompt_tokens: Annotated[int, Meta(ge=256, le=_LARGEST)] | None = None
    max_completion_tokens: Annotated[int, Meta(ge=1, le=_LARGEST)] | None = None
    truncation_strategy: Truncation = Truncation()
    tool_choice: ToolChoice = "auto"
    parallel_tool_calls: bool = True
    response_format: ResponseFormat | None = None
    tool_resources: ToolResources = ToolResources()
    locum: Extension | None = None
    stream: bool = False


class NewRun(RunRequest, kw_only=True):
    additional_messages: NewMessages = []


class NewThreadAndRun(RunRequest, kw_only=True):
    thread: NewThread = field(default_factory=NewThread)


class ToolOutput(Struct):
    tool_call_id: str
    output: str = ""


class ToolOutputs(Struct):
    tool_outputs: list[ToolOutput]
    stream: bool = False
