"""Probes. They need no key, and tell nothing but yes or no."""

from litestar import get

from locum.api.call import Call
from locum.domain.errors import Unavailable


@get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@get("/readyz")
async def is_ready(request: Call) -> dict[str, str]:
    if request.services.is_draining:
        raise Unavailable("This server is shutting down.")
    if not request.db.is_reachable:
        raise Unavailable("The database is not reachable.")
    return {"status": "ok"}


ROUTES = [is_alive, is_ready]
