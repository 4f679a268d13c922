"""Sends a recording's requests to the server under test, with our ids in place of the recorded ones."""

import json
import re
import time
from contextlib import contextmanager

import httpx2

from compat_tests.recorded import stand_ins
from compat_tests.recorded.actor import Actor
from compat_tests.recorded.comparison import ID, Ids, compare_responses
from compat_tests.recorded.differences import drop_repeated_results, replayed_exchanges
from compat_tests.recorded.recordings import find, objects_in

# The server must not be sent to a recorded host.
WEB_ADDRESS = re.compile(r'(?<="url": ")https?://[^"]+')
UNREACHABLE_IMAGE = "https://images.invalid/image.png"
COLLECTIONS = {"asst_": "assistants", "thread_": "threads", "vs_": "vector_stores", "file-": "files"}
PATIENCE = 60


class Replay:
    def __init__(self, recording, http, actor, spoil):
        self._recording, self._http, self._actor, self._spoil = recording, http, actor, spoil
        self._ids = Ids()

    def differences(self):
        """Yields each with the exchange that showed it."""
        for original in replayed_exchanges(self._recording):
            exchange = json.loads(WEB_ADDRESS.sub(UNREACHABLE_IMAGE, json.dumps(original)))
            recorded, ours = exchange["response"], self._respond_to(exchange)
            drop_repeated_results(recorded)
            self._spoil(ours)
            if exchange["request"]["path"].removeprefix("/v1/") in COLLECTIONS.values():
                recorded, ours = _own_part(recorded, self._ids), _own_part(ours, self._ids.values())
            for difference in compare_responses(recorded, ours, self._ids):
                yield exchange, difference

    def delete_what_was_made(self):
        for made in self._ids.values():
            if collection := COLLECTIONS.get(ID.match(made)[1]):
                self._http.delete(f"/{collection}/{made}")

    def _respond_to(self, exchange):
        request, recorded = exchange["request"], exchange["response"]
        self._make_stand_ins(request)
        if "events" in recorded or (request["method"] == "GET" and _has_settled(recorded)):
            self._actor.release()
        elif request["method"] == "POST" and find(recorded, object="thread.run", status="queued"):
            self._actor.hold()
        if request["method"] == "POST" and request["path"].endswith(("/cancel", "/submit_tool_outputs")):
            self._let_work_begin(request["path"].removeprefix("/v1").rpartition("/")[0])
        if request["method"] != "GET":
            return self._send(exchange)
        return _poll(lambda: self._send(exchange), lambda ours: not _lags(ours, recorded))

    def _let_work_begin(self, path):
        """These requests met a run that had started, or a batch that had ended."""
        _poll(lambda: _read(self._http.get(self._ids.translate(path))), lambda ours: not _lags(ours, {}))

    def _make_stand_ins(self, request):
        for found in ID.finditer(json.dumps(request)):
            if found[0] not in self._ids and found[1] in COLLECTIONS:
                path, body = stand_ins.creation_of(found[0])
                self._ids[found[0]] = self._http.post(path, **body).raise_for_status().json()["id"]

    def _send(self, exchange):
        request, body = exchange["request"], stand_ins.body_of(exchange, self._recording)
        if "json" in body:
            body = {"json": json.loads(self._ids.translate(json.dumps(body["json"])))}
        url = request["path"].removeprefix("/v1") + (f"?{request['query']}" if request["query"] else "")
        headers = {name: value for name, value in request["headers"].items() if name == "openai-beta"}
        return _read(self._http.request(request["method"], self._ids.translate(url), headers=headers, **body))


def _read(response):
    read = {"status": response.status_code, "headers": dict(response.headers)}
    kind = response.headers.get("content-type", "")
    if kind.startswith("text/event-stream"):
        frames = re.findall(r"^event: (.*)\ndata: (.*)\n\n", response.text, re.MULTILINE)
        events = [
            {"event": name, "data": data if name == "done" else json.loads(data)} for name, data in frames
        ]
        return read | {"events": events}
    return read | {"body": response.json() if kind.startswith("application/json") else response.content}


def _runs(response):
    return {run["status"] for run in find(response, object="thread.run")}


def _has_settled(response):
    return bool(_runs(response) - {"queued", "in_progress"})


def _lags(ours, recorded):
    """Whether a run is behind the recorded one, or files are still being read."""
    behind = {"queued", "in_progress"} if _has_settled(recorded) else {"queued"}
    stores = [found for found in objects_in(ours) if str(found.get("object")).startswith("vector_store")]
    return bool(_runs(ours) & behind) or any(found.get("status") == "in_progress" for found in stores)


def _poll(fetch, is_ready):
    """HTTP offers no signal to wait on. Past the deadline, the comparison reports what was there."""
    deadline = time.monotonic() + PATIENCE
    while not is_ready(response := fetch()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return response


def _own_part(response, ids):
    """A project's lists also hold objects from outside the recording, which decide where a page ends."""
    page = response["body"]
    if "data" not in page:
        return response
    kinds = {name: type(page[name]) for name in ("first_id", "last_id", "has_more") if name in page}
    return response | {"body": page | kinds | {"data": [item for item in page["data"] if item["id"] in ids]}}


@contextmanager
def replaying(recording, target, spoil=lambda response: None):
    """`spoil` may change each of our responses before it is compared."""
    actor = Actor(recording)
    if target.scripted:
        target.scripted.behaviour = actor
    headers = {"authorization": f"Bearer {target.key}"}
    with httpx2.Client(base_url=target.url, headers=headers, timeout=PATIENCE) as http:
        replay = Replay(recording, http, actor, spoil)
        try:
            yield replay
        finally:
            actor.release()
            replay.delete_what_was_made()
