"""Vector stores, the files in them, batches, and searches."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from locum.domain.chunking import ChunkingStrategy, StaticChunking
from locum.domain.common import Id, Metadata, PageQuery
from locum.domain.errors import RequestError
from locum.domain.search import Attributes, Filter
from locum.domain.threads import PlainText
from locum.domain.tools import HybridWeights, Share

MAX_BATCH_FILES = 2000

FileStatus = Literal["in_progress", "completed", "failed", "cancelled"]


class StoreExpired(RequestError):
    def __init__(self, id: str) -> None:
        super().__init__(f"Vector store {id} is expired.", code="vector_store_expired")


class StoreExpiry(Struct):
    anchor: Literal["last_active_at"]
    days: Annotated[int, Meta(ge=1, le=365)]


class StoreSettings(Struct, kw_only=True):
    name: Annotated[str, Meta(max_length=256)] = ""
    description: Annotated[str, Meta(max_length=512)] | None = None
    expires_after: StoreExpiry | None = None
    metadata: Metadata = {}


class NewStore(StoreSettings, kw_only=True):
    file_ids: Annotated[list[Id], Meta(max_length=10_000)] = []
    chunking_strategy: ChunkingStrategy | None = None


class FileCounts(Struct, frozen=True):
    in_progress: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    total: int = 0


class VectorStore(StoreSettings, kw_only=True, tag_field="object", tag="vector_store"):
    id: str
    created_at: int
    usage_bytes: int
    file_counts: FileCounts
    status: Literal["in_progress", "completed", "expired"]
    expires_at: int | None
    last_active_at: int


class NewStoreFile(Struct):
    """For a file that is in the store already, whatever is unset stays as it is."""

    file_id: Id
    attributes: Attributes | None = None
    chunking_strategy: ChunkingStrategy | None = None


class IndexingError(Struct):
    code: Literal["server_error", "unsupported_file", "invalid_file"]
    message: str


class StoreFile(Struct, tag_field="object", tag="vector_store.file"):
    id: str
    usage_bytes: int
    created_at: int
    vector_store_id: str
    status: FileStatus
    last_error: IndexingError | None
    chunking_strategy: StaticChunking
    attributes: Attributes


class StoreFileQuery(PageQuery, frozen=True):
    filter: FileStatus | None = None


class AttributesChange(Struct):
    attributes: Attributes = {}


class FileContent(Struct, tag_field="object", tag="vector_store.file_content.page"):
    file_id: str
    filename: str
    attributes: Attributes
    data: list[PlainText]
    has_more: bool = False
    next_page: None = None


class NewBatch(Struct):
    file_ids: Annotated[list[Id], Meta(max_length=MAX_BATCH_FILES)] = []
    files: Annotated[list[NewStoreFile], Meta(max_length=MAX_BATCH_FILES)] = []
    attributes: Attributes | None = None
    chunking_strategy: ChunkingStrategy | None = None


class Batch(Struct, tag_field="object", tag="vector_store.file_batch"):
    id: str
    created_at: int
    status: FileStatus
    vector_store_id: str
    file_counts: FileCounts


class SearchRanking(Struct, frozen=True):
    ranker: Literal["none", "auto", "default-2024-11-15", "default-2024-08-21", "default_2024_08_21"] = "auto"
    score_threshold: Share = 0.0
    hybrid_search: HybridWeights | None = None


class StoreSearch(Struct):
    query: str | list[str]
    max_num_results: Annotated[int, Meta(ge=1, le=50)] = 10
    filters: Filter | None = None
    ranking_options: SearchRanking = SearchRanking()
    # Accepted, and without effect: `search_query` shows what was searched for.
    rewrite_query: bool = False


class SearchResult(Struct):
    file_id: str
    filename: str
    score: float
    attributes: Attributes
    content: list[PlainText]


class SearchResults(Struct, tag_field="object", tag="vector_store.search_results.page"):
    search_query: list[str]
    data: list[SearchResult]
    has_more: bool = False
    next_page: None = None
