"""Chat completions, passed to the back end with only the model's name and the media rewritten."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from locum.domain.errors import BadGateway, RequestError, RunFailed
from locum.models import failures
from locum.models.backend import Answer
from locum.models.catalog import Catalog
from locum.models.images import MAX_IMAGES, as_data_url
from locum.outbound.fetch import Fetcher
from locum.services.metering import metered_chat
from locum.settings_file import ENVIRONMENT_BACKEND
from locum.store.database import Database

_ADDRESS = re.compile(r"[\x00-\x20]*(?:[a-z][a-z0-9+.-]{0,30}://|(?:https?|file|ftp):)", re.I)


class Passthrough:
    def __init__(self, models: Catalog, fetcher: Fetcher, db: Database) -> None:
        self._db = db
        self._models = models
        self._fetcher = fetcher

    @asynccontextmanager
    async def chat(self, project: int, body: dict[str, Any]) -> AsyncIterator[Answer]:
        name = body.get("model")
        if not isinstance(name, str) or not name:
            raise RequestError.missing("model")
        if not isinstance(body.get("messages"), list):
            raise RequestError.missing("messages")
        await self._models.check(name, project)
        await self._inline_media(body["messages"])
        source = ENVIRONMENT_BACKEND
        try:
            served = await self._models.locate(name, project)
            backend, source = served.source.backend, served.source.name
            if backend is None:
                raise RequestError(
                    f"The model '{name}' serves runs only: its back end does not speak Chat Completions.",
                    param="model",
                )
            sent = {**body, "model": served.model.name}
            async with metered_chat(self._db, backend, sent, project) as response:
                if response.status in (401, 403) or response.status >= 500:
                    raise await response.refusal()
                yield response
        except RunFailed as failure:
            advice = failures.reworded(str(failure), source)
            raise BadGateway(advice.replace("create the run", "send the request")) from None

    async def _inline_media(self, messages: list[Any]) -> None:
        """A back end would fetch these addresses itself, from inside the network."""
        places = _addresses(messages)
        if len(places) > MAX_IMAGES:
            raise RequestError(f"A request may link to at most {MAX_IMAGES} images.", param="messages")
        for holder, key in places:
            holder[key] = await as_data_url(self._fetcher, holder[key])


def _addresses(holder: Any, *, in_content: bool = False) -> list[tuple[Any, str | int]]:
    """Back ends know more kinds of media than OpenAI did, so in the parts of a content every address
    counts, and whatever has a key like `url`. The text does not."""
    if not isinstance(holder, dict | list):
        return []
    places = []
    for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if not isinstance(item, str):
            places += _addresses(item, in_content=in_content or key == "content")
        elif in_content and key != "text" and not item.startswith("data:"):
            is_named = key == "url" or str(key).endswith("_url")
            if is_named or _ADDRESS.match(item):
                places.append((holder, key))
    return places
