"""A tool that the server calls itself, whatever lies behind it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from locum.domain.errors import LocumError
from locum.domain.tools import Function
from locum.outbound.credentials import Redactor

MAX_TOOLS = 128
MAX_ANSWER_BYTES = 10_000_000
MAY_HAVE_ACTED = " It may have taken effect all the same."


class ToolFailed(LocumError):
    """The text goes to the model as the call's result, so it holds no credential."""


class ToolResult(Struct):
    text: str  # for the model
    data: Any = None  # plain JSON, for flows


@dataclass(frozen=True)
class ServerTool:
    function: Function
    call: Callable[[dict[str, Any]], Awaitable[ToolResult]]
    has_side_effects: bool = False
    needs_approval: bool = False


@contextmanager
def redacting(redact: Redactor, *, may_have_acted: bool = False) -> Iterator[None]:
    """Turns errors into `ToolFailed`. They may quote a service, and a service may quote its credentials."""
    try:
        yield
    except LocumError as error:
        raise ToolFailed(redact(str(error)) + (MAY_HAVE_ACTED if may_have_acted else "")) from None
    except RecursionError:
        raise ToolFailed("The service sent something that is nested too deeply.") from None


def text_argument(arguments: dict[str, Any], name: str) -> str:
    value = arguments.get(name)
    if not isinstance(value, str) or not value.strip():
        raise ToolFailed(f"The argument '{name}' must be a string that is not empty.")
    return value.strip()
