"""Every way in which Locum may differ from the recordings. docs/compatibility.md gives the reasons."""

import re
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import ANY

from compat_tests.recorded.comparison import ABSENT
from compat_tests.recorded.recordings import find


class Allowed(NamedTuple):
    place: str
    """A `*` stands for any text, and `(a|b)` for either."""
    recorded: object = ANY
    ours: object = ANY
    when: Callable = lambda exchange, recording: True

    def covers(self, difference, exchange, recording):
        pattern = re.sub(r"[.\[\]]", r"\\\g<0>", self.place).replace("*", ".*")
        return (
            re.fullmatch(pattern, difference.place)
            and (self.recorded, self.ours) == (difference.recorded, difference.ours)
            and self.when(exchange, recording)
        )


def _before_2025_09(exchange, recording):
    return recording.is_before("2025-09")


def _hit_a_token_cap(exchange, recording):
    return bool(find(exchange["response"], event="thread.message.incomplete"))


def _is_a_read(exchange, recording):
    return exchange["request"]["method"] == "GET"


def _reads_a_queued_run(exchange, recording):
    return _is_a_read(exchange, recording) and bool(find(exchange["response"], status="queued"))


DELIBERATE = [
    # Locum sends the fields of the specification as well as the recorded ones.
    Allowed("thread.message:.(status|completed_at|incomplete_at|incomplete_details|attachments)", ABSENT),
    Allowed("thread.run.step:.(expired_at|metadata)", ABSENT),
    Allowed("vector_store.file:.usage_bytes", ABSENT),
    # The SDK's types need a string.
    Allowed("thread.run:.instructions", None, ""),
    Allowed("vector_store:.name", None, ""),
    # A token cap ends a run as documented, which the one recording of it, from 2024, does not.
    Allowed("event", "thread.run.completed", "thread.run.incomplete", _hit_a_token_cap),
    Allowed(
        "thread.run:.incomplete_details.reason",
        "max_prompt_tokens",
        "max_completion_tokens",
        _hit_a_token_cap,
    ),
]

ADDED_LATER_BY_THE_HOSTED_API = [
    Allowed(place, ABSENT, when=_before_2025_09)
    for place in (
        "(assistant|thread.run):.reasoning_effort",
        "(assistant|thread.run):.tools[].function.strict",
        "thread:.tool_resources",
        "thread.run:.parallel_tool_calls",
        "thread.run*:.usage.(prompt_token_details|completion_tokens_details)",
    )
]

# A replay can hold the model back, but not the queue.
FURTHER_ALONG = [
    Allowed("thread.run:.status", "queued", "in_progress", _reads_a_queued_run),
    Allowed("thread.run:.started_at", None, when=_reads_a_queued_run),
]


def is_allowed(difference, exchange, recording):
    allowed = DELIBERATE + ADDED_LATER_BY_THE_HOSTED_API + FURTHER_ALONG
    return any(one.covers(difference, exchange, recording) for one in allowed)


def replayed_exchanges(recording):
    """Leaves out what predates version 2, has no request, failed on the hosted side, or ran code."""
    if re.search(r"file-|/files|/uploads|/vector_stores", str([e["request"] for e in recording.exchanges])):
        return []  # Locum does not store files
    return [
        exchange
        for exchange in recording.exchanges
        if not recording.is_before("2024-04")
        and exchange["request"]
        and exchange["response"]["status"] != 500
        and not any("id" in call for call in find(exchange["response"], type="code_interpreter"))
    ]
