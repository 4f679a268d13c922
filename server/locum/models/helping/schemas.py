"""Checks values against clients' JSON schemas, which are untrusted.

Nothing is fetched, and a check that takes too long is given up. This module is slow to import.
"""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import msgspec
import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

_SECONDS = 1.0
_LARGEST_PATTERN = 20_000
_MOST_MENDS = 32
_QUOTED_LENGTH = 300

_deadline: ContextVar[float] = ContextVar("deadline")
_Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError] | None]


class Uncheckable(Exception):
    """The fault is the schema's."""


def conform(value: Any, schema: dict[str, Any]) -> tuple[Any, str | None]:
    """The value, with slips of spelling mended in a copy, and what is still wrong with it. Blocks."""
    _deadline.set(time.thread_time() + _SECONDS)
    try:
        validator = _Validator(_without_dialects(schema), registry=Registry())
        if validator.is_valid(value):
            return value, None
        if flaw := next(_Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema), None):
            raise Uncheckable(_describe(flaw))
        value = msgspec.json.decode(msgspec.json.encode(value))
        for _ in range(_MOST_MENDS):
            if not any(_mend(value, error) for error in validator.iter_errors(value)):
                break
        error = best_match(validator.iter_errors(value))
    except Exception as failure:  # A malformed schema makes the library raise all sorts.
        raise Uncheckable(str(failure).partition("\n")[0][:_QUOTED_LENGTH]) from None
    return value, _describe(error) if error else None


def _describe(error: ValidationError) -> str:
    return f"{error.json_path}: {error.message}"[:_QUOTED_LENGTH]


def _mend(root: Any, error: ValidationError) -> bool:
    """Only where the model's meaning is beyond doubt: "3" for 3, "Celsius" for "celsius", null for absent."""
    if not error.absolute_path:
        return False
    *path, key = error.absolute_path
    holder, value, allowed = root, error.instance, error.validator_value
    for step in path:
        holder = holder[step]
    if value is None and isinstance(holder, dict):
        del holder[key]
        return True
    if error.validator == "enum" and isinstance(value, str) and isinstance(allowed, list):
        meant = [o for o in allowed if isinstance(o, str) and o.casefold() == value.strip().casefold()]
    elif error.validator == "type":
        meant = [other for other in _readings(value) if _Validator({"type": allowed}).is_valid(other)]
    else:
        return False
    if len(meant) == 1:
        holder[key] = meant[0]
    return len(meant) == 1


def _readings(value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(value)
    elif type(value) is int:
        yield str(value)


def _without_dialects(schema: Any) -> Any:
    """`$schema` would make the library switch to a validator without our limits."""
    if isinstance(schema, list):
        return [_without_dialects(item) for item in schema]
    if isinstance(schema, dict):
        return {k: _without_dialects(v) for k, v in schema.items() if k != "$schema" or isinstance(v, dict)}
    return schema


def _time_left() -> float:
    left = _deadline.get() - time.thread_time()
    if left <= 0:
        raise Uncheckable("it takes too long to check")
    return left


@lru_cache(32)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # Compiling unrolls counted repeats and cannot be interrupted. Verbose mode could hide the counts.
    counts = sum(int(count) for count in re.findall(r"\{(\d+)", pattern))
    nesting = math.prod(max(int(count), 1) for count in re.findall(r"\)\{(\d+)", pattern))
    if (len(pattern) + counts) * nesting > _LARGEST_PATTERN or re.search(r"\(\?\w*x", pattern):
        raise Uncheckable("a pattern is too complex")
    return regex.compile(pattern, cache_pattern=False)


def _matches(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text, timeout=_time_left(), concurrent=True))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        for pattern, inner in patterns.items():
            if _matches(pattern, key):
                yield from validator.descend(value[key], inner, path=key)


def _additional_properties(validator: Any, inner: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for key in value if isinstance(value, dict) else ():
        if key in named or any(_matches(pattern, key) for pattern in patterns):
            continue
        if inner is False:
            yield ValidationError(f"{key!r} is not one of its properties")
        else:
            yield from validator.descend(value[key], inner, path=key)


def _unique_items(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if wanted and isinstance(value, list):
        distinct = {msgspec.json.encode(item, order="sorted") for item in value}
        if len(distinct) < len(value):
            yield ValidationError("its items are not all different")


def _unbounded(validator: Any, inner: Any, value: Any, schema: Any) -> None:
    raise Uncheckable("unevaluatedProperties and unevaluatedItems are not supported")


def _timed(keyword: _Keyword) -> _Keyword:
    def check(validator: Any, argument: Any, value: Any, schema: Any) -> Iterator[ValidationError] | None:
        _time_left()
        return keyword(validator, argument, value, schema)

    return check


# The library's own versions of these keywords can run for hours without returning to us.
_KEYWORDS: dict[str, Any] = {
    **Draft202012Validator.VALIDATORS,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "uniqueItems": _unique_items,
    "unevaluatedProperties": _unbounded,
    "unevaluatedItems": _unbounded,
}
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _timed(keyword) for name, keyword in _KEYWORDS.items()}
)
