"""Every way in which Locum may differ from the recordings. docs/compatibility.md gives the reasons."""

import re
from collections.abc import Callable
from itertools import takewhile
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
    Allowed("vector_store.file:.(usage_bytes|chunking_strategy|attributes)", ABSENT),
    # A field of the API's first version, which the hosted API let slip when a message was updated.
    Allowed("thread.message:.file_ids", [], ABSENT),
    # The SDK's types need a string.
    Allowed("thread.run:.instructions", None, ""),
    Allowed("vector_store:.name", None, ""),
    # The hosted API left a cell's value out of its outputs.
    Allowed("thread.run.step:.step_details.tool_calls[].code_interpreter.outputs", []),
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
        "file:.expires_at",
        "thread:.tool_resources",
        "vector_store:.description",
        "thread.run:.parallel_tool_calls",
        "thread.run*:.usage.(prompt_token_details|completion_tokens_details)",
    )
]

# A replay can hold the model back, but not the queue or the indexing of files.
FURTHER_ALONG = [
    Allowed("thread.run:.status", "queued", "in_progress", _reads_a_queued_run),
    Allowed("thread.run:.started_at", None, when=_reads_a_queued_run),
    Allowed("vector_store.file:.status", "in_progress", "completed", _is_a_read),
]

# In these the hosted API listed a batch's files in no fixed order, or left out stores that it had just made.
UNRELIABLE_LISTS = {
    "dotnet_VectorStores_CanEnumerateVectorStores",
    "dotnet_VectorStores_CanRehydrateGetVectorStoreFilesInBatchPagination",
    "dotnet_VectorStores_CanTestGetVectorStoreFilesInBatchCollectionOptions",
}


def _is_only_a_markers_number(difference):
    """The 4 in 【4:0†name】 is a position in the hosted model's prompt. Locum numbers a run's searches."""
    texts = difference.recorded, difference.ours
    if not all(isinstance(text, str) and "【" in text for text in texts):
        return False
    return len({re.sub(r"【\d+:", "【:", text) for text in texts}) == 1


def drop_repeated_results(recorded):
    """A file that is in both the assistant's and the thread's store was found twice. Locum finds it once."""
    for call in find(recorded, type="file_search"):
        if results := call.get("file_search", {}).get("results"):
            results[:] = {(found["file_id"], str(found.get("content"))): found for found in results}.values()


def is_allowed(difference, exchange, recording):
    allowed = DELIBERATE + ADDED_LATER_BY_THE_HOSTED_API + FURTHER_ALONG
    is_listed = any(one.covers(difference, exchange, recording) for one in allowed)
    return is_listed or _is_only_a_markers_number(difference)


def _lists_no_code(exchange):
    """The listed cells read the hosted API's own files, so they cannot give the same outputs here."""
    return not any("id" in call for call in find(exchange["response"].get("body"), type="code_interpreter"))


def replayed_exchanges(recording):
    """Leaves out what predates version 2, has no request or failed there, and stops where code is listed."""
    return [
        exchange
        for exchange in takewhile(_lists_no_code, recording.exchanges)
        if not recording.is_before("2024-04")
        and exchange["request"]
        and exchange["response"]["status"] != 500
        and not (recording.name in UNRELIABLE_LISTS and _is_a_read(exchange, recording))
    ]
