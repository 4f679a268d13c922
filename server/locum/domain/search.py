"""What goes into a search and what comes out."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from locum.domain.errors import RequestError

MAX_FILTER_DEPTH = 10
MAX_FILTER_SIZE = 200
MAX_QUERIES = 20
MAX_QUERY_CHARACTERS = 32_000

Key = Annotated[str, Meta(max_length=64)]
Value = Annotated[str, Meta(max_length=512)] | bool | int | float
Attributes = Annotated[dict[Key, Value], Meta(max_length=16)]


class EmbeddingFailed(RequestError):
    """The embedding server gave no usable answer, even after retries."""

    status = 502


class Filter(Struct, frozen=True, forbid_unknown_fields=True):
    """Compares the attribute `key` with `value`, or combines `filters`.

    Values of different types are unequal and unordered. A missing attribute passes only `ne` and `nin`.
    """

    type: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "nin", "and", "or"]
    key: Key | None = None
    value: Value | Annotated[list[Value], Meta(max_length=10_000)] | None = None
    filters: "list[Filter] | None" = None

    def __post_init__(self) -> None:
        if self.type in ("and", "or"):
            if self.filters is None or self.key is not None or self.value is not None:
                raise ValueError(f"A filter of type '{self.type}' takes 'filters' and nothing else")
        elif self.key is None or self.value is None or self.filters is not None:
            raise ValueError(f"A filter of type '{self.type}' takes a 'key' and a 'value' and nothing else")
        elif isinstance(self.value, list) != (self.type in ("in", "nin")):
            raise ValueError("Filters of type 'in' and 'nin' take a list as their 'value', and no others do")
        if self._depth() > MAX_FILTER_DEPTH:
            raise ValueError(f"Filters may be nested at most {MAX_FILTER_DEPTH} deep")
        if self._size() > MAX_FILTER_SIZE:
            raise ValueError(f"At most {MAX_FILTER_SIZE} filters may be combined; 'in' takes a long list")

    def _depth(self) -> int:
        return 1 + max((inner._depth() for inner in self.filters or ()), default=0)

    def _size(self) -> int:
        return 1 + sum(inner._size() for inner in self.filters or ())


class Chunking(Struct, frozen=True):
    max_tokens: int = 800
    overlap_tokens: int = 400

    def __post_init__(self) -> None:
        if not 100 <= self.max_tokens <= 4096:
            raise ValueError("A chunk's size must be from 100 to 4,096 tokens")
        if not 0 <= self.overlap_tokens <= self.max_tokens // 2:
            raise ValueError("Chunks may overlap by at most half of their size")


class Document(Struct, frozen=True):
    """A file as one index knows it."""

    file_id: str
    filename: str
    attributes: Attributes = {}


class StaleDocument(Struct, frozen=True):
    """Its vectors come from another embedder."""

    id: int
    project_id: int
    index_id: int
    file_id: str
    max_tokens: int
    overlap_tokens: int


class Hit(Struct, frozen=True):
    file_id: str
    filename: str
    attributes: Attributes
    text: str
    score: float
