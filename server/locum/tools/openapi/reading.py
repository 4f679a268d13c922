"""From the text of a document to plain JSON."""

import re
from typing import Any

import msgspec
import yaml

from locum.tools.server_tool import ToolFailed

MAX_DEPTH = 100
MAX_YAML_VALUES = 1_000_000


class _Loader(yaml.CSafeLoader):
    """OpenAPI asks for YAML 1.2, where `NO`, `on`, `12:30` and `2024-01-31` are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 - PyYAML's way to start afresh


for _tag, _pattern in {
    "null": "|~|null|Null|NULL",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?[0-9]+(\.[0-9]*([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def parsed(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return msgspec.json.decode(text)
        _check_size(text)
        return msgspec.json.decode(msgspec.json.encode(yaml.load(text, _Loader)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ToolFailed(f"The document is neither JSON nor YAML: {error.problem} in line {line}.") from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise ToolFailed(f"The document is neither JSON nor YAML: {error}.") from None


def _check_size(text: str) -> None:
    """Before loading: deep nesting overflows the C stack, and a few aliases can stand for gigabytes."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 64
            count += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if len(opened) > MAX_DEPTH or count > MAX_YAML_VALUES:
            raise ToolFailed(
                f"The document has more than {MAX_YAML_VALUES:,} values or {MAX_DEPTH} levels of nesting."
            )
