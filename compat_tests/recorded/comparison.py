"""Finds every difference between a recorded response and ours, apart from what chance decides."""

import re
from dataclasses import dataclass
from itertools import groupby

from compat_tests.recorded.recordings import find

ID = re.compile(
    r"\b(asst_|thread_|msg_|run_|step_|call_|file-|vs_|vsfb_|upload_|part_)(?:ibj_)?[A-Za-z0-9]{22,}\b"
)
MEASURED = re.compile(r"\.(usage\..*_tokens|usage_bytes|score)$")
HEADERS = ("content-type", "openai-version")
CLOCK_SLACK = 5
ABSENT = "<absent>"


@dataclass(frozen=True)
class Difference:
    place: str
    """The innermost object's type, then the fields below it, as in `thread.run:.usage.total_tokens`."""
    recorded: object
    ours: object


class Ids(dict):
    """Our id for each recorded one."""

    def translate(self, text):
        return ID.sub(lambda found: self.get(found[0], found[0]), text)

    def pair(self, recorded, ours):
        """Takes a recorded id, on first sight, to mean ours if that is of its kind and still free."""
        theirs, mine = ID.fullmatch(recorded), ID.fullmatch(ours)
        if theirs and mine and theirs[1] == mine[1] and ours not in self.values():
            self.setdefault(recorded, ours)


def compare_responses(recorded, ours, ids):
    if recorded["status"] != ours["status"]:
        yield Difference("status", recorded["status"], (ours["status"], ours.get("body")))
        return
    for name in HEADERS:
        if name in recorded["headers"]:
            yield from compare(recorded["headers"][name], ours["headers"].get(name, ABSENT), ids, name)
    if "events" in recorded:
        yield from _compare_events(recorded["events"], ours.get("events", []), ids)
    elif isinstance(recorded["body"], dict):
        yield from compare(recorded["body"], ours["body"], ids, "body:")


def compare(recorded, ours, ids, place):
    if isinstance(recorded, dict) and isinstance(ours, dict):
        yield from _compare_objects(recorded, ours, ids, place)
    elif isinstance(recorded, list) and isinstance(ours, list) and len(recorded) == len(ours):
        for theirs, mine in zip(recorded, ours, strict=True):
            yield from compare(theirs, mine, ids, f"{place}[]")
    elif isinstance(recorded, str) and isinstance(ours, str):
        ids.pair(recorded, ours)
        if ids.translate(recorded) != ours:
            yield Difference(place, ids.translate(recorded), ours)
    elif type(recorded) is not type(ours) or (recorded != ours and not MEASURED.search(place)):
        yield Difference(place, recorded, ours)


def _compare_objects(recorded, ours, ids, place):
    place = f"{recorded['object']}:" if "object" in recorded else place
    for name in recorded | ours:
        theirs, mine = recorded.get(name, ABSENT), ours.get(name, ABSENT)
        if not (name.endswith("_at") and type(theirs) is type(mine) is int):
            yield from compare(theirs, mine, ids, f"{place}.{name}")
        elif name == "expires_at" and recorded["object"] != "thread.run.step":
            lifetimes = theirs - recorded["created_at"], mine - ours.get("created_at", 0)
            if abs(lifetimes[0] - lifetimes[1]) > CLOCK_SLACK:
                yield Difference(f"{place}.lifetime", *lifetimes)


def _compare_events(recorded, ours, ids):
    recorded, ours = _join_deltas(recorded), _join_deltas(ours)
    if len(recorded) != len(ours):
        yield Difference("events", [name for name, _ in recorded], [name for name, _ in ours])
        return
    for (their_name, theirs), (my_name, mine) in zip(recorded, ours, strict=True):
        if their_name != my_name:
            yield Difference("event", their_name, my_name)
        yield from compare(theirs, mine, ids, f"{their_name}:")


def _join_deltas(events):
    """Where text is cut is chance. A series of deltas becomes its forms, in order, and its whole text."""
    joined = []
    for name, series in groupby(events, lambda event: event["event"]):
        if name.endswith(".delta"):
            pieces = []
            # No recording has a cell's outputs, which the specification lets stream.
            deltas = (event["data"] for event in series if not find(event["data"], type="logs"))
            forms = [form for form, _ in groupby(_take_text(delta, pieces) for delta in deltas)]
            joined.append((name, {"forms": forms, "text": "".join(pieces)}))
        else:
            joined += [(name, event["data"]) for event in series]
    return joined


def _take_text(value, pieces, name=None):
    if isinstance(value, dict):
        return {name: _take_text(inner, pieces, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_take_text(inner, pieces) for inner in value]
    if name in ("value", "arguments", "input") and value:
        pieces.append(value)
        return "<text>"
    return value
