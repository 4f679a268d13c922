"""Keeping flows, and pinning one for a run."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from locum.agents.flows import bundled, checking
from locum.agents.flows.plan import Plan
from locum.domain.assistants import Extension
from locum.domain.errors import Conflict, NotFound, RequestError
from locum.domain.flows import (
    MAX_DOCUMENT_BYTES,
    RESEARCH,
    Document,
    Flow,
    FlowRun,
    InvalidFlow,
    Problem,
    Report,
    budget_of,
    merged,
)
from locum.store import flows
from locum.store.database import Database

_SHOWN_ONLY = {"object", *Flow.__struct_fields__} - {*Document.__struct_fields__}


class Flows:
    def __init__(self, db: Database, most_passes: int) -> None:
        self.most_passes = most_passes
        self._db = db

    async def create(self, project: int, fields: Mapping[str, Any]) -> Flow:
        document, _, calls = await self.accept(project, fields, None)
        return await flows.insert(self._db, project, document, calls)

    async def get(self, project: int, id: str, version: int | None = None) -> Flow:
        if id == RESEARCH:
            document = bundled.research()
            calls = Plan(document, {}).max_model_calls
            flow = Flow(
                **asdict(document), id=id, version=1, created_at=0, updated_at=0, max_model_calls=calls
            )
        else:
            flow = await flows.table.get(self._db, project, id)
        if version is None or version == flow.version:
            return flow
        if older := await flows.at_version(self._db, project, id, version):
            return older
        raise NotFound(f"The flow '{id}' has no version {version}.")

    async def update(self, project: int, id: str, fields: Mapping[str, Any], if_version: int | None) -> Flow:
        _refuse_bundled(id)
        while True:
            old = await flows.table.get(self._db, project, id)
            if if_version not in (None, old.version):
                raise Conflict(f"The flow has changed: it is at version {old.version}.", param="if_version")
            document, _, calls = await self.accept(project, merged(old, fields), id)
            if new := await flows.replace_if_newest(self._db, project, old, document, calls):
                return new

    async def delete(self, project: int, id: str) -> None:
        _refuse_bundled(id)
        await flows.table.delete(self._db, project, id)

    async def report(self, project: int, fields: Mapping[str, Any], id: str | None) -> Report:
        try:
            document = parsed(fields)
        except InvalidFlow as invalid:
            return Report(False, invalid.problems)
        return await self._check(document, id, await self._sub_flows(project, document, {}))

    async def accept(
        self,
        project: int,
        fields: Mapping[str, Any],
        id: str | None,
        pinned: Mapping[str, Document] | None = None,
    ) -> tuple[Document, dict[str, Document], int]:
        """The document, its sub-flows and its most model calls. Raises `InvalidFlow`."""
        document = parsed(fields)
        sub_flows = await self._sub_flows(project, document, pinned or {})
        report = await self._check(document, id, sub_flows)
        if report.problems:
            raise InvalidFlow(report.problems)
        return document, sub_flows, report.max_model_calls or 0

    async def check_named(self, project: int, extension: Extension) -> None:
        """For an assistant. Its runs may yet give the inputs that it leaves out."""
        flow = await self._named(project, extension)
        await inputs_for(flow, extension.inputs or {}, "locum.inputs", is_whole=False)

    async def pin(self, project: int, extension: Extension) -> FlowRun | None:
        """None for another architecture. A flow is checked again: a sub-flow may have changed or gone."""
        if extension.architecture != "flow":
            return None
        flow = await self._named(project, extension)
        document, sub_flows, _ = await self.accept(project, msgspec.to_builtins(flow), flow.id)
        return FlowRun(
            flow_id=flow.id,
            version=flow.version,
            document=document,
            sub_flows=sub_flows,
            inputs=await inputs_for(document, extension.inputs or {}, "locum.inputs"),
            budget=budget_of(document.budget, extension.budget),
        )

    async def _named(self, project: int, extension: Extension) -> Flow:
        if not extension.flow_id:
            raise RequestError.missing("locum.flow_id")
        return await self.get(project, extension.flow_id)

    async def _check(self, document: Document, id: str | None, sub_flows: Mapping[str, Document]) -> Report:
        return await asyncio.to_thread(checking.check, document, id, sub_flows, self.most_passes)

    async def _sub_flows(
        self, project: int, document: Document, pinned: Mapping[str, Document]
    ) -> dict[str, Document]:
        found, wanted = dict(pinned), document.flow_ids
        while (wanted := wanted - found.keys()) and len(found) <= checking.MAX_SUB_FLOWS:
            level = await flows.documents(self._db, project, sorted(wanted)[: checking.MAX_SUB_FLOWS + 1])
            found |= level | ({RESEARCH: bundled.research()} if RESEARCH in wanted else {})
            wanted = {flow_id for inner in level.values() for flow_id in inner.flow_ids}
        return found


async def inputs_for(
    document: Document, given: Mapping[str, Any], param: str, *, is_whole: bool = True
) -> dict[str, Any]:
    try:
        return await asyncio.to_thread(checking.inputs_for, document, given, is_whole=is_whole)
    except ValueError as error:
        raise RequestError(f"Invalid '{param}': {error}.", param=param, code="invalid_value") from None


def _refuse_bundled(id: str) -> None:
    if id == RESEARCH:
        raise RequestError(f"The flow '{id}' comes with Locum. Save a copy of it, and change that.")


def parsed(fields: Mapping[str, Any]) -> Document:
    given = {name: value for name, value in fields.items() if name not in _SHOWN_ONLY and value is not None}
    if len(msgspec.json.encode(given)) > MAX_DOCUMENT_BYTES:
        raise InvalidFlow([Problem(f"It is larger than {MAX_DOCUMENT_BYTES >> 20} MiB.")])
    try:
        return msgspec.convert(given, Document)
    except msgspec.ValidationError as error:
        raise InvalidFlow([_misshapen(str(error), given)]) from None


def _misshapen(error: str, given: Mapping[str, Any]) -> Problem:
    what, _, path = error.partition(" - at `$.")
    what, path = what[:200].replace("Object ", "It "), path.rstrip("`")
    field = named[1] if (named := re.search(r"field `(\w+)`", what)) else None
    place = re.match(r"(nodes|edges)\[(\d+)\]\.?(\w*)", path)
    if place is None:
        return Problem(f"{what} (at {path})." if path else f"{what}.", field=path.partition(".")[0] or field)
    at, field = int(place[2]), place[3] or field
    if place[1] == "edges":
        return Problem(f"Edge {at} is not well formed. {what} (at {path}).", edge=at, field=field)
    node = given["nodes"][at]
    name = str(node.get("id", at))[:64] if isinstance(node, dict) else str(at)
    return Problem(f"Node '{name}' is not well formed. {what} (at {path}).", name, field=field)
