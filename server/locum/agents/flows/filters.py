"""The filters and tests that templates may use. None does work out of proportion to what it is given."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from jinja2 import Undefined
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.tests import TESTS as JINJA_TESTS
from yarl import URL

from locum.agents.flows.values import require_room, to_json, to_text
from locum.outbound.rules import is_within

_MOST_DIGITS = 15
_LONGEST_HOST = 255


def _join(items: Iterable[object], separator: str = "") -> str:
    texts = [to_text(item) for item in items]
    require_room(len(separator) * len(texts))
    return separator.join(texts)


def _replace(value: object, old: str, new: str) -> str:
    text = to_text(value)
    require_room(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _flatten(items: Iterable[object]) -> list[object]:
    """At every depth, and without the gaps that skipped nodes leave."""
    flat: list[object] = []
    for item in items:
        if isinstance(item, list | tuple):
            flat += _flatten(item)
        elif item is not None and not isinstance(item, Undefined):
            flat.append(item)
    return flat


def _without(items: Iterable[Any], others: object, attribute: str | None = None) -> list[object]:
    """The items that repeat neither one of the `others` nor each other, whatever their case and spacing."""

    def key(item: Any) -> str:
        text = to_text(item.get(attribute) if attribute and isinstance(item, dict) else item)
        return " ".join(text.casefold().split()).rstrip("?.")

    seen = {key(other) for other in _flatten([others])}
    fresh: dict[str, object] = {}
    for item in items:
        fresh.setdefault(key(item), item)
    return [item for name, item in fresh.items() if name not in seen]


def _domain_in(url: str, domains: Iterable[str] | None) -> str | None:
    """The longest of the domains that the address belongs to."""
    if isinstance(domains, str):
        domains = [domains]
    try:
        address = URL(url)
    except ValueError:
        return None
    if len(address.raw_host or "") > _LONGEST_HOST:
        return None
    return max((name for name in domains or () if is_within(address, [name])), key=len, default=None)


def _default(value: object, otherwise: object = "", boolean: bool = False) -> object:
    return otherwise if value is None or isinstance(value, Undefined) or (boolean and not value) else value


def _round(value: float, digits: int = 0) -> float:
    return round(value, max(min(digits, _MOST_DIGITS), -_MOST_DIGITS))


def _items(value: Mapping[str, object]) -> list[list[object]]:
    return [[key, item] for key, item in value.items()] if value else []


_PLAIN = "abs capitalize count first float int last length list lower map max min reject rejectattr reverse"
_MORE = "select selectattr sort title truncate unique upper urlencode wordcount"
FILTERS: dict[str, Callable[..., Any]] = {
    **{name: JINJA_FILTERS[name] for name in f"{_PLAIN} {_MORE}".split()},
    "default": _default,
    "domain_in": _domain_in,
    "flatten": _flatten,
    "items": _items,
    "join": _join,
    "replace": _replace,
    "round": _round,
    "split": lambda value, separator=None: to_text(value).split(separator),
    "string": to_text,
    "sum": lambda items: sum(items),
    "tojson": lambda value: to_json(value).decode(),
    "trim": lambda value: to_text(value).strip(),
    "without": _without,
}

# Given text, these take a step for each character.
SLOW_ON_TEXT = frozenset(
    [
        "flatten",
        "join",
        "list",
        "max",
        "min",
        "reject",
        "rejectattr",
        "select",
        "selectattr",
        "sort",
        "title",
        "unique",
        "without",
    ]
)

_TESTS = "boolean defined eq equalto false ge gt in le lt mapping ne none number string true undefined"
TESTS: dict[str, Callable[..., Any]] = {
    **{name: cast(Any, JINJA_TESTS[name]) for name in f"{_TESTS} == != < <= > >=".split()},
    # Jinja's own use `%`, which formats a string to any width.
    "divisibleby": lambda value, divisor: int(value) % divisor == 0,
    "even": lambda value: int(value) % 2 == 0,
    "odd": lambda value: int(value) % 2 == 1,
}
