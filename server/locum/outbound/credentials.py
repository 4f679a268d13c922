"""Secrets that go with requests to one origin, and their removal from whatever comes back."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from yarl import URL

from locum.domain.server_tools import HIDDEN
from locum.outbound.rules import same_origin

# Removing shorter values, or those of these names, would damage answers and protect nothing.
_SHORTEST_SECRET = 6
_NO_SECRET = re.compile(r"accept.*|content-.*|user-agent|.*version|format", re.I)
_LEFT_IN_URLS = ("", "/", "!'()*", "/?:@!$'()*,")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")


class Redactor:
    """Finds secrets as they are, and escaped for URLs, JSON or HTML."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part for secret in secrets for part in _parts(secret) if len(part) >= _SHORTEST_SECRET}
        # Plain texts, since the time that a pattern takes would be up to whoever chose the secret.
        self._texts = sorted({text for part in parts for text in _spellings(part)}, key=len, reverse=True)

    def __call__(self, value: Any) -> Any:
        """Takes text or plain JSON."""
        if not self._texts:
            return value
        match value:
            case str():
                for text in self._texts:
                    value = value.replace(text, HIDDEN)
            case list():
                return [self(item) for item in value]
            case dict():
                return {self(key): self(item) for key, item in value.items()}
            case int() if str(value) in self._texts:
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


def _spellings(secret: str) -> set[str]:
    in_urls = {escape(secret, safe) for escape in (quote, quote_plus) for safe in _LEFT_IN_URLS}
    in_json = json.dumps(secret)[1:-1]
    spellings = {
        secret,
        *in_urls,
        *map(quote, in_urls),
        html.escape(secret),
        in_json,
        in_json.replace("/", r"\/"),
    }
    # Whatever other way of escaping there is, it leaves letters and digits alone.
    return spellings if len(spellings) == 1 or " " in secret else spellings | set(_LONG_RUN.findall(secret))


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
