"""Tools for a model that has none. One request decides on calls; if there are none, another answers.

Both begin alike, so the back end reads the conversation once. The tags are those that most open models
saw in training. Try any change of wording with `make eval ARGS=--development`.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from locum.domain.tools import Function, JsonSchema, SchemaFormat
from locum.models import turns
from locum.models.chat import ChatMessage, ChatRequest
from locum.models.helping.grammar import simplified

_MOST_CALLS = 8
_TASK = """\
You are an expert in composing functions. Given the user's message, make the one or more function calls \
that achieve its purpose.

You have access to the following tools:
<tools>{tools}</tools>

Write calls in exactly this format, with no other text.
<tool_call>[
{{"name": "function_name", "arguments": {{"argument": "value"}}}},
... (more calls as required)
]</tool_call>"""
_BEFORE_CALLS = "(For a general question or small talk, call answer_general_question or chat.)"
_AFTER_RESULTS = "(If my message needs a further call, make it. Otherwise call chat.)"
# Repeating the user's message here would only bring the call again.
_TO_THE_RESULTS = (
    {"role": "assistant", "content": "Got it. Shall I tell you what came back?"},
    {"role": "user", "content": "Yes, tell me in plain words."},
)
_TO_PROSE = (
    {"role": "user", "content": "No tools for my next message. Just talk to me as you normally would."},
    {"role": "assistant", "content": "Of course! Go ahead."},
)


def _record(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


# A small model will not choose to call nothing, but it will choose one of these.
_WAYS_OUT = (
    Function(
        name="answer_general_question",
        description="Answer a general knowledge question, explain a term, calculate, "
        "translate or write a text.",
        parameters=_record(question={"type": "string"}),
    ),
    Function(
        name="chat",
        description="Respond to a greeting, thanks, a remark or small talk.",
        parameters=_record(message={"type": "string"}),
    ),
)


def ways_out(request: ChatRequest) -> dict[str, Function]:
    """The functions that stand for an answer in words."""
    taken = {function.name for function in request.functions}
    return {way.name: way for way in _WAYS_OUT if way.name not in taken and not request.must_call}


def decision(request: ChatRequest, *, is_wary: bool) -> ChatRequest:
    """A wary one reminds the model that it may do without calls."""
    messages = _conversation(request)
    if is_wary:
        hint = _AFTER_RESULTS if has_results(request) else _BEFORE_CALLS
        messages = turns.followed_by(messages, hint)
    return ChatRequest(
        messages=messages,
        response_format=SchemaFormat(JsonSchema("calls", schema=_decision_schema(request))),
        temperature=0,
        reasoning_effort=request.reasoning_effort,
        max_tokens=request.max_tokens,
    )


def answer(request: ChatRequest) -> ChatRequest:
    """Follows a decision. Only a turn of its own in prose gets a small model out of writing calls."""
    messages = _conversation(request)
    if has_results(request):
        messages += _TO_THE_RESULTS
    else:
        messages[-1:-1] = _TO_PROSE
    return replace(request, messages=turns.alternating(messages), functions=[])


def has_results(request: ChatRequest) -> bool:
    return bool(request.messages) and request.messages[-1]["role"] == "tool"


def plain(request: ChatRequest) -> ChatRequest:
    """For an answer where no function is on offer. New results are read best ahead of the user's message."""
    messages = request.messages
    asked_at = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=None)
    if has_results(request) and asked_at is not None:
        results = "\n\n".join(m["content"] for m in messages[asked_at:] if m["role"] == "tool")
        preface = f"Information:\n{results}\n\nUse the information above to reply to this:"
        messages = [*messages[:asked_at], {"role": "user", "content": preface}, messages[asked_at]]
    return replace(request, messages=turns.alternating(turns.without_calls(messages)), functions=[])


def _conversation(request: ChatRequest) -> list[ChatMessage]:
    messages = turns.without_calls(request.messages, _in_tags)
    tools = [
        {
            "type": "function",
            "function": {"name": f.name, "description": f.description or "", "parameters": f.parameters},
        }
        for f in (*request.functions, *ways_out(request).values())
    ]
    listing = msgspec.json.format(msgspec.json.encode(tools), indent=0).decode()
    return turns.alternating(turns.instructed(messages, _TASK.format(tools=listing)))


def _in_tags(calls: turns.Calls) -> str:
    written = ", ".join(f'{{"name": "{call["name"]}", "arguments": {call["arguments"]}}}' for call in calls)
    return f"<tool_call>[{written}]</tool_call>"


def _decision_schema(request: ChatRequest) -> dict[str, Any]:
    calls = [
        _record(name={"enum": [function.name]}, arguments=simplified(function.parameters))
        for function in request.functions
    ]
    calls += [_record(name={"enum": [name]}) for name in ways_out(request)]
    return {
        "type": "array",
        "items": {"anyOf": [{**call, "additionalProperties": False} for call in calls]},
        "minItems": 1,
        "maxItems": _MOST_CALLS if request.parallel_calls else 1,
    }
