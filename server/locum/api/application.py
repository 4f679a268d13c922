from litestar import Litestar, Router
from litestar.datastructures import State

from locum.api import errors
from locum.api.call import MAX_BODY_BYTES, Call, Services
from locum.api.routes import (
    assistants,
    files,
    health,
    messages,
    models,
    runs,
    store_files,
    threads,
    uploads,
    vector_stores,
)


def create(services: Services) -> Litestar:
    resources = (assistants, threads, messages, runs, models, files, uploads, vector_stores, store_files)
    return Litestar(
        [*health.ROUTES, Router("/v1", route_handlers=[route for r in resources for route in r.ROUTES])],
        request_class=Call,
        request_max_body_size=MAX_BODY_BYTES,
        state=State({"services": services}),
        exception_handlers={Exception: errors.respond},
        openapi_config=None,
        logging_config=None,
    )
