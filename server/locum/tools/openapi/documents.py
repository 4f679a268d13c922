"""An OpenAPI document, and the others that its references lead to."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import unquote, urldefrag, urljoin

import msgspec
from jsonpointer import JsonPointerException, resolve_pointer

from locum.outbound.credentials import Credentials
from locum.outbound.fetch import Fetcher, Outgoing
from locum.tools.server_tool import ToolFailed

T = TypeVar("T")

MAX_DOCUMENTS = 200
MAX_BYTES = 20_000_000  # of all documents together
_MAX_HOPS = 20
_TURN_SECONDS = 0.005


@dataclass(frozen=True)
class Node:
    """A value, with the URL of its document, which its references are relative to."""

    value: Any
    base: str

    def __getitem__(self, key: str) -> "Node":
        return Node(self.value.get(key) if isinstance(self.value, dict) else None, self.base)

    def members(self) -> Iterator[tuple[str, "Node"]]:
        return ((key, self[key]) for key in (self.value if isinstance(self.value, dict) else ()))

    def elements(self) -> Iterator["Node"]:
        return (Node(item, self.base) for item in (self.value if isinstance(self.value, list) else ()))

    def read(self, kind: type[T], place: str) -> T:
        try:
            return msgspec.convert(self.value, kind, strict=False)
        except msgspec.ValidationError as error:
            raise ToolFailed(f"The document is not valid OpenAPI. In {place}: {error}.") from None


async def given_document(spec: dict[str, Any] | str | None) -> Node:
    return _checked(Node(await asyncio.to_thread(_parsed, spec) if isinstance(spec, str) else spec, ""))


def _parsed(text: str) -> Any:
    # Imported here to keep PyYAML out of the start.
    from locum.tools.openapi.reading import parsed

    return parsed(text)


def _checked(root: Node) -> Node:
    if not str(root["openapi"].value).startswith("3."):
        hint = " Convert it from Swagger 2.0." if root["swagger"].value else ""
        raise ToolFailed(f"The document is not OpenAPI 3.0 or 3.1: it has no such 'openapi' field.{hint}")
    return root


class Documents:
    """Fetches a document only when a reference to it is followed."""

    def __init__(self, fetcher: Fetcher, credentials: Credentials) -> None:
        self._fetcher = fetcher
        self._credentials = credentials
        self._loaded: dict[str, Node] = {}
        self._bytes = 0
        self._turn_began = time.monotonic()

    async def root(self, url: str | None, spec: dict[str, Any] | str | None) -> Node:
        root = _checked(await self._load(url)) if url else await given_document(spec)
        self._loaded[root.base] = root
        return root

    async def resolved(self, node: Node) -> Node:
        """Follows references. What stands beside one takes precedence."""
        # Every walk of a document comes by here, and a large one must not hold up other runs.
        if time.monotonic() - self._turn_began > _TURN_SECONDS:
            await asyncio.sleep(0)
            self._turn_began = time.monotonic()
        beside: dict[str, Any] = {}
        for _ in range(_MAX_HOPS):
            if not isinstance(node["$ref"].value, str):
                return Node(node.value | beside, node.base) if isinstance(node.value, dict) else node
            beside = {key: value for key, value in node.value.items() if key != "$ref"} | beside
            node = await self.target(node)
        raise ToolFailed("The document has references that lead only to each other.")

    async def target(self, node: Node) -> Node:
        reference = node["$ref"].value
        try:
            url, pointer = urldefrag(urljoin(node.base, reference))
            if url and not node.base and "://" not in url:
                raise ToolFailed(
                    f"The reference '{reference}' is relative, and 'spec' has no URL. Use 'url'."
                )
            document = await self._load(url)
            return Node(resolve_pointer(document.value, unquote(pointer)), document.base)
        except (JsonPointerException, ValueError):
            raise ToolFailed(f"The reference '{reference}' leads nowhere.") from None

    async def _load(self, url: str) -> Node:
        if url not in self._loaded:
            if len(self._loaded) >= MAX_DOCUMENTS:
                raise ToolFailed(f"The references lead to more than {MAX_DOCUMENTS} documents.")
            request = Outgoing(url, credentials=self._credentials)
            fetched = await self._fetcher.get(request, max_bytes=MAX_BYTES - self._bytes)
            self._bytes += len(fetched.body)
            self._loaded[url] = Node(await asyncio.to_thread(_parsed, fetched.text), fetched.url)
        return self._loaded[url]
