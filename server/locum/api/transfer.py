"""Files on their way in and out, a piece at a time."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from litestar.exceptions import HTTPException
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Send
from multipart import MultipartError, MultipartSegment, PushMultipartParser  # type: ignore[import-untyped]

from locum.api.call import Call
from locum.domain.errors import RequestError
from locum.domain.files import File
from locum.services.files import too_large

_MAX_FIELDS = 16
_MAX_FIELD_BYTES = 4096
_MAX_OVERHEAD_BYTES = 2**20
_ENCODED_NAME = re.compile(r";\s*filename\*=utf-8'[^']*'([^;\s]+)", re.I)
_NESTED_FIELD = re.compile(r"(\w+)[\[.](\w+)\]?")


class Form:
    """A multipart body with one file. Clients send fields before or after it, so read `chunks` first."""

    def __init__(self, request: Call, file_field: str, most: int) -> None:
        self._request = request
        self._file_field = file_field
        self._most = most
        self._values: dict[str, bytes] = {}
        self.filename: str | None = None

    async def chunks(self) -> AsyncIterator[bytes]:
        name = ""
        async for event in self._events():
            if isinstance(event, MultipartSegment):
                name = self._begin(event)
            elif name == self._file_field:
                yield event
            else:
                self._values[name] += event
                if len(self._values[name]) > _MAX_FIELD_BYTES:
                    raise RequestError(
                        f"The field '{name}' is too long. The file belongs in '{self._file_field}'.",
                        param=name,
                    )
        if self.filename is None:
            raise RequestError.missing(self._file_field)

    def fields(self) -> dict[str, Any]:
        """With `outer[inner]` as a nested object."""
        texts = {name: value.decode(errors="replace") for name, value in self._values.items() if value}
        nested: dict[str, dict[str, str]] = {}
        for parts in filter(None, map(_NESTED_FIELD.fullmatch, list(texts))):
            nested.setdefault(parts[1], {})[parts[2]] = texts.pop(parts[0])
        return {**texts, **nested}

    def _begin(self, segment: MultipartSegment) -> str:
        name = (segment.name or "")[:100]
        if name != self._file_field:
            self._values[name] = b""
        elif self.filename is not None:
            raise RequestError("Send one file in each request.", param=name)
        else:
            # .NET spells a name outside ASCII this way.
            encoded = _ENCODED_NAME.search(segment.header("Content-Disposition"))
            self.filename = unquote(encoded[1]) if encoded else segment.filename or "upload"
        return name

    async def _events(self) -> AsyncIterator[MultipartSegment | bytes]:
        kind, options = self._request.content_type
        if kind != "multipart/form-data":
            raise RequestError(f"Send '{self._file_field}' in a body of type multipart/form-data.")
        allowance = self._most + _MAX_OVERHEAD_BYTES
        if (self._request.content_length or 0) > allowance:
            raise too_large(self._most)
        try:
            with PushMultipartParser(
                options.get("boundary", ""), max_header_size=16_384, max_segment_count=_MAX_FIELDS
            ) as parser:
                async for data in self._request.stream():
                    if (allowance := allowance - len(data)) < 0:
                        raise too_large(self._most)
                    for event in filter(None, parser.parse(data) if data and not parser.closed else ()):
                        yield event
        except MultipartError as error:
            raise RequestError(f"The multipart body cannot be read: {error}.") from None
        except HTTPException:
            raise RequestError("The request's body did not arrive whole.") from None


class Download(ASGIResponse):
    __slots__ = ("_pieces",)

    def __init__(self, file: File, pieces: AsyncIterator[bytes]) -> None:
        headers = {
            "content-disposition": _disposition(file.filename),
            "content-length": str(file.bytes),
            "x-content-type-options": "nosniff",
        }
        super().__init__(headers=headers, media_type="application/octet-stream")
        self._pieces = pieces

    async def send_body(self, send: Send, receive: Receive) -> None:
        gone = asyncio.create_task(_until_disconnected(receive))
        try:
            # If the file is deleted meanwhile, the client gets fewer bytes than promised, and knows.
            with suppress(RequestError):
                async for piece in self._pieces:
                    if gone.done():
                        return
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                await send({"type": "http.response.body", "body": b"", "more_body": False})
        finally:
            gone.cancel()


async def _until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _disposition(filename: str) -> str:
    plain = re.sub(r'[^ -~]|["\\/%;]', "_", filename)
    exact = "" if plain == filename else f"; filename*=UTF-8''{quote(filename, safe='')}"
    return f'attachment; filename="{plain}"{exact}'
