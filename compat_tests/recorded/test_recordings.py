"""Our fields, defaults, error texts and event order, against traffic recorded with the hosted API."""

import pytest

from compat_tests.recorded.differences import is_allowed, replayed_exchanges
from compat_tests.recorded.recordings import find, objects_in, recordings
from compat_tests.recorded.replay import replaying

pytestmark = pytest.mark.skipif(not recordings(), reason="LOCUM_REFERENCE_DATA is unset")

STREAM = "dotnet_Assistants_StreamingToolCall"
ERROR = "ruby_run_steps_retrieve"


def faults(name, target, **options):
    recording = recordings()[name]
    if not target.scripted and find(recording.exchanges, object="thread.run"):
        pytest.skip("a recorded run needs the scripted model")
    with replaying(recording, target, **options) as replay:
        return [
            f"{difference.place} was {difference.recorded!r}, is {difference.ours!r}"
            f" in {exchange['request']['method']} {exchange['request']['path']}"
            for exchange, difference in replay.differences()
            if not is_allowed(difference, exchange, recording)
        ]


@pytest.mark.parametrize("name", [name for name, each in recordings().items() if replayed_exchanges(each)])
def test_we_answer_as_the_hosted_api_did(name, target):
    found = faults(name, target)
    assert not found, "\n".join(found)


def without_field(name):
    def spoil(response):
        for found in list(objects_in(response)):
            found.pop(name, None)

    return spoil


def with_field(kind, name, value):
    def spoil(response):
        for found in find(response, **kind):
            found[name] = value

    return spoil


def without_event(name):
    def spoil(response):
        response["events"] = [event for event in response.get("events", []) if event["event"] != name]

    return spoil


def with_first_events_swapped(response):
    if events := response.get("events"):
        events[:2] = events[1], events[0]


RUN = {"object": "thread.run"}
SPOILED = {
    "a missing field": (
        STREAM,
        without_field("last_error"),
        "thread.run:.last_error was None, is '<absent>'",
    ),
    "a missing field in a delta": (
        STREAM,
        without_field("index"),
        "thread.message.delta:.delta.content[].index",
    ),
    "a stray field": (STREAM, with_field(RUN, "epoch", 1), "thread.run:.epoch"),
    "another default": (STREAM, with_field(RUN, "top_p", 0.9), "thread.run:.top_p was 1.0, is 0.9"),
    "another type": (STREAM, with_field(RUN, "created_at", 1.5), "thread.run:.created_at"),
    "another id": (STREAM, with_field(RUN, "assistant_id", "asst_" + "x" * 24), "thread.run:.assistant_id"),
    "a missing event": (STREAM, without_event("thread.run.step.in_progress"), "events was"),
    "missing deltas": (STREAM, without_event("thread.run.step.delta"), "events was"),
    "events out of order": (STREAM, with_first_events_swapped, "event was 'thread.created'"),
    "another error text": (
        ERROR,
        with_field({"type": "invalid_request_error"}, "message", "No"),
        "body:.error.message",
    ),
}


@pytest.mark.parametrize("fault", SPOILED)
def test_the_comparison_notices(fault, target):
    name, spoil, report = SPOILED[fault]
    assert any(found.startswith(report) for found in faults(name, target, spoil=spoil))
