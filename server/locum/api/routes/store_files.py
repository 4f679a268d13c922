from litestar import delete, get, post

from locum.api.call import Call
from locum.domain.common import Deleted, Page
from locum.domain.errors import RequestError
from locum.domain.vector_stores import (
    AttributesChange,
    Batch,
    FileContent,
    NewBatch,
    NewStoreFile,
    StoreFile,
    StoreFileQuery,
)
from locum.store import store_files, vector_stores
from locum.store.table import Table

ALL = "/vector_stores/{vector_store_id:str}/files"
ONE = ALL + "/{file_id:str}"
BATCHES = "/vector_stores/{vector_store_id:str}/file_batches"
BATCH = BATCHES + "/{batch_id:str}"


async def _page(request: Call, table: Table[StoreFile], **scope: str) -> Page[StoreFile]:
    query = request.options(StoreFileQuery)
    only = {"status": query.filter} if query.filter else None
    return await table.page(request.db, request.project, query, only=only, **scope)


@post(ALL, status_code=200)
async def add_file(request: Call) -> StoreFile:
    store_id, draft = request.id("vector_store_id"), await request.parse(NewStoreFile)
    return await request.services.store_files.add(request.project, store_id, draft)


@get(ALL)
async def list_files(request: Call) -> Page[StoreFile]:
    store_id = request.id("vector_store_id")
    page = await _page(request, store_files.table, vector_store_id=store_id)
    if not page.data:
        await vector_stores.table.get(request.db, request.project, store_id)
    return page


@get(ONE)
async def get_file(request: Call) -> StoreFile:
    store_id = request.id("vector_store_id")
    return await store_files.table.get(
        request.db, request.project, request.file_id(), vector_store_id=store_id
    )


@post(ONE, status_code=200)
async def update_file(request: Call) -> StoreFile:
    store_id, changes = request.id("vector_store_id"), await request.changes(AttributesChange)
    if not changes.fields():
        raise RequestError.missing("attributes")
    return await request.services.store_files.set_attributes(
        request.project, store_id, request.file_id(), changes.values.attributes
    )


@delete(ONE, status_code=200)
async def remove_file(request: Call) -> Deleted:
    await request.services.store_files.remove(
        request.project, request.id("vector_store_id"), request.file_id()
    )
    return Deleted(request.file_id(), "vector_store.file.deleted")


@get(ONE + "/content")
async def get_content(request: Call) -> FileContent:
    store_id = request.id("vector_store_id")
    return await request.services.store_files.content(request.project, store_id, request.file_id())


@post(BATCHES, status_code=200)
async def create_batch(request: Call) -> Batch:
    store_id, batch = request.id("vector_store_id"), await request.parse(NewBatch)
    return await request.services.store_files.add_batch(request.project, store_id, batch)


@get(BATCH)
async def get_batch(request: Call) -> Batch:
    store_id, batch_id = request.id("vector_store_id"), request.id("batch_id")
    return await vector_stores.batches.get(request.db, request.project, batch_id, vector_store_id=store_id)


@post(BATCH + "/cancel", status_code=200)
async def cancel_batch(request: Call) -> Batch:
    store_id, batch_id = request.id("vector_store_id"), request.id("batch_id")
    return await request.services.store_files.cancel_batch(request.project, store_id, batch_id)


@get(BATCH + "/files")
async def list_batch_files(request: Call) -> Page[StoreFile]:
    store_id, batch_id = request.id("vector_store_id"), request.id("batch_id")
    page = await _page(request, store_files.of_batches, vector_store_id=store_id, batch_id=batch_id)
    if not page.data:
        await vector_stores.batches.get(request.db, request.project, batch_id, vector_store_id=store_id)
    return page


ROUTES = [
    add_file,
    list_files,
    get_file,
    update_file,
    remove_file,
    get_content,
    create_batch,
    get_batch,
    cancel_batch,
    list_batch_files,
]
