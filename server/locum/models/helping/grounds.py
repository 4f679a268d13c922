"""Spots two habits of small models: making a call again, and making one up."""

import re
from typing import Any

import msgspec

from locum.domain.runs import Invocation
from locum.domain.tools import Function
from locum.models.chat import ChatMessage, ChatRequest

_WORD = re.compile(r"[^\W\d_]+|\d+")
_STEM = 5
_SHORTEST_TOPIC = 4
_MOST_WORDS = 64
_RECENT = 12


class Grounds:
    """What has been said and done since the user last spoke."""

    def __init__(self, request: ChatRequest) -> None:
        messages = request.messages
        start = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=0)
        self._functions = {function.name: function for function in request.functions}
        self._made = [Invocation(**c["function"]) for m in messages[start:] for c in m.get("tool_calls", ())]
        self._asked = _text(messages[start])
        self._earlier = " ".join(_text(m) for m in messages[:start][-_RECENT:] if m["role"] != "system")
        offer = _text(messages[start - 1]) if start and messages[start - 1]["role"] == "assistant" else ""
        results = [_text(message) for message in messages[start:] if message["role"] == "tool"]
        # "Yes, please" draws on the question before it.
        self._known = " ".join([offer if offer.rstrip().endswith("?") else "", self._asked, *results])
        self._known_stems = _stems(self._known)

    def without_repeats(self, calls: list[Invocation]) -> list[Invocation]:
        """A call is new only by a value that can be traced to the conversation."""
        fresh: list[Invocation] = []
        for call in calls:
            given = _arguments(call).items()
            earlier = [_arguments(made).items() for made in self._made if made.name == call.name]
            changes = [[value for key, value in given if (key, value) not in before] for before in earlier]
            if call not in fresh and all(map(self._is_traceable, changes)):
                fresh.append(call)
        return fresh

    def support(self, call: Invocation) -> bool:
        """Whether an argument can be traced to the conversation, or else the subject of the function."""
        arguments = _arguments(call)
        if self._is_traceable(arguments):
            return True
        if _topics(self._functions[call.name]).isdisjoint(_stems(self._asked)):
            return False
        # The subject alone is often a coincidence. It takes a value from an earlier turn, as in "cancel it",
        # or a call about which asking again cannot help.
        return bool(self._made or not arguments or _stems(_flat(arguments)) & _stems(self._earlier))

    def _is_traceable(self, value: Any) -> bool:
        words = _WORD.findall(_flat(value).casefold())[:_MOST_WORDS]
        # Scripts without spaces have no words to compare.
        return any(w[:_STEM] in self._known_stems or (not w.isascii() and w in self._known) for w in words)


def _topics(function: Function) -> set[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", function.name)
    return {stem for stem in _stems(f"{name} {function.description or ''}") if len(stem) >= _SHORTEST_TOPIC}


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.casefold())}


def _text(message: ChatMessage) -> str:
    content = message["content"]
    return (content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)).casefold()


def _flat(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_flat, value.values() if isinstance(value, dict) else value))
    return str(value)


def _arguments(call: Invocation) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except msgspec.DecodeError:
        return {}
