"""What the graphs know of a model. Messages and tools are in the Chat Completions format."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

from locum.domain.common import Usage
from locum.domain.errors import RunFailed
from locum.domain.runs import Invocation
from locum.domain.tools import Function, ResponseFormat

ChatMessage = dict[str, Any]
# Takes the pieces of text that arrived together.
TextSink = Callable[[list[str]], Awaitable[None]]
# Gives a project's own key for a back end, if it has one.
OwnKey = Callable[[int], str | None]


class ChatRequest(Struct, kw_only=True):
    messages: list[ChatMessage]
    functions: list[Function] = []
    must_call: bool = False
    parallel_calls: bool = True
    response_format: ResponseFormat = "auto"
    temperature: float = 1.0
    top_p: float = 1.0
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    # Whether anyone reads the text as it comes. If not, an answer can be held back and put right.
    is_watched: bool = True
    # Where tools are emulated and the model wants none, finish as "abstained" and ask for no answer.
    may_abstain: bool = False


class Reply(Struct):
    text: str
    calls: list[Invocation]
    finish: Literal["stop", "length", "content_filter", "abstained"]
    # Of all the requests that the reply took.
    usage: Usage | None
    # The back end's own count of the first prompt alone.
    prompt_tokens: int | None = None


class Window(Struct):
    """How many tokens a prompt and its answer may take together."""

    size: int
    # Whether the back end is trusted to refuse a longer prompt. Ollama cuts one silently.
    is_enforced: bool


class Abilities(Struct, kw_only=True):
    """What a model can do on its back end. Everything is assumed until the back end shows otherwise."""

    tools: bool = True
    schemas: bool = True
    # A server that enforces a schema with a grammar leaves the model no way to call a tool.
    schemas_with_tools: bool = True
    # Its chat template opens the thought, so that the text has only the closing tag.
    starts_in_thought: bool = False


class PromptTooLong(RunFailed):
    """The back end refused a prompt for its length. `window` is its limit, if it named one."""

    def __init__(self, message: str, window: int | None) -> None:
        super().__init__(message, "invalid_prompt")
        self.window = window


class OwnKeyRefused(RunFailed):
    def __init__(self, status: int) -> None:
        super().__init__(
            f"The model back end refused this project's upstream key (HTTP {status}). "
            "An admin can replace it with `locum projects set`."
        )


class ChatModel(Protocol):
    name: str
    window: Window
    abilities: Abilities

    async def complete(self, request: ChatRequest, project: int, on_text: TextSink) -> Reply:
        """Streams the answer's text to `on_text`, never twice. Raises `RunFailed`."""


def text_length(messages: list[ChatMessage]) -> int:
    """In characters. Images do not count."""
    contents = [message["content"] for message in messages]
    return sum(len(c) if isinstance(c, str) else sum(len(p.get("text", "")) for p in c) for c in contents)
