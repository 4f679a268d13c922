"""Tools, what they may use, and the shape asked of an answer."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from locum.domain.chunking import ChunkingStrategy
from locum.domain.common import Id, Metadata
from locum.domain.errors import RequestError

MAX_CODE_FILES = 20

Name = Annotated[str, Meta(min_length=1, max_length=64, pattern=r"^[a-zA-Z0-9_-]+\Z")]
Share = Annotated[float, Meta(ge=0, le=1)]


class Function(Struct, kw_only=True):
    name: Name
    description: str | None = None
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False


class FunctionTool(Struct, tag="function"):
    function: Function


class HybridWeights(Struct, frozen=True):
    embedding_weight: Annotated[float, Meta(ge=0)]
    text_weight: Annotated[float, Meta(ge=0)]

    def __post_init__(self) -> None:
        if not (self.embedding_weight or self.text_weight):
            raise ValueError("One of the two weights must be above 0")


class RankingOptions(Struct, frozen=True):
    ranker: Literal["auto", "default_2024_08_21"] = "default_2024_08_21"
    score_threshold: Share = 0.0
    hybrid_search: HybridWeights | None = None


class FileSearchOptions(Struct, frozen=True):
    max_num_results: Annotated[int, Meta(ge=1, le=50)] | UnsetType = UNSET
    ranking_options: RankingOptions = RankingOptions()


class FileSearchTool(Struct, tag="file_search"):
    file_search: FileSearchOptions = FileSearchOptions()


class CodeInterpreterTool(Struct, tag="code_interpreter"):
    pass


Tool = FunctionTool | FileSearchTool | CodeInterpreterTool
Tools = Annotated[list[Tool], Meta(max_length=128)]


class FunctionName(Struct):
    name: Name


class NamedFunction(Struct, tag="function"):
    function: FunctionName


class NamedFileSearch(Struct, tag="file_search"):
    pass


class NamedCodeInterpreter(Struct, tag="code_interpreter"):
    pass


ToolChoice = Literal["auto", "none", "required"] | NamedFunction | NamedFileSearch | NamedCodeInterpreter


class TextFormat(Struct, tag="text"):
    pass


class JsonFormat(Struct, tag="json_object"):
    pass


class JsonSchema(Struct):
    name: Name
    description: str | UnsetType = UNSET
    schema: dict[str, Any] | UnsetType = UNSET
    strict: bool | UnsetType = UNSET


class SchemaFormat(Struct, tag="json_schema"):
    json_schema: JsonSchema


ResponseFormat = Literal["auto"] | TextFormat | JsonFormat | SchemaFormat


class CodeResources(Struct):
    file_ids: Annotated[list[Id], Meta(max_length=MAX_CODE_FILES)] = []


class InlineStore(Struct):
    file_ids: Annotated[list[Id], Meta(max_length=10_000)] = []
    chunking_strategy: ChunkingStrategy | None = None
    metadata: Metadata = {}


class SearchResources(Struct):
    vector_store_ids: Annotated[list[Id], Meta(max_length=1)] = []
    # Stores to create. Only requests have them; they come back as ids.
    vector_stores: Annotated[list[InlineStore], Meta(max_length=1)] | UnsetType = UNSET


class ToolResources(Struct, frozen=True, omit_defaults=True):
    code_interpreter: CodeResources | None = None
    file_search: SearchResources | None = None

    @property
    def code_file_ids(self) -> list[str]:
        return self.code_interpreter.file_ids if self.code_interpreter else []

    @property
    def store_ids(self) -> list[str]:
        return self.file_search.vector_store_ids if self.file_search else []

    @property
    def inline_stores(self) -> list[InlineStore]:
        return (self.file_search.vector_stores or []) if self.file_search else []

    @property
    def names_any(self) -> bool:
        return bool(self.code_file_ids or self.store_ids or self.inline_stores)

    def without(self, id: str) -> "ToolResources":
        return ToolResources(
            self.code_interpreter and CodeResources([kept for kept in self.code_file_ids if kept != id]),
            self.file_search and SearchResources([kept for kept in self.store_ids if kept != id]),
        )

    def replacing(self, other: "ToolResources") -> "ToolResources":
        """Each tool that `other` names takes its resources from there."""
        return ToolResources(
            other.code_interpreter or self.code_interpreter, other.file_search or self.file_search
        )

    def showing_code_files(self) -> "ToolResources":
        """In some places the hosted API spelled out an empty list of code files."""
        return ToolResources(self.code_interpreter or CodeResources(), self.file_search)


def check_tools(tools: list[Tool], choice: ToolChoice = "auto", *, has_others: bool = False) -> None:
    names = [tool.function.name for tool in tools if isinstance(tool, FunctionTool)]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise RequestError(
            f"Invalid 'tools': more than one function is named '{repeated}'.",
            param="tools",
            code="invalid_value",
        )
    match choice:
        case "required" if not (tools or has_others):
            missing = "a tool"
        case NamedFunction(function) if function.name not in names:
            missing = f"the function '{function.name}'"
        case NamedFileSearch() if not any(isinstance(tool, FileSearchTool) for tool in tools):
            missing = "file_search"
        case NamedCodeInterpreter() if not any(isinstance(tool, CodeInterpreterTool) for tool in tools):
            missing = "code_interpreter"
        case _:
            return
    raise RequestError(
        f"Invalid 'tool_choice': it asks for {missing}, which is not among the run's tools.",
        param="tool_choice",
        code="invalid_value",
    )
