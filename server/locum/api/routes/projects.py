"""The admin API, and what any caller may know of itself."""

from contextlib import suppress
from typing import TypeVar

from litestar import delete, get, post
from msgspec import Struct

from locum.api.call import Call
from locum.api.project_changes import project_changes
from locum.domain.common import Deleted, Listing, Role
from locum.domain.errors import Unavailable
from locum.domain.projects import Key, NewKey, NewProject, Project, Rotation
from locum.store import keys, projects

T = TypeVar("T")

PROJECT = "/locum/projects/{project_name:str}"
KEY = "/locum/keys/{key_id:str}"


class Me(Struct, tag_field="object", tag="locum.caller"):
    project: str
    role: Role
    is_admin: bool
    may_inspect: bool
    address: str | None
    scheme: str


@get("/locum/me")
async def get_me(request: Call) -> Me:
    caller, address = request.auth, request.client.host if request.client else None
    name = request.services.directory.project(caller.project).name
    return Me(name, caller.role, caller.is_admin, caller.may_inspect, address, request.scope["scheme"])


@get("/locum/projects")
async def list_projects(request: Call) -> Listing[Project]:
    request.auth.require_admin()
    return Listing(await projects.every(request.db))


@post("/locum/projects", status_code=200)
async def create_project(request: Call) -> Project:
    request.auth.require_admin()
    return await _in_force(request, await request.services.projects.create(await request.parse(NewProject)))


@get(PROJECT)
async def get_project(request: Call) -> Project:
    request.auth.require_admin()
    return await projects.get(
        request.db, await projects.id_of(request.db, request.path_params["project_name"])
    )


@post(PROJECT, status_code=200)
async def update_project(request: Call) -> Project:
    request.auth.require_admin()
    changes = project_changes(await request.object())
    project = await request.services.projects.update(request.path_params["project_name"], changes)
    return await _in_force(request, project)


@get("/locum/keys")
async def list_keys(request: Call) -> Listing[Key]:
    request.auth.require_admin()
    return Listing(await request.services.projects.list_keys(request.query_params.get("project")))


@post("/locum/keys", status_code=200)
async def create_key(request: Call) -> Key:
    request.auth.require_admin()
    return await request.services.projects.create_key(await request.parse(NewKey), request.project)


@post(KEY + "/rotate", status_code=200)
async def rotate_key(request: Call) -> Key:
    request.auth.require_admin()
    grace = (await request.parse(Rotation)).grace_seconds
    return await _in_force(request, await keys.rotate(request.db, request.path_params["key_id"], grace))


@delete(KEY, status_code=200)
async def revoke_key(request: Call) -> Deleted:
    request.auth.require_admin()
    await keys.delete(request.db, request.path_params["key_id"])
    return await _in_force(request, Deleted(request.path_params["key_id"], "locum.key.deleted"))


async def _in_force(request: Call, result: T) -> T:
    """The process that answers acts on the change at once."""
    with suppress(Unavailable):
        await request.services.directory.catch_up()
    return result


ROUTES = [
    *(get_me, list_projects, create_project, get_project, update_project),
    *(list_keys, create_key, rotate_key, revoke_key),
]
