"""Shapes that several kinds of object share."""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from locum.domain.errors import Forbidden

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

MAX_TEXT = 256_000
DEFAULT_PROJECT = 1

Role = Literal["member", "admin", "gateway", "metrics"]
Id = Annotated[str, Meta(max_length=256, pattern=r"^[\w.-]*\Z")]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Metadata = Annotated[
    dict[Annotated[str, Meta(max_length=64)], Annotated[str, Meta(max_length=512)]], Meta(max_length=16)
]


def narrowed(value: Struct, base: type[S]) -> S:
    """The part of `value` that its base class declares."""
    return base(**{name: getattr(value, name) for name in base.__struct_fields__})


class Caller(Struct, frozen=True):
    """Who a request's key stands for."""

    project: int
    # Applications treated thread ids as secrets, so listing them is a right of its own.
    may_inspect: bool
    role: Role = "member"

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("This request needs an admin key.", code="admin_key_required")

    def require_inspection(self, action: str) -> None:
        if not self.may_inspect:
            raise Forbidden(f"{action} needs a key with the right to inspect its project.")


class PageQuery(Struct, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"
    after: Id | None = None
    before: Id | None = None


class Page(Struct, Generic[T], tag_field="object", tag="list"):
    data: list[T]
    first_id: str | None
    last_id: str | None
    has_more: bool


class Listing(Struct, Generic[T], tag_field="object", tag="list"):
    """A list that comes whole."""

    data: list[T]
    has_more: bool = False


class Deleted(Struct):
    id: str
    object: str
    deleted: bool = True


class Changes(Struct, Generic[T]):
    """An update. The `given` fields take their new `values`, and the `cleared` ones their defaults."""

    values: T
    given: frozenset[str]
    cleared: frozenset[str]

    def fields(self) -> dict[str, object]:
        return {name: getattr(self.values, name) for name in sorted(self.given | self.cleared)}


class MetadataChange(Struct):
    metadata: Metadata = {}


class PromptDetails(Struct, frozen=True):
    cached_tokens: int = 0


class CompletionDetails(Struct, frozen=True):
    reasoning_tokens: int = 0


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    prompt_token_details: PromptDetails = PromptDetails()
    completion_tokens_details: CompletionDetails = CompletionDetails()

    @classmethod
    def of(cls, prompt: int, completion: int, cached: int = 0, reasoning: int = 0) -> "Usage":
        return cls(
            prompt, completion, prompt + completion, PromptDetails(cached), CompletionDetails(reasoning)
        )

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.of(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.prompt_token_details.cached_tokens + other.prompt_token_details.cached_tokens,
            self.completion_tokens_details.reasoning_tokens
            + other.completion_tokens_details.reasoning_tokens,
        )
