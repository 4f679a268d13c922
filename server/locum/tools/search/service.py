"""What the search adapters share."""

import asyncio
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar
from xml.etree import ElementTree

import msgspec
from msgspec import Struct
from yarl import URL

from locum.outbound.credentials import NO_CREDENTIALS, Credentials
from locum.outbound.fetch import Fetcher, Outgoing
from locum.tools.server_tool import MAX_ANSWER_BYTES, ToolFailed

T = TypeVar("T")

# After a 429, which other processes at the same address can cause however this one paces itself.
PAUSES = (1.0, 3.0)
_MAX_COMPLAINT = 500
# The markup of a page or a feed, and what a feed says before its first entry.
_MARKUP = re.compile(r"\A.*?<entry>|<[^<>]*>", re.S)


class Hit(Struct):
    title: str
    url: str
    snippet: str


class Pace:
    """Keeps requests as far apart as a service's terms ask."""

    def __init__(self, seconds: float = 0) -> None:
        self._seconds = seconds
        self._last = -math.inf
        self._turn = asyncio.Lock()

    async def wait(self) -> None:
        async with self._turn:
            await asyncio.sleep(self._last + self._seconds - time.monotonic())
            self._last = time.monotonic()


@dataclass(frozen=True)
class Service:
    name: str
    fetcher: Fetcher
    url: str
    user_agent: str
    credentials: Credentials = NO_CREDENTIALS
    # What the operator can do about a status.
    hints: Mapping[int, str] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)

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
        headers = {**request.headers, "User-Agent": self.user_agent}
        request = replace(request, headers=headers, credentials=self.credentials)
        for pause in (*PAUSES, None):
            await self.pace.wait()
            answer = await self.fetcher.send(request, max_bytes=MAX_ANSWER_BYTES)
            if answer.status != 429 or pause is None:
                break
            await asyncio.sleep(pause)
        if not answer.is_success:
            said = " ".join(_MARKUP.sub(" ", self.credentials.redact(answer.text)).split())
            cause = self.hints.get(answer.status, said[:_MAX_COMPLAINT])
            raise ToolFailed(f"{self.name} answered with status {answer.status}. {cause}".strip())
        return answer.body

    def _unreadable(self, problem: object) -> ToolFailed:
        return ToolFailed(f"{self.name} gave an answer that cannot be read: {problem}.")


def text_in(element: ElementTree.Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
