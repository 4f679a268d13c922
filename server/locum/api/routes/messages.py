from litestar import delete, get, post
from msgspec import Struct

from locum.api.call import Call
from locum.domain.common import Deleted, Id, MetadataChange, Page
from locum.domain.threads import Message, NewMessage
from locum.store import messages, threads

ALL = "/threads/{thread_id:str}/messages"
ONE = ALL + "/{message_id:str}"


class Filter(Struct):
    run_id: Id | None = None


@post(ALL, status_code=200)
async def create_message(request: Call) -> Message:
    thread_id = request.id("thread_id")
    return await request.services.threads.add_message(
        request.project, thread_id, await request.parse(NewMessage)
    )


@get(ALL)
async def list_messages(request: Call) -> Page[Message]:
    thread_id, run_id = request.id("thread_id"), request.options(Filter).run_id
    only = {"run_id": run_id} if run_id else None
    page = await messages.table.page(
        request.db, request.project, request.page(), only=only, thread_id=thread_id
    )
    if not page.data:
        await threads.table.get(request.db, request.project, thread_id)
    return page


@get(ONE)
async def get_message(request: Call) -> Message:
    thread_id, message_id = request.id("thread_id"), request.id("message_id")
    return await messages.table.get(request.db, request.project, message_id, thread_id=thread_id)


@post(ONE, status_code=200)
async def update_message(request: Call) -> Message:
    thread_id, message_id = request.id("thread_id"), request.id("message_id")
    changes = await request.changes(MetadataChange)
    return await messages.table.update(
        request.db, request.project, message_id, changes.fields(), thread_id=thread_id
    )


@delete(ONE, status_code=200)
async def delete_message(request: Call) -> Deleted:
    thread_id, message_id = request.id("thread_id"), request.id("message_id")
    await request.services.threads.delete_message(request.project, thread_id, message_id)
    return Deleted(message_id, "thread.message.deleted")


ROUTES = [create_message, list_messages, get_message, update_message, delete_message]
