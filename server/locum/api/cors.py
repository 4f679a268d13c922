"""Lets pages from the named origins call the API. It precedes the key check: preflights have no key."""

import re

from litestar.types import ASGIApp, Message, Receive, Scope, Send

from locum.domain.errors import SetupError

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9.:\[\]_-]+")


class Cors:
    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app = app
        self._origins = set()
        for given in origins:
            if not _ORIGIN.fullmatch(origin := given.lower().rstrip("/")):
                raise SetupError(
                    f"LOCUM_CORS_ORIGINS cannot hold '{given}'. An origin looks like https://app.example.com."
                )
            self._origins.add(origin.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asked = dict(scope["headers"])
        origin, added = asked.get(b"origin"), [(b"vary", b"origin")]
        if origin and not self._origins.isdisjoint((origin, b"*")):
            added += [(b"access-control-allow-origin", origin), (b"access-control-expose-headers", b"*")]
            if scope.get("method") == "OPTIONS" and b"access-control-request-method" in asked:
                added += [
                    (b"access-control-allow-methods", b"GET, POST, DELETE"),
                    (b"access-control-allow-headers", asked.get(b"access-control-request-headers", b"")),
                    (b"access-control-max-age", b"600"),
                ]
                await send({"type": "http.response.start", "status": 204, "headers": added})
                return await send({"type": "http.response.body", "body": b"", "more_body": False})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        return await self._app(scope, receive, send_with_headers)
