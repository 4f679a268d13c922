"""What the back ends tell about a project's models, without generating anything."""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from locum.domain.errors import RunFailed
from locum.models.catalog import Catalog
from locum.models.sources import RECHECK_SECONDS, Served, Source

_STARTER_SECONDS = 0.2


class Health(Struct, kw_only=True, tag_field="object", tag="locum.model.health"):
    id: str
    backend: str
    is_default: bool
    # None for a back end that cannot be asked without generating.
    reachable: bool | None
    problem: str | None
    context_window: int | None
    tools: Literal["native", "emulated", "none"]


async def survey(catalog: Catalog, project: int) -> list[Health]:
    troubles = await asyncio.gather(*map(_trouble, catalog.sources))
    by_source = dict(zip(catalog.sources, troubles, strict=True))
    default, models = None, {}
    with suppress(RunFailed):
        default = await catalog.default_name(project)
    for name in catalog.chat_names(project):
        with suppress(RunFailed):
            models[name] = await catalog.locate(name, project)
    await asyncio.gather(*(served.glance() for served in models.values() if not by_source[served.source]))
    return [
        _health(name, served, name == default, by_source[served.source]) for name, served in models.items()
    ]


async def _trouble(source: Source) -> str | None:
    """Why the back end cannot serve anything just now."""
    if source.backend is None:
        return None
    try:
        await asyncio.wait_for(source.backend.until_ready(), _STARTER_SECONDS)
    except TimeoutError:
        return "The starter model is still being prepared. The server's log shows how far it is."
    except RunFailed as failure:
        return str(failure)
    await source.refresh(RECHECK_SECONDS)
    return str(source.problem).replace(", then create the run again", "") if source.is_away else None


def _health(name: str, served: Served, is_default: bool, trouble: str | None) -> Health:
    source, problem = served.source, trouble
    if source.backend and not trouble and not served.listed():
        problem = str(source.problem or f"The back end does not list '{served.model.name}'.")
    return Health(
        id=name,
        backend=source.name,
        is_default=is_default,
        reachable=not trouble if source.backend else None,
        problem=problem,
        context_window=served.known_window,
        tools="native" if served.model.abilities.tools else "emulated" if served.entry.help else "none",
    )
