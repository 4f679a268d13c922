from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from locum.domain.common import Id, Metadata, Text
from locum.domain.flows import Inputs, Limits
from locum.domain.server_tools import ToolConfigs
from locum.domain.tools import ResponseFormat, Share, ToolResources, Tools

ModelName = Annotated[str, Meta(max_length=256)]
Temperature = Annotated[float, Meta(ge=0, le=2)]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Architecture = Literal["assistant", "rag", "chatbot", "flow"]


class Extension(Struct, frozen=True, forbid_unknown_fields=True):
    """The `locum` field: everything that Locum adds to the protocol's assistant."""

    architecture: Architecture | UnsetType = UNSET
    tools: ToolConfigs | UnsetType = UNSET
    flow_id: Id | UnsetType = UNSET
    inputs: Inputs | UnsetType = UNSET
    budget: Limits | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.architecture != "flow" and (self.flow_id or self.inputs or self.budget):
            raise ValueError("'flow_id', 'inputs' and 'budget' go with the architecture 'flow'")


class AssistantSettings(Struct, kw_only=True):
    model: ModelName = ""
    name: Annotated[str, Meta(max_length=256)] | None = None
    description: Annotated[str, Meta(max_length=512)] | None = None
    instructions: Text | None = None
    tools: Tools = []
    tool_resources: ToolResources = ToolResources()
    metadata: Metadata = {}
    temperature: Temperature = 1.0
    top_p: Share = 1.0
    response_format: ResponseFormat = "auto"
    reasoning_effort: ReasoningEffort | None = None
    locum: Extension | UnsetType = UNSET


class Assistant(AssistantSettings, kw_only=True, tag_field="object", tag="assistant"):
    id: str
    created_at: int
