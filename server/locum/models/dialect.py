"""The ways in which back ends want a request changed, each learned from a refusal."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from locum.models import turns
from locum.models.chat import ChatMessage

Body = dict[str, Any]
_Change = Callable[[Body], Body]

_UNWANTED = (
    r"unsupported|n[o']t support|unrecogni[sz]ed|unknown (?:field|param|name)|not (?:permitted|allowed)"
    r"|extra_forbidden|deprecated|cannot both"
)
# The help makes up for the last two.
_DISPENSABLE = ("top_p", "temperature", "stream_options", "parallel_tool_calls", "tool_choice")


def _without(name: str, body: Body) -> Body:
    return {key: value for key, value in body.items() if key != name}


def _with_completion_cap(body: Body) -> Body:
    return {"max_completion_tokens" if key == "max_tokens" else key: value for key, value in body.items()}


def _reshaped(reshape: Callable[[list[ChatMessage]], list[ChatMessage]], body: Body) -> Body:
    return {**body, "messages": reshape(body["messages"])}


def _with_short_ids(messages: list[ChatMessage]) -> list[ChatMessage]:
    def short(id: str) -> str:
        return hashlib.sha256(id.encode()).hexdigest()[:9]

    changed = [dict(message) for message in messages]
    for message in changed:
        if "tool_call_id" in message:
            message["tool_call_id"] = short(message["tool_call_id"])
        if "tool_calls" in message:
            message["tool_calls"] = [{**call, "id": short(call["id"])} for call in message["tool_calls"]]
    return changed


_CHANGES: dict[str, _Change] = {
    r"max_completion_tokens.{0,3} instead": _with_completion_cap,
    r"roles must alternate|expected last role|must (?:start|begin) with a user": partial(
        _reshaped, turns.alternating
    ),
    r"system (?:role|messages?) (?:is |are )?not supported|support 'system'": partial(
        _reshaped, turns.without_system
    ),
    r"call.ids?\b.*length (?:of )?9": partial(_reshaped, _with_short_ids),
    **{rf"^(?=.*\b{name}\b).*(?:{_UNWANTED})": partial(_without, name) for name in _DISPENSABLE},
}


class Dialect:
    """One model's. It starts as the plain protocol."""

    def __init__(self) -> None:
        self._learned: dict[str, _Change] = {}

    def spoken(self, body: Body) -> Body:
        for change in self._learned.values():
            body = change(body)
        return body

    def learn(self, said: str) -> None:
        self._learned |= {
            cue: change for cue, change in _CHANGES.items() if re.search(cue, said, re.I | re.S)
        }
