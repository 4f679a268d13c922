from litestar import get

from locum.api.call import Call
from locum.domain.browsing import NamedStoreFile, ThreadSearch, ThreadSummary
from locum.domain.common import Page
from locum.domain.vector_stores import StoreFileQuery
from locum.store import browsing, vector_stores


@get("/locum/threads")
async def find_threads(request: Call) -> Page[ThreadSummary]:
    request.auth.require_inspection("Listing threads")
    return await browsing.find_threads(request.db, request.project, request.options(ThreadSearch))


@get("/locum/vector_stores/{vector_store_id:str}/files")
async def list_named_files(request: Call) -> Page[NamedStoreFile]:
    store_id, query = request.id("vector_store_id"), request.options(StoreFileQuery)
    await vector_stores.table.get(request.db, request.project, store_id)
    only = {"status": query.filter} if query.filter else None
    return await browsing.named_store_files.page(
        request.db, request.project, query, only=only, vector_store_id=store_id
    )


ROUTES = [find_threads, list_named_files]
