"""A request, as the routes see it."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from litestar import Request
from litestar.exceptions import HTTPException
from msgspec import Struct

from locum.api import parsing
from locum.domain.common import Caller, Changes, PageQuery
from locum.domain.errors import NotFound, RequestError, TooLarge
from locum.models.catalog import Catalog
from locum.services.assistants import Assistants
from locum.services.files import Files
from locum.services.flow_drafts import Drafts
from locum.services.flow_runs import FlowRuns
from locum.services.flows import Flows
from locum.services.passthrough import Passthrough
from locum.services.projects import Projects
from locum.services.runs import Runs
from locum.services.store_files import StoreFiles
from locum.services.threads import Threads
from locum.services.uploads import Uploads
from locum.services.vector_stores import VectorStores
from locum.store.database import Database
from locum.store.directory import Directory
from locum.store.files import no_such_file

S = TypeVar("S", bound=Struct)

MAX_BODY_BYTES = 32 * 2**20

_ID = re.compile(r"[\w.-]{1,256}\Z", re.A)
_KINDS = {
    "assistant_id": ("asst", "assistant"),
    "thread_id": ("thread", "thread"),
    "message_id": ("msg", "message"),
    "run_id": ("run", "run"),
    "step_id": ("step", "run step"),
    "vector_store_id": ("vs", "vector store"),
    "batch_id": ("vsfb", "file batch"),
    "upload_id": ("upload", "upload"),
    "flow_id": ("flow", "flow"),
}


@dataclass(slots=True)
class Services:
    db: Database
    models: Catalog
    directory: Directory
    projects: Projects
    assistants: Assistants
    threads: Threads
    runs: Runs
    passthrough: Passthrough
    files: Files
    uploads: Uploads
    vector_stores: VectorStores
    store_files: StoreFiles
    flows: Flows
    flow_runs: FlowRuns
    drafts: Drafts
    is_draining: bool = False


class Call(Request[Any, Caller, Any]):
    __slots__ = ()

    @property
    def services(self) -> Services:
        services: Services = self.app.state["services"]
        return services

    @property
    def db(self) -> Database:
        return self.services.db

    @property
    def project(self) -> int:
        return self.auth.project

    def id(self, name: str) -> str:
        """An id from the path, checked so that it is safe to look up and to repeat."""
        value: str = self.path_params[name]
        prefix, noun = _KINDS[name]
        if not value.startswith(prefix):
            raise RequestError(
                f"Invalid '{name}': '{value[:100]}'. Expected an ID that begins with '{prefix}'.",
                param=name,
                code="invalid_value",
            )
        if not _ID.match(value):
            raise NotFound.of(noun, value[:100])
        return value

    def file_id(self) -> str:
        """The hosted API did not check the prefix of these."""
        value: str = self.path_params["file_id"]
        if not _ID.match(value):
            raise no_such_file(value[:100])
        return value

    async def object(self) -> dict[str, Any]:
        try:
            return parsing.decode(await self.body())
        except HTTPException as error:
            if error.status_code == 413:
                raise TooLarge(f"The request's body is larger than {MAX_BODY_BYTES >> 20} MiB.") from None
            raise RequestError("The request's body did not arrive whole.") from None

    async def parse(self, kind: type[S]) -> S:
        return parsing.parse(await self.object(), kind)

    async def changes(self, kind: type[S]) -> Changes[S]:
        return parsing.parse_changes(await self.object(), kind)

    def options(self, kind: type[S]) -> S:
        """From the query string, where unknown names are ignored and empty values are unset."""
        given = {name: value for name, value in self.query_params.items() if value}
        try:
            return msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            raise parsing.explain(str(error), given) from None

    def page(self) -> PageQuery:
        return self.options(PageQuery)
