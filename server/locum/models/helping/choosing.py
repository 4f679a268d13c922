"""The prompt that asks which functions a message needs, if any.

Asked for whole calls, a small model makes one for everything. Asked for names, after examples, it does not.
"""

from itertools import zip_longest
from textwrap import shorten

from locum.domain.tools import Function
from locum.models import turns
from locum.models.chat import ChatMessage, ChatRequest

_EXAMPLE_LENGTH = 120
_TASK = "Choose the functions that handle the user's message. The first messages are examples."
_AFTER_RESULTS = "Choose {}, unless my message still needs another function."

# A small model will not choose nothing, but it will choose one of these. A broader name than "trivia" draws
# questions that need a function.
_KNOWLEDGE, _TALK, _REPORT = "trivia", "small_talk", "tell_user"
_WAYS_OUT = {
    _KNOWLEDGE: "Answer a trivia question, explain a term, translate or write a text.",
    _TALK: "Reply to a greeting, thanks, a goodbye or a remark.",
    _REPORT: "Tell the user a result that is already known, if no further function is needed.",
}
_WORDS_SUFFICE = (
    ("Hello, how is it going?", _TALK),
    ("Who painted the Mona Lisa?", _KNOWLEDGE),
    ("Okay, thank you.", _TALK),
    ("Explain what inflation means.", _KNOWLEDGE),
)


def options(request: ChatRequest) -> list[str]:
    """The functions' names, and those that stand for an answer in words."""
    return [*(function.name for function in request.functions), *_ways_out(request).values()]


def opening(request: ChatRequest) -> list[ChatMessage]:
    """The task, the examples and the conversation. It only grows, so a back end can cache it."""
    ways_out = _ways_out(request)
    listing = [
        *map(_signature, request.functions),
        *(f"{name}(): {_WAYS_OUT[way]}" for way, name in ways_out.items()),
    ]
    conversation = turns.without_calls(request.messages, _made)
    system, *rest = turns.instructed(conversation, "\n".join([_TASK, *listing]))
    return turns.alternating([system, *_examples(request, ways_out), *rest])


def question(request: ChatRequest) -> list[ChatMessage]:
    messages, report = opening(request), _ways_out(request).get(_REPORT)
    if report and turns.ends_with_results(request.messages):
        return turns.followed_by(messages, _AFTER_RESULTS.format(report))
    return messages


def _ways_out(request: ChatRequest) -> dict[str, str]:
    """Each with a name that no function has."""
    taken = {function.name for function in request.functions}
    named = {}
    for way in () if request.must_call else _WAYS_OUT:
        named[way] = way
        while named[way] in taken:
            named[way] += "_"
    return named


def _examples(request: ChatRequest, ways_out: dict[str, str]) -> list[ChatMessage]:
    """Each function's description stands in for a message that needs it. The rarer kinds come early."""
    wishes = [(_wish(function), function.name) for function in request.functions]
    calls = [
        (f"Can you {wish}?" if at % 2 else f"Please {wish}.", [name])
        for at, (wish, name) in enumerate(wishes)
    ]
    words = [(text, [ways_out[way]]) for text, way in _WORDS_SUFFICE if ways_out]
    examples = [example for pair in zip_longest(words, calls) for example in pair if example]
    if request.parallel_calls and len(wishes) > 1:
        (first, one), (second, other) = wishes[-1], wishes[0]
        examples.insert(1, (f"Please {first} and {second}.", [one, other]))
    if report := ways_out.get(_REPORT):
        result = f"Result: done\n\n{_AFTER_RESULTS.format(report)}"
        examples[2:2] = [(result, [report]), ("Sorry, what was that again?", [report])]
    messages: list[ChatMessage] = []
    for text, names in examples:
        chosen = ", ".join(f'{{"name": "{name}"}}' for name in names)
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": f"[{chosen}]"}]
    return messages


def _wish(function: Function) -> str:
    sentence = (function.description or "").partition(". ")[0]
    wish = shorten(sentence, _EXAMPLE_LENGTH, placeholder="").rstrip(".") or f"use {function.name}"
    return wish[0].lower() + wish[1:]


def _signature(function: Function) -> str:
    properties = function.parameters.get("properties")
    arguments = ", ".join(properties) if isinstance(properties, dict) else ""
    return f"{function.name}({arguments}): {function.description or ''}"


def _made(calls: turns.Calls) -> str:
    written = ", ".join(f'{{"name": "{call["name"]}", "arguments": {call["arguments"]}}}' for call in calls)
    return f"[{written}]"
