"""Flows, and the steering of their runs."""

from litestar import delete, get, post
from msgspec import Struct

from locum.api import parsing
from locum.api.call import Call
from locum.domain.common import Deleted, Page
from locum.domain.flows import Change, Draft, Flow, NewDraft, NewSource, Report, ShownFlowRun, Title, Version
from locum.domain.runs import Run
from locum.services.flow_runs import Address
from locum.store import flows

ALL = "/locum/flows"
ONE = ALL + "/{flow_id:str}"
RUN = "/locum/threads/{thread_id:str}/runs/{run_id:str}"


class _AtVersion(Struct):
    version: Version | None = None


class _IfVersion(Struct):
    if_version: Version | None = None


class _Naming(Struct):
    name: Title | None = None


@post(ALL, status_code=200)
async def create_flow(request: Call) -> Flow:
    return await request.services.flows.create(request.project, await request.object())


@get(ALL)
async def list_flows(request: Call) -> Page[Flow]:
    return await flows.table.page(request.db, request.project, request.page())


@post(ALL + "/validate", status_code=200)
async def validate_flow(request: Call) -> Report:
    fields = await request.object()
    flow_id = fields.get("id")
    return await request.services.flows.report(
        request.project, fields, flow_id if isinstance(flow_id, str) else None
    )


@post(ALL + "/draft", status_code=200)
async def draft_flow(request: Call) -> Draft:
    return await request.services.drafts.draft(request.project, await request.parse(NewDraft))


@get(ONE)
async def get_flow(request: Call) -> Flow:
    version = request.options(_AtVersion).version
    return await request.services.flows.get(request.project, request.id("flow_id"), version)


@post(ONE, status_code=200)
async def update_flow(request: Call) -> Flow:
    flow_id, fields = request.id("flow_id"), await request.object()
    version = parsing.parse({"if_version": fields.pop("if_version", None)}, _IfVersion).if_version
    return await request.services.flows.update(request.project, flow_id, fields, version)


@delete(ONE, status_code=200)
async def delete_flow(request: Call) -> Deleted:
    flow_id = request.id("flow_id")
    await request.services.flows.delete(request.project, flow_id)
    return Deleted(flow_id, "locum.flow.deleted")


def _address(request: Call) -> Address:
    return Address(request.project, request.id("thread_id"), request.id("run_id"))


async def _change(request: Call) -> Change:
    """Inside these fields a null is the client's own data."""
    fields = await request.object()
    change = parsing.parse(fields, Change)
    for name in fields.keys() & {"output", "settings", "inputs"}:
        setattr(change, name, fields[name])
    return change


@get(RUN + "/flow")
async def get_flow_run(request: Call) -> ShownFlowRun:
    return await request.services.flow_runs.show(_address(request))


@post(RUN + "/pause", status_code=200)
async def pause_run(request: Call) -> ShownFlowRun:
    return await request.services.flow_runs.pause(_address(request))


@post(RUN + "/resume", status_code=200)
async def resume_run(request: Call) -> ShownFlowRun:
    return await request.services.flow_runs.resume(_address(request))


@post(RUN + "/edit", status_code=200)
async def edit_run(request: Call) -> ShownFlowRun:
    return await request.services.flow_runs.edit(_address(request), await _change(request))


@post(RUN + "/sources", status_code=200)
async def add_source(request: Call) -> ShownFlowRun:
    return await request.services.flow_runs.add_source(_address(request), await request.parse(NewSource))


@post(RUN + "/rerun", status_code=200)
async def rerun(request: Call) -> Run:
    return await request.services.flow_runs.rerun(_address(request), await _change(request))


@post(RUN + "/save", status_code=200)
async def save_run(request: Call) -> Flow:
    return await request.services.flow_runs.save(_address(request), (await request.parse(_Naming)).name)


ROUTES = [
    *(create_flow, list_flows, validate_flow, draft_flow, get_flow, update_flow, delete_flow),
    *(get_flow_run, pause_run, resume_run, edit_run, add_source, rerun, save_run),
]
