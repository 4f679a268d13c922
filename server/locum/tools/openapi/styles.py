"""OpenAPI's ways to write a value into a URL, a form or a header."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

Escape = Callable[[str], str]

escaped: Escape = partial(quote, safe="")
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def simple(value: Any, explode: bool, escape: Escape = escaped) -> str:
    return ",".join(_items(value, explode, escape))


def in_path(name: str, value: Any, style: str | None, explode: bool) -> str:
    if style == "label":
        return "." + ("." if explode else ",").join(_items(value, explode, escaped))
    if style == "matrix":
        return "".join(f";{pair}" for pair in pairs(name, value, "form", explode))
    return simple(value, explode)


def pairs(name: str, value: Any, style: str | None, explode: bool | None) -> list[str]:
    """The `name=value` pairs of a query or a form, escaped."""
    if style == "deepObject":
        return _deep(name, value)
    if explode is None:
        explode = style in (None, "form")
    items = _items(value, explode, escaped)
    if not explode:
        return [f"{escaped(name)}={_DELIMITERS.get(style or '', ',').join(items)}"] if items else []
    return items if isinstance(value, dict) else [f"{escaped(name)}={item}" for item in items]


def _items(value: Any, explode: bool, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        joint = "=" if explode else ","
        return [
            escape(key) + joint + escape(as_text(item)) for key, item in value.items() if item is not None
        ]
    return [escape(as_text(item)) for item in (value if isinstance(value, list) else [value])]


def _deep(name: str, value: Any) -> list[str]:
    if not isinstance(value, dict | list):
        return [] if value is None else [f"{escaped(name)}={escaped(as_text(value))}"]
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, item in parts for pair in _deep(f"{name}[{key}]", item)]
