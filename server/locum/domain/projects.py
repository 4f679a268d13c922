"""Projects and their keys."""

import hashlib
from typing import Annotated

from msgspec import Meta, Struct

from locum.domain.common import Role
from locum.domain.errors import RunFailed
from locum.domain.ids import new_id

SECRET_PREFIX = "sk-locum-"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"

_Label = Annotated[str, Meta(max_length=256, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]
_Model = Annotated[_Label, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=1, le=1_000_000_000)]


class ProjectSettings(Struct, kw_only=True):
    models: Annotated[list[_Model], Meta(min_length=1, max_length=1000)] | None = None
    requests_per_minute: _Count | None = None
    concurrent_runs: _Count | None = None
    storage_bytes: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    disabled: bool = False


class ProjectUpdate(ProjectSettings, kw_only=True):
    # By back end. None removes a key.
    upstream_keys: dict[str, str | None] = {}


class NewProject(ProjectUpdate, kw_only=True):
    name: str


class Project(ProjectSettings, kw_only=True, tag_field="object", tag="locum.project"):
    name: str
    created_at: int
    upstream_keys: list[str]
    stored_bytes: int


class Profile(ProjectSettings, kw_only=True):
    """What a process keeps in memory about a project."""

    id: int
    name: str
    # None for a key that this process cannot decrypt.
    upstream_keys: dict[str, str | None] = {}

    def upstream_key(self, backend: str) -> str | None:
        """None where the project has no key of its own. The server's never stands in for one that it has."""
        if (key := self.upstream_keys.get(backend)) is None and backend in self.upstream_keys:
            raise RunFailed(
                "This project's upstream key cannot be decrypted. Give every replica the LOCUM_SECRET_KEY "
                "that it was saved with, or save it again."
            )
        return key


class NewKey(Struct, kw_only=True):
    project: str | None = None
    name: _Label = ""
    role: Role = "member"
    may_inspect: bool = False


class Rotation(Struct):
    grace_seconds: Annotated[int, Meta(ge=0, le=30 * 86_400)] = 0


class Key(Struct, kw_only=True, omit_defaults=True, tag_field="object", tag="locum.key"):
    id: str
    project: str
    name: str
    role: Role
    may_inspect: bool
    hint: str
    created_at: int
    rotated_at: int | None
    # Known only at the moment when it is made.
    secret: str | None = None


def new_secret() -> str:
    return new_id(SECRET_PREFIX, 40)


def digest(secret: bytes) -> bytes:
    """Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret).digest()


def upstream_purpose(project: int, backend: str) -> str:
    return f"upstream key {project} {backend}"
