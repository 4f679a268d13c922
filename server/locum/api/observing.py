"""Gives every request its id, its metric, its span and its log line."""

import logging
from collections.abc import Awaitable
from random import getrandbits
from time import monotonic

from litestar.types import ASGIApp, Message, Receive, Scope, Send

from locum.telemetry import metrics, traces
from locum.telemetry.watches import activity, request_id

_METHODS: dict[object, str] = {m: m for m in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")}
_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
# As nginx has it.
_CLIENT_LEFT = 499


class Observed:
    """A request is named by its route, not its path: paths hold ids, and applications keep those secret."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status, seconds = monotonic(), _CLIENT_LEFT, 0.0
        headers: list[tuple[bytes, bytes]] = []
        # It is no secret, so it is not worth a system call.
        name = f"req_{getrandbits(128):032x}"
        request_id.set(name)
        span = None
        if traces.tracer and f"/{scope['path'].rpartition('/')[2]}" not in _PROBES:
            span = traces.tracer.begin("SERVER", scope["headers"])

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status, seconds, headers
            if message["type"] == "http.response.start":
                status, seconds = message["status"], monotonic() - began
                message["headers"] = headers = [*message["headers"], (b"x-request-id", name.encode())]
            return send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            method = _METHODS.get(scope.get("method"), "OTHER")
            route = scope.get("path_template") or "(none)"
            metrics.responses.of(method, route, status).observe(seconds or monotonic() - began)
            level = logging.INFO if status >= 400 else logging.DEBUG
            if activity.isEnabledFor(level) and route not in _PROBES:
                fields = {
                    "method": method,
                    "route": route,
                    "status": status,
                    "ms": round((monotonic() - began) * 1000),
                    "project": dict(headers).get(b"openai-project", b"").decode() or None,
                    "client": scope["client"] and scope["client"][0],
                }
                activity.log(level, "Request", extra={"fields": fields})
            if span:
                attributes: traces.Attributes = {
                    "http.request.method": method,
                    "http.route": route,
                    "http.response.status_code": status,
                    "locum.request.id": name,
                }
                span.end(f"{method} {route}", attributes, str(status) if status >= 500 else None)
