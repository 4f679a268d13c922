"""Another project's id gets what a missing id gets, in every place of every route.

The cases are generated, so a new route or field is tried as soon as it exists. If one fails for want of
an object or a valid body, add a property to `World` or a line to a table here.
"""

import json
import re
from dataclasses import dataclass, replace

import httpx2
import pytest

from locum.domain.flows import Document
from tests.hosting.route_table import CURSORS, Slot, filled, routes, smallest, with_each_slot
from tests.hosting.scenes import Team, bearer, new_key, ok
from tests.hosting.worlds import EndedFlow, PausedFlow, World
from tests.support.model import calls, says, sensible

# Routes that leave it to a service to parse their bodies.
ROUTES = routes(bodies={f"POST /v1/locum/flows{rest}": Document for rest in ("", "/validate", "/{flow_id}")})
THEIR_MARK = "confidential"
HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
DRAFT = {"nodes": [{"id": "a", "type": "template", "template": "words"}]}

OPEN = {"GET /healthz", "GET /readyz", "GET /console", "GET /console/{name}"}
FOR_ADMINS = re.compile(r"/v1/locum/(keys|projects)|/metrics")
# Path parameters that name nothing of a project's.
NOT_OBJECTS = {"name": "scripted", "deployment": "scripted"}
# Places where even the caller's own id is not looked up.
UNUSED = {
    "GET /v1/locum/threads params before",
    "POST /v1/locum/flows/validate json nodes.vector_store_ids",
}
# By the end of a path, for routes that need a run of another kind.
WORLDS = {"/rerun": EndedFlow} | dict.fromkeys(
    ("/flow", "/pause", "/resume", "/edit", "/sources", "/save"), PausedFlow
)
# What a struct needs beyond its required fields.
EXTRAS = {
    "AssistantSettings": {"model": "gpt-4o"},
    "NewFile": {"purpose": "assistants"},
    "NewUpload": {"purpose": "assistants"},
    "NewThreadAndRun": {"instructions": "words"},
    "Attachment": {"tools": [{"type": "file_search"}]},
    "Extension": {"architecture": "flow"},
    "NewSource": {"text": "words"},
    "Change": {"node": "words", "settings": {"label": "words"}},
    "AttributesChange": {"attributes": {"a": 1}},
}
# Bodies that no struct describes.
RAW_BODIES = {
    "POST /v1/chat/completions": {"json": HELLO},
    "POST /v1/deployments/{deployment}/chat/completions": {"json": HELLO},
    "POST /v1/files": {"files": {"file": ("a.txt", b"words")}, "data": {"purpose": "assistants"}},
    "POST /v1/uploads/{upload_id}/parts": {"files": {"data": b"words"}},
    "POST /v1/vector_stores/{vector_store_id}/file_batches": {"json": {"file_ids": [Slot("file_id")]}},
}


@dataclass(frozen=True)
class Case:
    place: str
    path: dict
    options: dict


def plain_case(route):
    path = {name: NOT_OBJECTS.get(name) or Slot(name) for name in route.parameters}
    assert str(route) in RAW_BODIES or not route.reads_raw_body, "Give it a line in RAW_BODIES"
    body = {"json": smallest(next(iter(route.body)), EXTRAS)} if route.body else {}
    return Case("nowhere", path, RAW_BODIES.get(str(route), body))


def cases(route):
    plain = plain_case(route)
    tried = {name: Slot(name, is_tried=True) for name in route.parameters if name not in NOT_OBJECTS}
    for name, slot in tried.items():
        yield replace(plain, place=f"path {name}", path=plain.path | {name: slot})
    if len(tried) > 1:
        yield replace(plain, place="the whole path", path=plain.path | tried)
    for option, kinds in (("json", route.body), ("params", route.query)):
        for kind in kinds:
            for place, template in with_each_slot(kind, EXTRAS):
                yield replace(
                    plain, place=f"{option} {'.'.join(place)}", options=plain.options | {option: template}
                )


class Trial:
    """Sends a route's cases with our key."""

    def __init__(self, server, route, ours, theirs):
        self._root = server.url.removesuffix("/v1")
        self._route = route
        self._ours = ours
        self._theirs = theirs
        self._unspoilt = None

    def send(self, case, whose):
        """Returns the outcome, without what differs between any two requests."""
        # A write gets objects that no earlier write has changed.
        is_read = self._route.method == "GET"
        world = self._ours if is_read else self._unspoilt or self._ours.another()
        sent = []

        def id_for(slot):
            id_ = self._id(world if whose == "ours" or not slot.is_tried else self._theirs, slot.name)
            sent.append(f"{id_[:-6]}000000" if whose == "missing" and slot.is_tried else id_)
            return sent[-1]

        url = self._root + self._route.path.format(**filled(case.path, id_for))
        response = world.team.request(self._route.method, url, **filled(case.options, id_for))
        self._unspoilt = world if response.is_error else None
        text = response.text + self._end_of_run(response)
        for secret in {THEIR_MARK, *self._theirs.ids()} - {*sent}:
            assert secret not in text, f"{case.place} shows what belongs to another project"
        for id_ in sent:
            text = text.replace(id_, "ID")
        return response.status_code, re.sub(r"(?<=[_-])[A-Za-z0-9]{22,}|\d{10}(\.\d+)?", "…", text)

    def _id(self, world, name):
        if name not in CURSORS:
            return getattr(world, name)
        path = filled(plain_case(self._route).path, lambda slot: getattr(world, slot.name))
        return ok(world.team.request("GET", self._root + self._route.path.format(**path)))["data"][0]["id"]

    def _end_of_run(self, response):
        """An id that is accepted unchecked must still lead nowhere when the run comes to use it."""
        if response.text.startswith('{"object":"locum.flow",'):
            world = World(self._ours.team, "ordinary")
            run = world.run(response.json()["id"])
            answer = ok(world.team.request("GET", f"/threads/{run.thread_id}/messages"))["data"][0]["content"]
            return f"{run.status} {run.last_error} {answer}"
        if not response.text.startswith('{"object":"thread.run"') or response.json()["status"] != "queued":
            return ""
        run = self._ours.team.client.beta.threads.runs.poll(
            response.json()["id"], response.json()["thread_id"]
        )
        return f"{run.status} {run.last_error}"


@pytest.fixture(scope="module")
def all_worlds(replicas, shared_model):
    """Ours and theirs, of each kind."""
    shared_model.reset()
    shared_model.behaviour = lambda request: calls(("weather", {"city": "Oslo"}), before=["Let me see."])
    teams = {mark: Team(replicas[0], may_inspect=True) for mark in ("ordinary", THEIR_MARK)}
    return {
        kind: [kind(team, mark).whole() for mark, team in teams.items()]
        for kind in (EndedFlow, PausedFlow, World)
    }


@pytest.fixture(scope="module")
def worlds(all_worlds):
    return all_worlds[World]


@pytest.fixture(scope="module")
def their_rows(cluster, replicas, worlds):
    """But for usage, which is summed up in the background."""
    url = replicas[0].settings["database_url"]
    tables = cluster.fetch(
        url,
        """SELECT table_name FROM information_schema.columns JOIN pg_tables ON tablename = table_name
        WHERE column_name = 'project_id' AND table_name NOT LIKE 'usage%'""",
    )
    rows = " UNION ALL ".join(f"SELECT t::text FROM {name} t WHERE project_id = p.id" for (name,) in tables)
    query = f"SELECT row FROM projects p, LATERAL ({rows}) AS rows (row) WHERE name = $1 ORDER BY 1"
    return lambda: cluster.fetch(url, query, worlds[1].project)


@pytest.mark.parametrize("route", [route for route in ROUTES if str(route) not in OPEN], ids=str)
def test_another_projects_id_is_a_missing_id(route, server, model, all_worlds, their_rows):
    model.behaviour = lambda request: (
        says(json.dumps(DRAFT)) if "response_format" in request else sensible(request)
    )
    kind = WORLDS.get("/" + route.path.rpartition("/")[2], World)
    trial, before = Trial(server, route, *all_worlds[kind]), their_rows()
    is_for_admins = FOR_ADMINS.match(route.path)
    status, said = trial.send(plain_case(route), "ours")
    assert status == (403 if is_for_admins else 200), said
    for case in cases(route):
        foreign, missing = trial.send(case, "theirs"), trial.send(case, "missing")
        assert foreign == missing, case.place
        assert missing[0] < 500, case.place
        if not is_for_admins and f"{route} {case.place}" not in UNUSED:
            assert trial.send(case, "ours") != missing, f"{case.place} proves nothing"
    assert THEIR_MARK not in json.dumps(model.requests)
    assert their_rows() == before


def test_no_route_answers_without_a_key_but_the_open_ones(server):
    with httpx2.Client(base_url=server.url.removesuffix("/v1")) as http:
        answers = {str(r): http.request(r.method, re.sub(r"{\w+}", "x", r.path)).status_code for r in ROUTES}
    assert {route for route, status in answers.items() if status != 401} == OPEN


def test_a_gateway_key_learns_no_threads_id_from_any_route(server, worlds):
    world, secret = worlds[1], new_key(server, role="gateway")["secret"]
    for route in ROUTES:
        if route.method == "GET" and "thread_id" not in route.parameters:
            path = filled(plain_case(route).path, lambda slot: getattr(world, slot.name))
            url = server.url.removesuffix("/v1") + route.path.format(**path)
            response = server.http.get(url, headers=bearer(secret, x_locum_project=world.project))
            assert not re.search(r"thread_[A-Za-z0-9]{24}", response.text), route


def test_a_deleted_object_is_no_cursor_in_another_project(worlds):
    ours, theirs = (world.team for world in worlds)
    deleted = World(theirs, THEIR_MARK).assistant_id
    theirs.client.beta.assistants.delete(deleted)
    statuses = [team.request("GET", f"/assistants?after={deleted}").status_code for team in (theirs, ours)]
    assert statuses == [200, 404]


def test_the_cases_reach_into_bodies_and_queries():
    places = {f"{route} {case.place}" for route in ROUTES for case in cases(route)}
    assert places >= {
        "POST /v1/threads/runs json thread.messages.content.image_file.file_id",
        "POST /v1/assistants/{assistant_id} json tool_resources.file_search.vector_stores.file_ids",
        "GET /v1/threads/{thread_id}/messages params run_id",
        "GET /v1/vector_stores/{vector_store_id}/files params before",
    }
