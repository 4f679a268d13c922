"""Reads the JSON that a model wrote, and holds it to what was asked for."""

import asyncio
import re
from typing import Any

import msgspec

from locum.domain.errors import RunFailed
from locum.domain.runs import Invocation
from locum.domain.tools import Function, JsonFormat, SchemaFormat

_LONGEST_REPAIRED = 20_000
_CALL_TAGS = re.compile(r"</?tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>")


class Mistake(Exception):
    """What the model did wrong, in words for the model and for the run's `last_error`."""


async def checked_call(call: Invocation, functions: list[Function]) -> Invocation:
    function = next((function for function in functions if function.name == call.name), None)
    if function is None:
        names = ", ".join(function.name for function in functions)
        raise Mistake(f"There is no function '{call.name[:100]}'. The functions are: {names}.")
    subject = f"the arguments of {call.name}"
    arguments = await _checked(call.arguments, function.parameters, subject, strict=function.strict)
    return Invocation(call.name, arguments)


async def checked_answer(text: str, shape: JsonFormat | SchemaFormat) -> str:
    if isinstance(shape, JsonFormat):
        return await _checked(text, {}, "the answer", strict=False)
    wanted = shape.json_schema
    return await _checked(text, wanted.schema or {}, "the answer", strict=wanted.strict is True)


async def written_calls(text: str) -> list[Invocation] | None:
    """The calls in a text that spells them as JSON, in any of the usual ways. None if it is anything else."""
    calls = []
    for part in filter(str.strip, _CALL_TAGS.split(text)):
        value, _ = await _read(part)
        if isinstance(value, dict):
            value = [value]
        if not isinstance(value, list):
            return None
        for item in value:
            if not isinstance(item, dict) or not isinstance(item.get("name"), str):
                return None
            arguments = item.get("arguments") or item.get("parameters") or {}
            calls.append(
                Invocation(item["name"], arguments if isinstance(arguments, str) else _dump(arguments))
            )
    return calls


def is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return False
    return True


async def _checked(text: str, schema: dict[str, Any], subject: str, *, strict: bool) -> str:
    """The text itself, unless it had to be mended."""
    value, is_intact = await _read(text)
    if value is None or not (isinstance(value, dict) or schema.get("type", "object") != "object"):
        raise Mistake(f"A complete JSON object is needed as {subject}.")
    mended = value
    if schema:
        mended = await asyncio.to_thread(_conforming, value, schema, subject, strict)
    return text if is_intact and mended is value else _dump(mended)


def _conforming(value: Any, schema: dict[str, Any], subject: str, strict: bool) -> Any:
    from locum.models.helping import schemas

    try:
        value, flaw = schemas.conform(value, schema)
    except schemas.Uncheckable as error:
        if strict:
            raise RunFailed(
                f"The strict schema for {subject} cannot be enforced: {error}. Correct the schema.",
                "invalid_prompt",
            ) from None
        return value
    if flaw:
        raise Mistake(f"The schema for {subject} is not met at {flaw}.")
    return value


async def _read(text: str) -> tuple[Any, bool]:
    """The value in a text, or None, and whether the text was sound JSON."""
    try:
        return msgspec.json.decode(text), True
    except (ValueError, msgspec.DecodeError, RecursionError):
        return await asyncio.to_thread(_repaired, text), False


def _repaired(text: str) -> Any:
    """Sees through fences, prose and loose syntax. The end of a cut-off text is never guessed."""
    start = min((at for at in (text.find("{"), text.find("[")) if at >= 0), default=0)
    text = text[start : max(text.rfind("}"), text.rfind("]")) + 1] if _is_one_whole(text) else ""
    if is_json(text):
        return msgspec.json.decode(text)
    if not text or len(text) > _LONGEST_REPAIRED:
        return None
    import json_repair

    try:
        return json_repair.loads(text) or None
    except (ValueError, RecursionError):
        return None


def _is_one_whole(text: str) -> bool:
    bare = re.sub(r'"(?:[^"\\]++|\\.?)*+"?', "", text)
    is_closed = bare.count("{") == bare.count("}") and bare.count("[") == bare.count("]")
    return is_closed and not re.search(r"\}\s*+\{", bare)


def _dump(value: Any) -> str:
    return msgspec.json.encode(value).decode()
