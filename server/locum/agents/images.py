"""Puts the images of a prompt in place."""

import asyncio
from functools import partial
from typing import Any

from locum.agents.context import RunContext
from locum.agents.transcript import IMAGE_LEFT_OUT
from locum.domain.errors import RequestError, RunFailed
from locum.models.chat import ChatMessage
from locum.models.images import MAX_IMAGES, as_data_url, data_url
from locum.store.database import patiently

_LEFT_OUT = {"type": "text", "text": IMAGE_LEFT_OUT}


async def with_images(context: RunContext, messages: list[ChatMessage], *, older: bool) -> list[ChatMessage]:
    """An image in the user's newest message must load. One that does not in an older message is left
    out, or else a dead link would fail every later run of the thread."""
    places = [
        (at, place)
        for at, message in enumerate(messages)
        if not isinstance(message["content"], str)
        for place, part in enumerate(message["content"])
        if part["type"] != "text"
    ]
    if not places:
        return messages
    newest = _newest(messages)
    if sum(at == newest for at, _ in places) > MAX_IMAGES:
        raise RunFailed(f"A message may have at most {MAX_IMAGES} images.", "invalid_prompt")
    wanted = [(at, place) for at, place in places if older or at == newest][-MAX_IMAGES:]
    parts = await asyncio.gather(*(_load(context, messages[at]["content"][place]) for at, place in wanted))
    loaded = dict(zip(wanted, parts, strict=True))

    filled = [*messages]
    for at, place in places:
        part = loaded.get((at, place), _LEFT_OUT)
        if isinstance(part, RequestError):
            if at == newest:
                raise RunFailed(str(part), "invalid_prompt")
            part = _LEFT_OUT
        content = filled[at]["content"]
        filled[at] = {**filled[at], "content": [*content[:place], part, *content[place + 1 :]]}
    return filled


def has_older_images(messages: list[ChatMessage]) -> bool:
    return any(not isinstance(message["content"], str) for message in messages[: _newest(messages)])


def _newest(messages: list[ChatMessage]) -> int:
    return max(
        (at for at, message in enumerate(messages) if message["role"] == "user"), default=len(messages)
    )


async def _load(context: RunContext, part: dict[str, Any]) -> dict[str, Any] | RequestError:
    image, facilities = part[part["type"]], context.facilities
    try:
        if "file_id" in image:
            stored = partial(facilities.library.image, context.claim.project, image["file_id"])
            url = data_url(*await patiently(stored))
        else:
            url = await as_data_url(facilities.fetcher, image["url"])
    except RequestError as error:
        return error
    return {"type": "image_url", "image_url": {"url": url, "detail": image["detail"]}}
