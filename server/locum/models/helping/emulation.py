"""Tools for a model that has none, in small steps: choose functions, then write their calls or an answer.

Try any change of wording, here or in `choosing`, with `make eval ARGS=--development`.
"""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from locum.domain.runs import Invocation
from locum.domain.tools import Function, JsonSchema, SchemaFormat
from locum.models import turns
from locum.models.chat import ChatMessage, ChatRequest
from locum.models.helping import choosing
from locum.models.helping.grammar import simplified

_MOST_FUNCTIONS = 3
_MOST_CALLS = 8
_KEY = re.compile(r'"\w+"\s*:')
# Scripts without spaces are compared by character.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7ff]|\d+|[^\W\d_\u0e00-\u0eff\u2e80-\ud7ff]+")
_WRITE_CALLS = """\
You have access to the following tools:
<tools>{tools}</tools>

Make one or more function calls, with their arguments, to achieve the purpose of this message:"""
_GO_ON = "Make the calls that my message still needs."
_ASKED = "The user asked:"
_CALLED = "You called: {} {}\nResult: {}"
_WRITE_ANSWER = "Write your reply to the user, telling them this result."
# Without the failure, a small model reports every result as a success.
_REPORTS = (
    (
        "Get me a taxi. Who is driving?",
        "order_taxi",
        '{"driver": "Sam"}',
        "I have ordered your taxi, and Sam is driving.",
    ),
    (
        "Print it.",
        "print_page",
        '{"error": "out of paper"}',
        "That did not work, because the printer is out of paper.",
    ),
)


def choice(request: ChatRequest) -> ChatRequest:
    option = _record(name={"enum": choosing.options(request)})
    return _list_of(option, min(len(request.functions), _MOST_FUNCTIONS), request, choosing.question(request))


def chosen(request: ChatRequest, named: list[Invocation]) -> list[Function]:
    """Empty if the model first chose to answer in words."""
    functions = {function.name: function for function in request.functions}
    names = [*dict.fromkeys(call.name for call in named)]
    return [functions[name] for name in names if name in functions and names[0] in functions]


def calls(request: ChatRequest, functions: list[Function]) -> ChatRequest:
    """Begins as the choice did, so that the back end reads the older turns once for both."""
    tools = [
        {"name": f.name, "description": f.description or "", "parameters": f.parameters} for f in functions
    ]
    listing = msgspec.json.format(msgspec.json.encode(tools), indent=0).decode()
    # Put between a follow-up and what it refers to, the task would make the model lose the thread.
    asked_at = [at for at, message in enumerate(request.messages) if message["role"] == "user"][-2:]
    messages = [*request.messages]
    messages.insert(min(asked_at, default=len(messages)), _said(_WRITE_CALLS.format(tools=listing)))
    messages = choosing.opening(replace(request, messages=messages))
    if turns.ends_with_results(request.messages):
        messages = turns.followed_by(messages, _GO_ON)
    options = [_record(name={"enum": [f.name]}, arguments=simplified(f.parameters)) for f in functions]
    return _list_of({"anyOf": options}, _MOST_CALLS, request, messages)


def answer(request: ChatRequest) -> ChatRequest:
    """Shows no functions: with them in sight, a small model writes calls or refuses."""
    messages = _with_calls_retold(request.messages)
    if turns.ends_with_results(request.messages):
        # Addressed directly, or with no example, it says that it cannot do what has just been done.
        asked_at = max((at for at, m in enumerate(messages) if m["role"] == "assistant"), default=-1) + 1
        earlier, latest = messages[:asked_at], messages[asked_at:]
        messages = [*_reports(), *earlier, _said(_ASKED), *latest, _said(_WRITE_ANSWER)]
    return replace(request, messages=turns.alternating(messages), functions=[])


def without_asides(request: ChatRequest, proposed: list[Invocation]) -> list[Invocation]:
    """Drops calls to further functions whose arguments have no word of the user's message.

    A small model pads its list with them. One that was meant can follow the first results.
    """
    asked = _words(next((m["content"] for m in reversed(request.messages) if m["role"] == "user"), ""))
    kept = []
    for call in proposed:
        given = _words(_KEY.sub("", call.arguments))
        if call.name == proposed[0].name or not given or given & asked:
            kept.append(call)
    return kept


def without_repeats(request: ChatRequest, proposed: list[Invocation]) -> list[Invocation]:
    """Drops the calls that have been made since the user last spoke."""
    seen: set[tuple[str, bytes]] = set()
    for message in request.messages:
        if message["role"] == "user":
            seen.clear()
        seen |= {_identity(Invocation(**call["function"])) for call in message.get("tool_calls", ())}
    return [call for key, call in {_identity(c): c for c in proposed}.items() if key not in seen]


def _words(content: str | list[dict[str, Any]]) -> set[str]:
    text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
    return set(_WORD.findall(text.casefold()))


def _identity(call: Invocation) -> tuple[str, bytes]:
    try:
        return call.name, msgspec.json.encode(msgspec.json.decode(call.arguments), order="sorted")
    except msgspec.DecodeError:
        return call.name, call.arguments.encode()


def _with_calls_retold(messages: list[ChatMessage]) -> list[ChatMessage]:
    """In the user's turn, since a model imitates what it finds in its own."""
    made = {call["id"]: call["function"] for message in messages for call in message.get("tool_calls", ())}
    retold = []
    for message in messages:
        if message["role"] == "tool":
            call = made[message["tool_call_id"]]
            retold.append(_said(_CALLED.format(call["name"], call["arguments"], message["content"])))
        elif "tool_calls" not in message:
            retold.append(message)
    return retold


def _reports() -> list[ChatMessage]:
    messages: list[ChatMessage] = []
    for asked, name, result, reply in _REPORTS:
        parts = (f"(An example)\n{_ASKED}", asked, _CALLED.format(name, "{}", result), _WRITE_ANSWER)
        messages += [*map(_said, parts), {"role": "assistant", "content": reply}]
    return messages


def _list_of(
    item: dict[str, Any], most: int, request: ChatRequest, messages: list[ChatMessage]
) -> ChatRequest:
    schema = {
        "type": "array",
        "items": item,
        "minItems": 1,
        "maxItems": most if request.parallel_calls else 1,
    }
    return ChatRequest(
        messages=messages,
        response_format=SchemaFormat(JsonSchema("calls", schema=schema)),
        temperature=0,
        reasoning_effort=request.reasoning_effort,
        max_tokens=request.max_tokens,
    )


def _record(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _said(text: str) -> ChatMessage:
    return {"role": "user", "content": text}
