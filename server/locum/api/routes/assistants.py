from litestar import delete, get, post

from locum.api.call import Call
from locum.domain.assistants import Assistant, AssistantSettings
from locum.domain.common import Deleted, Page
from locum.store import assistants

ONE = "/assistants/{assistant_id:str}"


@post("/assistants", status_code=200)
async def create_assistant(request: Call) -> Assistant:
    return await request.services.assistants.create(request.project, await request.parse(AssistantSettings))


@get("/assistants")
async def list_assistants(request: Call) -> Page[Assistant]:
    return await assistants.table.page(request.db, request.project, request.page())


@get(ONE)
async def get_assistant(request: Call) -> Assistant:
    return await assistants.table.get(request.db, request.project, request.id("assistant_id"))


@post(ONE, status_code=200)
async def update_assistant(request: Call) -> Assistant:
    changes = await request.changes(AssistantSettings)
    return await request.services.assistants.update(request.project, request.id("assistant_id"), changes)


@delete(ONE, status_code=200)
async def delete_assistant(request: Call) -> Deleted:
    assistant_id = request.id("assistant_id")
    await assistants.table.delete(request.db, request.project, assistant_id)
    return Deleted(assistant_id, "assistant.deleted")


ROUTES = [create_assistant, list_assistants, get_assistant, update_assistant, delete_assistant]
