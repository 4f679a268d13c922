"""Files, and uploads that arrive in parts."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from locum.domain.common import Id, PageQuery
from locum.domain.errors import RequestError

MAX_FILE_BYTES = 512 * 2**20
MAX_PART_BYTES = 64 * 2**20
MAX_UPLOAD_BYTES = 8 * 2**30
UPLOAD_SECONDS = 3600

PURPOSES = ["fine-tune", "assistants", "batch", "user_data", "vision", "evals"]
# The hosted API never gave these back, so applications let people hold keys who may not read them.
DOCUMENT_PURPOSES = ("assistants", "user_data")


class File(Struct, kw_only=True, tag_field="object", tag="file"):
    id: str
    purpose: str
    filename: str
    bytes: int
    created_at: int
    expires_at: int | None = None
    status: Literal["processed"] = "processed"
    status_details: None = None


class FileExpiry(Struct):
    anchor: Literal["created_at"]
    seconds: Annotated[int, Meta(ge=3600, le=2_592_000)]


class NewFile(Struct, kw_only=True):
    filename: Annotated[str, Meta(min_length=1, max_length=1024)]
    purpose: str
    expires_after: FileExpiry | None = None

    def check(self) -> None:
        if self.purpose not in PURPOSES:
            raise RequestError(
                f"'{self.purpose[:100]}' is not one of {PURPOSES} - 'purpose'", param="purpose"
            )


class FileQuery(PageQuery, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 10_000
    purpose: Id | None = None


class NewUpload(NewFile, kw_only=True):
    bytes: Annotated[int, Meta(ge=0, le=MAX_UPLOAD_BYTES)]
    mime_type: Annotated[str, Meta(max_length=256)]


class Upload(Struct, kw_only=True, tag_field="object", tag="upload"):
    id: str
    bytes: int
    created_at: int
    filename: str
    purpose: str
    status: Literal["pending", "completed", "cancelled", "expired"]
    expires_at: int
    file: File | UnsetType = UNSET


class UploadPart(Struct, tag_field="object", tag="upload.part"):
    id: str
    created_at: int
    upload_id: str


class Completion(Struct):
    part_ids: Annotated[list[Id], Meta(max_length=10_000)]
    md5: Annotated[str, Meta(max_length=64)] | None = None
