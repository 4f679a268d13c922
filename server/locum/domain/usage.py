"""Usage by day, project and model."""

from datetime import date
from typing import Literal

from msgspec import Struct, field

from locum.domain.common import Id


class UsageQuery(Struct, frozen=True):
    first: date | None = field(default=None, name="from")
    last: date | None = field(default=None, name="to")
    project: Id | None = None
    format: Literal["json", "csv"] = "json"


class DailyUsage(Struct, tag_field="object", tag="locum.usage"):
    day: date
    project: str
    model: str
    runs: int
    chat_completions: int
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cached_tokens: int
    reasoning_tokens: int


class UsageReport(Struct, tag_field="object", tag="list"):
    first: date = field(name="from")
    last: date = field(name="to")
    data: list[DailyUsage]
