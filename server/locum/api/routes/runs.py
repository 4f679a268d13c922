from collections.abc import Awaitable, Callable
from functools import partial

from litestar import get, post
from litestar.response.base import ASGIResponse
from msgspec.json import encode

from locum.api.call import Call
from locum.api.sse import EventStream
from locum.domain.common import MetadataChange, Page
from locum.domain.errors import RequestError
from locum.domain.runs import NewRun, NewThreadAndRun, Run, Step, ToolOutputs
from locum.engine.events import Feed
from locum.store import runs, steps, threads

ALL = "/threads/{thread_id:str}/runs"
ONE = ALL + "/{run_id:str}"


_PASSAGES = "step_details.tool_calls[*].file_search.results[*].content"


def _wants_passages(request: Call) -> bool:
    query = request.query_params
    included = {*query.getall("include[]", []), *query.getall("include", [])}
    if included - {_PASSAGES}:
        raise RequestError(
            f"Invalid 'include': the one supported value is '{_PASSAGES}'.",
            param="include",
            code="invalid_value",
        )
    return bool(included)


async def _run_or_stream(
    request: Call, stream: bool, start: Callable[[Feed | None], Awaitable[Run]]
) -> ASGIResponse:
    with_passages = _wants_passages(request)
    if not stream:
        return ASGIResponse(body=encode(await start(None)), media_type="application/json")
    feed = Feed()
    await start(feed)
    return EventStream(feed, with_passages=with_passages)


@post(ALL)
async def create_run(request: Call) -> ASGIResponse:
    thread_id, body = request.id("thread_id"), await request.parse(NewRun)
    start = partial(request.services.runs.create, request.project, thread_id, body)
    return await _run_or_stream(request, body.stream, start)


@post("/threads/runs")
async def create_thread_and_run(request: Call) -> ASGIResponse:
    body = await request.parse(NewThreadAndRun)
    start = partial(request.services.runs.create_with_thread, request.project, body)
    return await _run_or_stream(request, body.stream, start)


@post(ONE + "/submit_tool_outputs")
async def submit_tool_outputs(request: Call) -> ASGIResponse:
    thread_id, run_id, body = request.id("thread_id"), request.id("run_id"), await request.parse(ToolOutputs)
    start = partial(request.services.runs.submit, request.project, thread_id, run_id, body.tool_outputs)
    return await _run_or_stream(request, body.stream, start)


@post(ONE + "/cancel", status_code=200)
async def cancel_run(request: Call) -> Run:
    return await request.services.runs.cancel(request.project, request.id("thread_id"), request.id("run_id"))


@get(ALL)
async def list_runs(request: Call) -> Page[Run]:
    thread_id = request.id("thread_id")
    page = await runs.table.page(request.db, request.project, request.page(), thread_id=thread_id)
    if not page.data:
        await threads.table.get(request.db, request.project, thread_id)
    return page


@get(ONE)
async def get_run(request: Call) -> Run:
    thread_id, run_id = request.id("thread_id"), request.id("run_id")
    return await runs.table.get(request.db, request.project, run_id, thread_id=thread_id)


@post(ONE, status_code=200)
async def update_run(request: Call) -> Run:
    thread_id, run_id = request.id("thread_id"), request.id("run_id")
    changes = await request.changes(MetadataChange)
    return await runs.table.update(request.db, request.project, run_id, changes.fields(), thread_id=thread_id)


@get(ONE + "/steps")
async def list_steps(request: Call) -> Page[Step]:
    thread_id, run_id = request.id("thread_id"), request.id("run_id")
    page = await steps.table.page(
        request.db, request.project, request.page(), run_id=run_id, thread_id=thread_id
    )
    if not page.data:
        await runs.table.get(request.db, request.project, run_id, thread_id=thread_id)
    if not _wants_passages(request):
        page.data = [step.without_passages() for step in page.data]
    return page


@get(ONE + "/steps/{step_id:str}")
async def get_step(request: Call) -> Step:
    thread_id, run_id, step_id = request.id("thread_id"), request.id("run_id"), request.id("step_id")
    step = await steps.table.get(request.db, request.project, step_id, run_id=run_id, thread_id=thread_id)
    return step if _wants_passages(request) else step.without_passages()


ROUTES = [
    create_run,
    create_thread_and_run,
    submit_tool_outputs,
    cancel_run,
    list_runs,
    get_run,
    update_run,
    list_steps,
    get_step,
]
