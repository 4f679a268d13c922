from litestar import Litestar, Router
from litestar.datastructures import State

from locum.api import errors
from locum.api.call import MAX_BODY_BYTES, Call, Services
from locum.api.routes import (
    assistants,
    browsing,
    console,
    files,
    flows,
    health,
    messages,
    metrics,
    models,
    projects,
    runs,
    store_files,
    threads,
    trace,
    uploads,
    usage,
    vector_stores,
)

_OPENAI = (assistants, threads, messages, runs, models, files, uploads, vector_stores, store_files)
_OURS = (
    projects,
    usage,
    browsing,
    trace,
    flows,
)


def create(services: Services) -> Litestar:
    routes = [route for resource in (*_OPENAI, *_OURS) for route in resource.ROUTES]
    return Litestar(
        [*health.ROUTES, *metrics.ROUTES, *console.ROUTES, Router("/v1", route_handlers=routes)],
        request_class=Call,
        request_max_body_size=MAX_BODY_BYTES,
        state=State({"services": services}),
        exception_handlers={Exception: errors.respond},
        openapi_config=None,
        logging_config=None,
    )
