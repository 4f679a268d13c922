"""Tools for a model that has none. One request decides on calls; if there are none, another answers.

Both begin alike, so the back end reads the conversation once.
"""

from typing import Any

import msgspec

from locum.domain.runs import Invocation
from locum.domain.tools import Function, JsonSchema, SchemaFormat
from locum.models import turns
from locum.models.chat import ChatMessage, ChatRequest
from locum.models.helping.grammar import simplified

_MOST_CALLS = 8


def plain_turns(request: ChatRequest) -> list[ChatMessage]:
    """The conversation, with its functions, calls and results put into words."""
    messages: list[ChatMessage] = []
    asked: dict[str, dict[str, str]] = {}
    for message in request.messages:
        if message["role"] == "tool":
            call = asked[message["tool_call_id"]]
            result = f"The function {call['name']}({call['arguments']}) returned:\n{message['content']}"
            messages.append({"role": "user", "content": result})
        elif "tool_calls" in message:
            asked |= {call["id"]: call["function"] for call in message["tool_calls"]}
        else:
            messages.append(message)
    if request.functions:
        listing = "\n".join(_described(function) for function in request.functions)
        messages = turns.instructed(messages, f"You can use these functions:\n{listing}")
    return turns.alternating(messages)


def decision(request: ChatRequest) -> ChatRequest:
    question = 'Which functions must be called now? Answer as {"calls": [{"name": ..., "arguments": {...}}]}.'
    if not request.must_call:
        question += ' If none is needed, or the results are already here, answer {"calls": []}.'
    return ChatRequest(
        messages=turns.followed_by(plain_turns(request), question),
        response_format=SchemaFormat(JsonSchema("calls", schema=_decision_schema(request))),
        temperature=0,
        reasoning_effort=request.reasoning_effort,
        max_tokens=request.max_tokens,
    )


def answer(request: ChatRequest) -> ChatRequest:
    messages = plain_turns(request)
    if request.messages[-1]["role"] == "tool":
        messages = turns.followed_by(messages, "Use this to answer my last message.")
    return msgspec.structs.replace(request, messages=messages, functions=[])


def fresh(request: ChatRequest, calls: list[Invocation]) -> list[Invocation]:
    """Small models repeat themselves: a call that was made since the user last spoke is not made again."""
    distinct = {_identity(call.name, call.arguments): call for call in calls}
    for message in reversed(request.messages):
        if message["role"] == "user" or request.must_call:
            break
        for made in message.get("tool_calls", ()):
            distinct.pop(_identity(**made["function"]), None)
    return list(distinct.values())


def _identity(name: str, arguments: str) -> tuple[str, str]:
    return name, "".join(arguments.split())


def _described(function: Function) -> str:
    spec = {"name": function.name, "description": function.description, "parameters": function.parameters}
    return msgspec.json.encode(spec).decode()


def _decision_schema(request: ChatRequest) -> dict[str, Any]:
    options = [
        _record(name={"enum": [function.name]}, arguments=simplified(function.parameters))
        for function in request.functions
    ]
    most = _MOST_CALLS if request.parallel_calls else 1
    return _record(
        calls={
            "type": "array",
            "items": {"anyOf": options},
            "minItems": int(request.must_call),
            "maxItems": most,
        }
    )


def _record(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
