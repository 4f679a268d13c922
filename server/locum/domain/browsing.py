"""Lists for a person to look through, which say in one response what each row is."""

from typing import Annotated

from msgspec import Meta, Struct

from locum.domain.common import Metadata, PageQuery
from locum.domain.runs import RunStatus
from locum.domain.vector_stores import StoreFile


class ThreadSearch(PageQuery, frozen=True):
    query: Annotated[str, Meta(max_length=1000)] = ""


class LastRun(Struct):
    id: str
    assistant_id: str
    status: RunStatus


class ThreadSummary(Struct, tag_field="object", tag="locum.thread.summary"):
    id: str
    created_at: int
    metadata: Metadata
    preview: str
    message_count: int
    last_run: LastRun | None


class NamedStoreFile(StoreFile):
    filename: str
    bytes: int
