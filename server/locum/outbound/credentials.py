"""Secrets that go with requests to one origin, and their removal from whatever comes back."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from html.entities import codepoint2name
from typing import Any

from yarl import URL

from locum.domain.server_tools import HIDDEN
from locum.outbound.rules import same_origin

# Removing shorter values, or those of these names, would damage answers and protect nothing.
_SHORTEST_SECRET = 6
_NO_SECRET = re.compile(r"accept.*|content-.*|user-agent|.*version|format", re.I)


class Redactor:
    """Finds secrets as they are, and escaped for URLs, JSON or HTML."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part for secret in secrets for part in _parts(secret) if len(part) >= _SHORTEST_SECRET}
        patterns = ["".join(map(_spellings, part)) for part in sorted(parts, key=len, reverse=True)]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __call__(self, value: Any) -> Any:
        """Takes text or plain JSON."""
        if self._pattern is None:
            return value
        match value:
            case str():
                return self._pattern.sub(HIDDEN, value)
            case list():
                return [self(item) for item in value]
            case dict():
                return {self(key): self(item) for key, item in value.items()}
            case int() if self._pattern.search(str(value)):
                return HIDDEN
        return value


def _parts(secret: str) -> Iterator[str]:
    """A service that complains of `Bearer x` tends to quote only `x`."""
    yield secret.strip()
    scheme, _, token = secret.strip().partition(" ")
    yield token.strip()
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            # Some services take the key as the user's name, with no password or a dummy.
            yield password if len(password) >= _SHORTEST_SECRET else user
    for pair in secret.split(";"):  # cookies, and `Token token="x"`
        yield pair.partition("=")[2].strip('" ')


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
    escaped = [in_url, rf"\\u{code:04x}", f"&#0*{code};", f"&#x0*{code:x};"]
    if code in codepoint2name:
        escaped.append(f"&{codepoint2name[code]};")
    if character == " ":
        escaped.append(r"\+")
    return rf"(?:(?i:{'|'.join(escaped)})|\\?{re.escape(character)})"


@dataclass(frozen=True)
class Credentials:
    origin: URL
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __bool__(self) -> bool:
        return bool(self.headers or self.query)

    def are_for(self, url: URL) -> bool:
        return same_origin(self.origin, url)

    @cached_property
    def redact(self) -> Redactor:
        named = [*self.headers.items(), *self.query.items()]
        return Redactor(value for name, value in named if not _NO_SECRET.fullmatch(name))


NO_CREDENTIALS = Credentials(URL())
