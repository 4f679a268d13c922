"""What Prometheus scrapes."""

import asyncio
import importlib
from contextlib import suppress

from litestar import Response, get

from locum.api.call import Call
from locum.domain.errors import Unavailable
from locum.store import lanes, store_files

_TEXT_FORMAT = "text/plain; version=0.0.4"
_DATABASE_SECONDS = 1


@get("/metrics")
async def scrape(request: Call) -> Response[bytes]:
    if request.auth.role != "metrics":
        request.auth.require_admin()
    backlog = None
    # The metrics matter most when the database is in trouble.
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_DATABASE_SECONDS):
            backlog = await lanes.count(request.db, [store_files.BULK_JOB, store_files.THREAD_JOB])
    return Response(await asyncio.to_thread(_text, backlog), media_type=_TEXT_FORMAT)


def _text(backlog: int | None) -> bytes:
    # Only a server that is scraped pays for the import.
    text: bytes = importlib.import_module("locum.telemetry.exposition").text(backlog)
    return text


ROUTES = [scrape]
