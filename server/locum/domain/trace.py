"""A run's trace: the work that the protocol has no step for."""

import time
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.json import encode
from msgspec.structs import replace

from locum.domain.common import Usage
from locum.domain.runs import FunctionCall, Outcome

EntryStatus = Literal["running", "completed", "failed", "skipped", "denied", "unknown", "cancelled"]

OUTCOME_UNKNOWN = (
    "This call was interrupted, so it may or may not have taken effect. It was not sent again. "
    "Check before you repeat it, or tell the user."
)


class Entry(Struct, kw_only=True, tag_field="object", tag="locum.trace.entry"):
    # The same each time that the same work is reached, so that it is found again after a crash.
    id: str
    parent_id: str | None = None
    type: str
    name: str
    iteration: list[int] = []
    index: int | None = None
    status: EntryStatus = "running"
    input: Any = None
    output: Any = None
    error: str | None = None
    usage: Usage | None = None
    started_at: float = field(default_factory=time.time)
    ended_at: float | None = None
    origin: Literal["edited", "reused"] | None = None
    # Given when it is stored, and higher after each change.
    revision: int = 0

    def ended(self, status: EntryStatus, **fields: object) -> "Entry":
        return replace(self, status=status, ended_at=time.time(), **fields)

    @property
    def result(self) -> str:
        """What a model is told of a call that it made."""
        if self.status == "completed":
            return str(self.output)
        return f"Error: {self.error or OUTCOME_UNKNOWN}"

    def as_function(self) -> FunctionCall:
        return FunctionCall(self.id, Outcome(self.name, encode(self.input).decode(), self.result))


class TraceQuery(Struct, frozen=True):
    after: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000
    stream: bool = False


class TracePage(Struct, tag_field="object", tag="list"):
    data: list[Entry]
    has_more: bool
