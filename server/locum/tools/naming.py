"""From the names that services give their operations to names that every model accepts."""

import re
from collections.abc import Collection, Sequence

from locum.tools.server_tool import MAX_TOOLS, ToolFailed

_MAX_LENGTH = 64
_NAMES_SHOWN = 40


def model_name(name: str) -> str:
    plain = re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")
    return (plain if plain[:1].isalpha() else f"op_{plain}")[:_MAX_LENGTH]


def take_name(wanted: str, taken: set[str]) -> str:
    name = base = model_name(wanted)
    number = 1
    while name in taken:
        number += 1
        name = f"{base[: _MAX_LENGTH - 4]}_{number}"
    taken.add(name)
    return name


def named(names: Sequence[str], wanted: Collection[str], field: str) -> set[str]:
    """Takes either spelling. A name that matches nothing is an error: it may be a guard with a typo."""
    if unknown := set(wanted).difference(names, map(model_name, names)):
        shown = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
        raise ToolFailed(f"'{field}' names '{min(unknown)}', which is not among the operations: {shown}.")
    return {name for name in names if name in wanted or model_name(name) in wanted}


def chosen(names: Sequence[str], wanted: Collection[str] | None) -> set[str]:
    """Applies a config's `operations`."""
    kept = set(names) if wanted is None else named(names, wanted, "operations")
    if (count := sum(name in kept for name in names)) > MAX_TOOLS:
        raise ToolFailed(f"There are {count:,} operations. Choose at most {MAX_TOOLS} with 'operations'.")
    return kept
