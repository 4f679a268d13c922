"""A run's trace, read afterwards or followed from any replica."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial

from litestar import get
from litestar.response.base import ASGIResponse
from litestar.response.streaming import ASGIStreamingResponse
from msgspec.json import encode

from locum.api import sse
from locum.api.call import Call
from locum.api.errors import error_body
from locum.domain.trace import TraceQuery
from locum.store import runs, trace
from locum.store.database import patiently

# Followers are few, and a notification for each entry would make every commit wait for one lock.
_LOOK_SECONDS = 0.1


@get("/locum/threads/{thread_id:str}/runs/{run_id:str}/trace")
async def get_trace(request: Call) -> ASGIResponse:
    thread_id, run_id, query = request.id("thread_id"), request.id("run_id"), request.options(TraceQuery)
    await runs.table.get(request.db, request.project, run_id, thread_id=thread_id)
    if query.stream:
        changes = _follow(request, run_id, query.after)
        return ASGIStreamingResponse(iterator=changes, headers=sse.HEADERS, media_type=sse.MEDIA_TYPE)
    page = await trace.page(request.db, request.project, run_id, query.after, query.limit)
    return ASGIResponse(body=encode(page), media_type="application/json")


async def _follow(request: Call, run_id: str, after: int) -> AsyncIterator[bytes]:
    db, project, quiet_since = request.db, request.project, time.monotonic()
    while not request.services.is_draining:
        # First, so that an ended run's last entries are in the page.
        is_final = await patiently(partial(trace.is_final, db, project, run_id))
        if is_final is None:
            yield sse.frame("error", error_body(str(runs.table.missing(run_id)), 404)) + sse.DONE
            return
        page = await patiently(partial(trace.page, db, project, run_id, after))
        if page.data or time.monotonic() - quiet_since > sse.KEEP_ALIVE_SECONDS:
            yield b"".join(sse.frame("trace.entry", encode(entry)) for entry in page.data) or sse.KEEP_ALIVE
            after, quiet_since = page.data[-1].revision if page.data else after, time.monotonic()
        if page.has_more:
            continue
        if is_final:
            yield sse.DONE
            return
        await asyncio.sleep(_LOOK_SECONDS)
    yield sse.frame("error", error_body(f"This server is shutting down. Go on with after={after}.", 503))


ROUTES = [get_trace]
