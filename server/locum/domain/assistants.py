from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace

from locum.domain.common import Id, Metadata, Text
from locum.domain.errors import RequestError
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

    def over(self, earlier: "Extension | UnsetType") -> "Extension":
        """What this leaves out stays as it was, except that a flow's settings leave with the flow."""
        kept = earlier or Extension()
        if self.architecture not in (UNSET, "flow") or self.flow_id not in (UNSET, kept.flow_id):
            kept = Extension(kept.architecture, kept.tools)
        merged = replace(kept, **{name: value for name, value in asdict(self).items() if value is not UNSET})
        if merged.architecture != "flow" and (merged.flow_id or merged.inputs or merged.budget):
            problem = "Invalid 'locum': 'flow_id', 'inputs' and 'budget' go with the architecture 'flow'."
            raise RequestError(problem, param="locum", code="invalid_value")
        return merged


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
