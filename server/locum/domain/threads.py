"""Threads and their messages."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from locum.domain.common import Id, Metadata, Text
from locum.domain.tools import NamedCodeInterpreter, NamedFileSearch, ToolResources

Role = Literal["user", "assistant"]
Detail = Literal["auto", "low", "high"]
MessageCut = Literal["content_filter", "max_tokens", "run_cancelled", "run_expired", "run_failed"]


class CitedFile(Struct):
    file_id: str


class FileCitation(Struct, tag="file_citation"):
    text: str
    start_index: int
    end_index: int
    file_citation: CitedFile


class FilePath(Struct, tag="file_path"):
    text: str
    start_index: int
    end_index: int
    file_path: CitedFile


Annotation = FileCitation | FilePath


class AnnotatedText(Struct):
    value: str
    annotations: list[Annotation] = []


class TextPart(Struct, tag="text"):
    text: AnnotatedText


class ImageUrl(Struct):
    url: str
    detail: Detail = "auto"


class ImageUrlPart(Struct, tag="image_url"):
    image_url: ImageUrl


class ImageFile(Struct):
    file_id: Id
    detail: Detail = "auto"


class ImageFilePart(Struct, tag="image_file"):
    image_file: ImageFile


Part = TextPart | ImageUrlPart | ImageFilePart


class Attachment(Struct):
    file_id: Id
    tools: list[NamedFileSearch | NamedCodeInterpreter] = []


class MessageIncomplete(Struct):
    reason: MessageCut


class Message(Struct, kw_only=True, tag_field="object", tag="thread.message"):
    id: str
    created_at: int
    assistant_id: str | None = None
    thread_id: str
    run_id: str | None = None
    status: Literal["in_progress", "incomplete", "completed"]
    incomplete_details: MessageIncomplete | None = None
    incomplete_at: int | None = None
    completed_at: int | None = None
    role: Role
    content: list[Part] = []
    attachments: list[Attachment] = []
    metadata: Metadata = {}


class Thread(Struct, tag_field="object", tag="thread"):
    id: str
    created_at: int
    metadata: Metadata
    tool_resources: ToolResources


class PlainText(Struct, tag="text"):
    text: Text


class NewMessage(Struct):
    role: Role
    content: Text | Annotated[list[PlainText | ImageUrlPart | ImageFilePart], Meta(max_length=1000)]
    attachments: Annotated[list[Attachment], Meta(max_length=500)] = []
    metadata: Metadata = {}
    # How the API's first version attached files.
    file_ids: Annotated[list[Id], Meta(max_length=500)] = []

    @property
    def names_files(self) -> bool:
        parts = [] if isinstance(self.content, str) else self.content
        return bool(self.attachments or self.file_ids) or any(isinstance(p, ImageFilePart) for p in parts)


NewMessages = Annotated[list[NewMessage], Meta(max_length=10_000)]


class ThreadSettings(Struct):
    metadata: Metadata = {}
    tool_resources: ToolResources = ToolResources()


class NewThread(ThreadSettings):
    messages: NewMessages = []
