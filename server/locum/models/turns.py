"""Reshapes a conversation for chat templates that take less than the protocol allows."""

from collections.abc import Callable
from typing import Any

from locum.models.chat import ChatMessage

# Each has a `name` and its `arguments`.
Calls = list[dict[str, str]]


def alternating(messages: list[ChatMessage]) -> list[ChatMessage]:
    """One system message at most, then the user, and never the same speaker twice in a row."""
    system = [message for message in messages if message["role"] == "system"]
    turns = [message for message in messages if message["role"] != "system"]
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": "Begin."})
    merged: list[ChatMessage] = []
    for message in (*system, *turns):
        if merged and merged[-1]["role"] == message["role"] != "tool":
            merged[-1] = {**message, "content": _joined(merged[-1]["content"], message["content"])}
        else:
            merged.append(message)
    return merged


def without_system(messages: list[ChatMessage]) -> list[ChatMessage]:
    return alternating([{**m, "role": "user"} if m["role"] == "system" else m for m in messages])


def ends_with_results(messages: list[ChatMessage]) -> bool:
    return bool(messages) and messages[-1]["role"] == "tool"


def _in_prose(calls: Calls) -> str:
    return "I am using " + " and ".join(f"{call['name']} with {call['arguments']}" for call in calls) + "."


def without_calls(
    messages: list[ChatMessage], wording: Callable[[Calls], str] = _in_prose
) -> list[ChatMessage]:
    """Calls become words of the assistant's, and their results words of the user's."""
    plain: list[ChatMessage] = []
    for message in messages:
        if message["role"] == "tool":
            plain.append({"role": "user", "content": f"Result: {message['content']}"})
        elif "tool_calls" in message:
            plain.append(
                {"role": "assistant", "content": wording([c["function"] for c in message["tool_calls"]])}
            )
        else:
            plain.append(message)
    return plain


def instructed(messages: list[ChatMessage], text: str) -> list[ChatMessage]:
    """Adds to the system message."""
    if messages and messages[0]["role"] == "system":
        return [{"role": "system", "content": _joined(messages[0]["content"], text)}, *messages[1:]]
    return [{"role": "system", "content": text}, *messages]


def followed_by(messages: list[ChatMessage], text: str) -> list[ChatMessage]:
    """Gives the user the last word."""
    if messages and messages[-1]["role"] == "user":
        return [*messages[:-1], {"role": "user", "content": _joined(messages[-1]["content"], text)}]
    return [*messages, {"role": "user", "content": text}]


def _joined(first: Any, second: Any) -> Any:
    if not first or not second:
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*_parts(first), *_parts(second)]


def _parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
