"""What the search adapters share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar
from xml.etree import ElementTree

import msgspec
from msgspec import Struct
from yarl import URL

from locum.outbound.credentials import NO_CREDENTIALS, Credentials
from locum.outbound.fetch import Fetcher, Outgoing
from locum.tools.server_tool import MAX_ANSWER_BYTES, ToolFailed

T = TypeVar("T")

# The free services allow a few requests a second, which the calls of one step can exceed.
PAUSES = (1.0, 3.0)


class Hit(Struct):
    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class Service:
    name: str
    fetcher: Fetcher
    url: str
    credentials: Credentials = NO_CREDENTIALS
    hint_if_forbidden: str = ""

    async def get(self, path: str, query: Mapping[str, str | int]) -> bytes:
        return await self._send(Outgoing(self._at(path).extend_query(query)))

    async def post(self, path: str, body: object) -> bytes:
        headers = {"Content-Type": "application/json"}
        return await self._send(Outgoing(self._at(path), "POST", headers, msgspec.json.encode(body)))

    def json(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except ValueError as error:
            raise self._unreadable(error) from None

    def xml(self, body: bytes, root_name: str) -> ElementTree.Element:
        try:
            root = ElementTree.fromstring(body)
        except ElementTree.ParseError as error:
            raise self._unreadable(error) from None
        if root.tag.rpartition("}")[2] != root_name:
            raise self._unreadable(f"expected <{root_name}>")
        return root

    def _at(self, path: str) -> URL:
        return URL(self.url) / path

    async def _send(self, request: Outgoing) -> bytes:
        request = replace(request, credentials=self.credentials)
        for pause in (*PAUSES, None):
            answer = await self.fetcher.send(request, max_bytes=MAX_ANSWER_BYTES)
            if answer.status != 429 or pause is None:
                break
            await asyncio.sleep(pause)
        if not answer.is_success:
            hint = self.hint_if_forbidden if answer.status in (401, 403) else ""
            raise ToolFailed(f"{self.name} answered with status {answer.status}. {hint}".strip())
        return answer.body

    def _unreadable(self, problem: object) -> ToolFailed:
        return ToolFailed(f"{self.name} gave an answer that cannot be read: {problem}.")


def text_in(element: ElementTree.Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
