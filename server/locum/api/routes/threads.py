from litestar import delete, get, post
from msgspec.structs import replace

from locum.api.call import Call
from locum.domain.common import Deleted, Page
from locum.domain.threads import NewThread, Thread, ThreadSettings
from locum.store import threads

ONE = "/threads/{thread_id:str}"


@post("/threads", status_code=200)
async def create_thread(request: Call) -> Thread:
    return await request.services.threads.create(request.project, await request.parse(NewThread))


@get("/threads")
async def list_threads(request: Call) -> Page[Thread]:
    request.auth.require_inspection("Listing threads")
    return await threads.table.page(request.db, request.project, request.page())


@get(ONE)
async def get_thread(request: Call) -> Thread:
    thread = await threads.table.get(request.db, request.project, request.id("thread_id"))
    return replace(thread, tool_resources=thread.tool_resources.showing_code_files())


@post(ONE, status_code=200)
async def update_thread(request: Call) -> Thread:
    changes = await request.changes(ThreadSettings)
    return await request.services.threads.update(request.project, request.id("thread_id"), changes)


@delete(ONE, status_code=200)
async def delete_thread(request: Call) -> Deleted:
    thread_id = request.id("thread_id")
    await request.services.threads.delete(request.project, thread_id)
    return Deleted(thread_id, "thread.deleted")


ROUTES = [create_thread, list_threads, get_thread, update_thread, delete_thread]
