"""From a model's arguments to a request. They stay values: none can change the host or climb the path."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import aiohttp
import msgspec
from yarl import URL

from locum.outbound.credentials import Credentials
from locum.outbound.fetch import READING_METHODS, Outgoing
from locum.tools.openapi import styles
from locum.tools.openapi.operations import (
    FORM,
    JSON,
    MULTIPART,
    PLACEHOLDER,
    Body,
    Parameter,
    Serialisation,
    Signature,
    bare,
)
from locum.tools.server_tool import ToolFailed

# Proxies and frameworks decode slashes, backslashes and `;` in different orders.
_CLIMBS = re.compile(r"(^|[/\\])\.\.?($|[/\\;])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PATH_CHARACTERS = "/%:@!$&'()*+,;="


@dataclass(frozen=True)
class Operation:
    method: str
    server: URL
    path: str
    signature: Signature
    credentials: Credentials

    @property
    def has_side_effects(self) -> bool:
        return self.method not in READING_METHODS

    async def request(self, arguments: dict[str, Any]) -> Outgoing:
        self._check(arguments)
        given = [
            (parameter, msgspec.json.encode(value).decode() if parameter.content else value)
            for name, parameter in self.signature.parameters.items()
            if (value := arguments.get(name)) is not None
        ]
        # Some documents tell operations on one path apart by a fixed query or a fragment.
        template, _, fixed = self.path.partition("#")[0].partition("?")
        query = [self.server.raw_query_string, quote(fixed, _PATH_CHARACTERS), *self._query(given)]
        url = URL.build(
            scheme=self.server.scheme,
            authority=self.server.raw_authority,
            path=self.server.raw_path.rstrip("/") + _path(template, given),
            query_string="&".join(filter(None, query)),
            encoded=True,
        )
        headers, content = {"Accept": "application/json, */*;q=0.5", **_headers(given)}, None
        if (body := self.signature.body) and (value := self._body_value(body, arguments)) is not None:
            headers["Content-Type"], content = await _encoded(body, value)
        return Outgoing(url, self.method, headers, content, self.credentials)

    def _check(self, arguments: dict[str, Any]) -> None:
        known, parameters = self.signature.properties, self.signature.parameters
        # Dropping a misspelt filter could widen what a call reads or deletes.
        if unknown := arguments.keys() - known.keys():
            raise ToolFailed(
                f"Unknown argument '{min(unknown)}'. The arguments are: {', '.join(known) or 'none'}."
            )
        for name in self.signature.required:
            if name not in arguments or (name in parameters and arguments[name] is None):
                raise ToolFailed(f"The argument '{name}' is required.")

    def _query(self, given: list[tuple[Parameter, Any]]) -> list[str]:
        pairs = _pairs(given, "query")
        # The keys of an object become names in the query.
        return [pair for pair in pairs if unquote(pair.partition("=")[0]) not in self.credentials.query]

    def _body_value(self, body: Body, arguments: dict[str, Any]) -> Any:
        if body.argument:
            value = arguments.get(body.argument)
        else:
            value = {n: v for n, v in arguments.items() if n not in self.signature.parameters} or None
        return {} if value is None and body.is_required else value


def _pairs(given: list[tuple[Parameter, Any]], place: str) -> list[str]:
    return [
        pair
        for parameter, value in given
        if parameter.place == place
        for pair in styles.pairs(parameter.name, value, parameter.style, parameter.explode)
    ]


def _path(template: str, given: list[tuple[Parameter, Any]]) -> str:
    values = {
        parameter.name: styles.in_path(parameter.name, value, parameter.style, bool(parameter.explode))
        for parameter, value in given
        if parameter.place == "path"
    }
    parts = PLACEHOLDER.split(template)
    path = "".join(values[part] if at % 2 else quote(part, _PATH_CHARACTERS) for at, part in enumerate(parts))
    if not all(values.values()) or _CLIMBS.search(unquote(unquote(path))):
        raise ToolFailed(
            "An argument that goes into the path cannot be empty, or have '.' or '..' as a part."
        )
    return path


def _headers(given: list[tuple[Parameter, Any]]) -> dict[str, str]:
    headers = {
        parameter.name: styles.simple(value, bool(parameter.explode), escape=str)
        for parameter, value in given
        if parameter.place == "header"
    }
    for name, value in headers.items():
        if _CONTROL.search(value):
            raise ToolFailed(f"The value of '{name}' cannot hold a line break or another control character.")
    if cookies := _pairs(given, "cookie"):
        headers["Cookie"] = "; ".join(cookies)
    return headers


async def _encoded(body: Body, value: Any) -> tuple[str, bytes]:
    """The content type, and the content."""
    kind = bare(body.media_type)
    if JSON.fullmatch(kind):
        return body.media_type, msgspec.json.encode(value)
    if kind not in (FORM, MULTIPART):
        return body.media_type, styles.as_text(value).encode()
    if not isinstance(value, dict):
        raise ToolFailed(f"The argument '{body.argument}' must be an object.")
    fields = {name: item for name, item in value.items() if item is not None}
    if kind == FORM:
        ways = {name: body.encoding.get(name, Serialisation()) for name in fields}
        pairs = [
            p for name, way in ways.items() for p in styles.pairs(name, fields[name], way.style, way.explode)
        ]
        return FORM, "&".join(pairs).encode()
    writer = aiohttp.MultipartWriter("form-data")
    for name, item in fields.items():
        for each in item if isinstance(item, list) else [item]:
            part = writer.append_json(each) if isinstance(each, dict) else writer.append(styles.as_text(each))
            part.set_content_disposition("form-data", name=name)
    return writer.content_type, await writer.as_bytes()
