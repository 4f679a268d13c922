"""Request bodies: from bytes to structs, or to an error in the hosted API's words."""

import re
from types import UnionType
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from locum.domain.assistants import AssistantSettings
from locum.domain.common import Changes
from locum.domain.errors import RequestError, TooLarge

S = TypeVar("S", bound=Struct)

MAX_DEPTH = 64
# Decoded, a value takes many times its bytes.
MAX_VALUES = 1_000_000
# Inside these a null is the client's own data.
_FREE_FORM = frozenset({"parameters", "schema", "spec"})
# A null cannot clear these; the protocol has no assistant without them.
_NOT_CLEARABLE = frozenset({"model", "tools"})

_JSON_TYPES: dict[type, str] = {
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a decimal",
    list: "an array",
    dict: "an object",
    type(None): "null",
}
_MSGSPEC_TYPES = {
    "str": "a string",
    "bool": "a boolean",
    "int": "an integer",
    "float": "a decimal",
    "array": "an array",
    "object": "an object",
}


def decode(body: bytes) -> dict[str, Any]:
    """An absent body is an empty one."""
    containers = body.count(b"{") + body.count(b"[")
    if containers + body.count(b",") > MAX_VALUES:
        raise TooLarge(f"The body has more than {MAX_VALUES:,} brackets and commas.")
    try:
        data = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}")
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error)
        if re.search(rb"\\u[dD][89a-fA-F]", body) and re.search("surrogate|truncated", cause):
            cause = "a string may hold half of a UTF-16 surrogate pair, as when an emoji is cut in two"
        raise RequestError(
            f"We could not parse the JSON body of your request: {cause}.", code="invalid_json"
        ) from None
    if not isinstance(data, dict | None):
        raise RequestError(f"The body must be a JSON object, but it is {_JSON_TYPES[type(data)]}.")
    if containers > MAX_DEPTH:
        _check_depth(data)
    return data or {}


def parse(data: dict[str, Any], kind: type[S], *, strict: bool = True) -> S:
    """Nulls count as unset, as many clients send them so."""
    data = _modernised(without_nulls(data), kind)
    if unknown := data.keys() - kind.__struct_fields__:
        name = min(unknown)[:100]
        raise RequestError(f"Unknown parameter: '{name}'.", param=name, code="unknown_parameter")
    try:
        return msgspec.convert(data, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise explain(str(error), data) from None


def parse_changes(data: dict[str, Any], kind: type[S]) -> Changes[S]:
    data = _modernised(data, kind)
    fields = frozenset(kind.__struct_fields__)
    nulls = {name for name, value in data.items() if value is None}
    return Changes(parse(data, kind), (fields & data.keys()) - nulls, (fields & nulls) - _NOT_CLEARABLE)


def _check_depth(data: object) -> None:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise _too_deep()


def _too_deep() -> RequestError:
    return RequestError(f"The body is nested more than {MAX_DEPTH} levels deep.", code="invalid_json")


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in _FREE_FORM else without_nulls(item)
            for key, item in value.items()
            if item is not None
        }
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def _modernised(data: dict[str, Any], kind: type[Struct]) -> dict[str, Any]:
    """Clients of the API's first version say `retrieval`, and give an assistant `file_ids`, often empty."""
    if isinstance(tools := data.get("tools"), list):
        data["tools"] = [{"type": "file_search"} if tool == {"type": "retrieval"} else tool for tool in tools]
    if data.get("file_ids") == []:
        del data["file_ids"]
    if kind is AssistantSettings and data.get("file_ids") and not data.get("tool_resources"):
        files = {"file_ids": data.pop("file_ids")}
        tools = data["tools"] if isinstance(tools, list) else []
        resources: dict[str, Any] = (
            {"code_interpreter": files} if {"type": "code_interpreter"} in tools else {}
        )
        if not resources or {"type": "file_search"} in tools:
            resources["file_search"] = {"vector_stores": [files]}
        data["tool_resources"] = resources
    return data


def explain(problem: str, data: object) -> RequestError:
    """Rewords one of msgspec's validation errors."""
    problem, _, place = problem.rpartition(" - at ") if " - at `" in problem else (problem, "", "`$`")
    path = place.rpartition("`$")[2].rstrip("`")
    param, value = _locate(path, data)
    if "`key` in" in place:
        return RequestError(f"Invalid '{param}': a key is longer than 64 characters.", param=param)
    if field := re.fullmatch(r"Object missing required field `(.+)`", problem):
        return RequestError.missing(f"{param}.{field[1]}".lstrip("."))
    if field := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.S):
        name = f"{param}.{field[1][:100]}"
        return RequestError(f"Unknown parameter: '{name}'.", param=name, code="unknown_parameter")
    if types := re.fullmatch(r"Expected `(.+)`, got `.+`", problem):
        wanted = " or ".join(_MSGSPEC_TYPES.get(t, t) for t in types[1].split(" | ") if t != "null")
        return RequestError(
            f"Invalid type for '{param}': expected {wanted}, but got {_JSON_TYPES[type(value)]} instead.",
            param=param,
            code="invalid_type",
        )
    detail, code = _broken_bound(problem, value)
    return RequestError(f"Invalid '{param}': {detail}.", param=param, code=code)


def _broken_bound(problem: str, value: Any) -> tuple[str, str]:
    if bound := re.fullmatch(r"Expected `(str|array|object)` of length <= (\d+)", problem):
        noun = "string" if bound[1] == "str" else bound[1]
        a_noun = _JSON_TYPES[type(value)]
        return (
            f"{noun} too long. Expected {a_noun} with maximum length {bound[2]}, "
            f"but got {a_noun} with length {len(value)} instead",
            f"{noun}_above_max_length",
        )
    if bound := re.fullmatch(r"Expected `(int|float)` ([<>]=) (.+)", problem):
        noun = "integer" if bound[1] == "int" else "decimal"
        side, short = ("above maximum", "above_max") if bound[2] == "<=" else ("below minimum", "below_min")
        return (
            f"{noun} {side} value. Expected a value {bound[2]} {bound[3]}, but got {str(value)[:40]} instead",
            f"{noun}_{short}_value",
        )
    if re.match("Invalid (enum )?value", problem):
        return f"'{str(value)[:100]}' is not a supported value", "invalid_value"
    return problem[:300].replace("`str`", "a string").replace("Expected", "expected"), "invalid_value"


def _locate(path: str, value: Any) -> tuple[str, Any]:
    """The parameter's name and value at a msgspec path, which does not name a mapping's keys."""
    param = ""
    for field, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", path):
        if index.isdecimal():
            param, value = f"{param}[{index}]", value[int(index)]
        else:
            key = field or _suspect_key(value, str | int | float if param.endswith("attributes") else str)
            param, value = f"{param}.{key[:100]}", value.get(key)
    return param.lstrip("."), value


def _suspect_key(mapping: dict[str, Any], allowed: type | UnionType) -> str:
    """Our mappings all hold short plain values."""
    wrong = (
        key
        for key, item in mapping.items()
        if not isinstance(item, allowed) or (isinstance(item, str) and len(item) > 512)
    )
    return next(wrong, "")
