"""The shape of a case, and what counts as right."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["one", "several", "none", "result", "second"]


@dataclass
class Call:
    """An expected call. A text argument must contain the expected text, in any case; others must be equal."""

    name: str
    arguments: dict[str, Any]
    output: str = '{"ok": true}'

    def matches(self, name: str, arguments: str) -> bool:
        try:
            given = json.loads(arguments)
        except ValueError:
            return False
        if name != self.name or not isinstance(given, dict):
            return False
        return all(_agrees(wanted, given.get(key)) for key, wanted in self.arguments.items())


@dataclass
class Turn:
    """`answer` lists texts of which the answer needs one. With None, the turn ends at its last call."""

    user: str
    calls: list[Call] = field(default_factory=list)
    answer: list[str] | None = None

    def accepts(self, text: str) -> bool:
        is_prose = bool(text.strip()) and not text.lstrip().startswith(("{", "[", "<"))
        return is_prose and any(wanted.casefold() in text.casefold() for wanted in self.answer or [""])


@dataclass
class Case:
    kind: Kind
    turns: list[Turn]


@dataclass
class Suite:
    """The cases of one assistant."""

    instructions: str
    functions: list[dict[str, Any]]
    cases: list[Case]


def function(name: str, description: str, /, optional: str = "", **properties: Any) -> dict[str, Any]:
    """A property is a schema, or a type and a description as "type: description"."""
    schemas = {
        key: dict(zip(("type", "description"), spec.split(": "), strict=False))
        if isinstance(spec, str)
        else spec
        for key, spec in properties.items()
    }
    required = [key for key in schemas if key not in optional.split()]
    parameters = {"type": "object", "properties": schemas, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


def choice(*options: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(options)}


def call(name: str, output: str = Call.output, /, **arguments: Any) -> Call:
    return Call(name, arguments, output)


def asks(user: str, *calls: Call) -> Case:
    return Case("one" if len(calls) == 1 else "several", [Turn(user, list(calls))])


def chats(user: str, *answer: str) -> Case:
    return Case("none", [Turn(user, [], list(answer))])


def learns(user: str, made: Call, *answer: str) -> Case:
    return Case("result", [Turn(user, [made], list(answer))])


def goes_on(first: str, made: Call | None, second: str, then: Call | list[str]) -> Case:
    """The second turn needs a call, or an answer without one."""
    last = Turn(second, [then]) if isinstance(then, Call) else Turn(second, [], then)
    return Case("second", [Turn(first, [made] if made else [], []), last])


def _agrees(wanted: Any, given: Any) -> bool:
    if isinstance(wanted, str):
        return isinstance(given, str) and wanted.casefold() in given.casefold()
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_agrees, wanted, given))
    return bool(wanted == given)
