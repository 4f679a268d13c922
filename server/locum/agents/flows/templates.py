"""Templates and expressions, compiled once. Only text from a flow's document ever comes here."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from locum.agents.flows.values import Names, require_room, to_text

if TYPE_CHECKING:
    from locum.agents.flows.jinja import Template


@lru_cache(2048)
def template(source: str) -> "Template":
    from locum.agents.flows import jinja

    return jinja.template(source)


@lru_cache(2048)
def expression(source: str) -> "Template":
    from locum.agents.flows import jinja

    return jinja.expression(source)


def templates_in(shape: object) -> Iterator[str]:
    if isinstance(shape, dict | list):
        for part in shape.values() if isinstance(shape, dict) else shape:
            yield from templates_in(part)
    elif isinstance(shape, str) and "{" in shape:
        yield shape


def filled(shape: Any, names: Names) -> Any:
    """JSON, with each of its strings taken as a template."""
    size, has_begun = 0, False

    def fill(part: Any) -> Any:
        nonlocal size, has_begun
        if isinstance(part, dict):
            return {key: fill(item) for key, item in part.items()}
        if isinstance(part, list):
            return [fill(item) for item in part]
        if isinstance(part, str) and "{" in part:
            part, has_begun = template(part).value(names, shares_work=has_begun), True
        require_room(size := size + len(to_text(part)))
        return part

    return fill(shape)
