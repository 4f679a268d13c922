from litestar import delete, get, post

from locum.api.call import Call
from locum.domain.common import Deleted, Page
from locum.domain.vector_stores import NewStore, SearchResults, StoreSearch, StoreSettings, VectorStore
from locum.store import vector_stores

ONE = "/vector_stores/{vector_store_id:str}"


@post("/vector_stores", status_code=200)
async def create_store(request: Call) -> VectorStore:
    return await request.services.vector_stores.create(request.project, await request.parse(NewStore))


@get("/vector_stores")
async def list_stores(request: Call) -> Page[VectorStore]:
    return await vector_stores.table.page(request.db, request.project, request.page())


@get(ONE)
async def get_store(request: Call) -> VectorStore:
    return await vector_stores.table.get(request.db, request.project, request.id("vector_store_id"))


@post(ONE, status_code=200)
async def update_store(request: Call) -> VectorStore:
    store_id, changes = request.id("vector_store_id"), await request.changes(StoreSettings)
    return await request.services.vector_stores.update(request.project, store_id, changes)


@delete(ONE, status_code=200)
async def delete_store(request: Call) -> Deleted:
    store_id = request.id("vector_store_id")
    await request.services.vector_stores.delete(request.project, store_id)
    return Deleted(store_id, "vector_store.deleted")


@post(ONE + "/search", status_code=200)
async def search_store(request: Call) -> SearchResults:
    store_id, search = request.id("vector_store_id"), await request.parse(StoreSearch)
    return await request.services.vector_stores.search(request.project, store_id, search)


ROUTES = [create_store, list_stores, get_store, update_store, delete_store, search_store]
