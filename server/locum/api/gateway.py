"""What happens to every request before and after its route."""

import ipaddress
import math
import re
import time
from typing import Any, cast

from litestar.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from locum.api import rates
from locum.api.cors import Cors
from locum.api.identity import Identities
from locum.api.intake import Intake, discard_body, refuse
from locum.domain.common import Caller
from locum.domain.errors import Forbidden, Overloaded, RequestError, SetupError, Unavailable
from locum.domain.projects import Profile
from locum.settings import Settings, listed
from locum.store.directory import Directory

_OPEN_PATH = re.compile(r"/(healthz|readyz|console(/.*)?)", re.S)
_METRICS_PATHS = frozenset({"/metrics", "/v1/locum/me"})
# A flood from one of the default project's keys must not keep an admin from revoking it.
_ADMIN_PATHS = ("/v1/locum/keys", "/v1/locum/projects", *_METRICS_PATHS)
_AZURE_PREFIX = re.compile(r"^/openai(/v1)?(?=/)")
_PREFIX = re.compile(r"(?!/(v1|openai|console|metrics|healthz|readyz)(/|$))(/\w[\w.~-]*)*", re.A)
_FIXED_HEADERS = [(b"openai-version", b"2020-10-01"), (b"openai-organization", b"locum")]


def guarded(routes: ASGIApp, directory: Directory, settings: Settings) -> ASGIApp:
    app: Any = _Gateway(routes, directory, settings)
    if origins := listed(settings.cors_origins):
        app = Cors(app, origins)
    if proxies := listed(settings.trusted_proxies):
        app = ProxyHeadersMiddleware(app, [_network(proxy) for proxy in proxies])
    return cast(ASGIApp, app)


def _network(proxy: str) -> str:
    try:
        return str(ipaddress.ip_network(proxy, strict=False))
    except ValueError:
        raise SetupError(
            f"LOCUM_TRUSTED_PROXIES cannot hold '{proxy}'. Give addresses or ranges, such as 10.0.0.0/8."
        ) from None


class _Gateway:
    """Maps paths onto ours, checks the key and the rate, and adds the headers that clients expect."""

    def __init__(self, app: ASGIApp, directory: Directory, settings: Settings) -> None:
        if not _PREFIX.fullmatch(settings.prefix):
            raise SetupError(
                f"LOCUM_PATH_PREFIX cannot be '{settings.path_prefix}'. "
                "Give a plain path that is not one of Locum's own, such as /assistants."
            )
        self._app = app
        self._intake = Intake(app)
        self._directory = directory
        self._identities = Identities(directory, settings)
        self._rates = rates.Rates()
        self._prefix = settings.prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, added = time.monotonic(), [*_FIXED_HEADERS]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                took = (b"openai-processing-ms", b"%d" % ((time.monotonic() - started) * 1000))
                message["headers"] = [*message["headers"], *added, took]
            await send(message)

        path = scope["path"]
        if path.startswith(f"{self._prefix}/"):
            path = path.removeprefix(self._prefix)
        scope["path"] = path = _AZURE_PREFIX.sub("/v1", path)
        if _OPEN_PATH.fullmatch(path):
            return await self._app(scope, receive, send_with_headers)
        try:
            caller = scope["auth"] = await self._identities.caller(scope["headers"])
            project = self._directory.project(caller.project)
            added.append((b"openai-project", project.name.encode()))
            self._admit(caller, project, path, added)
        except RequestError as refusal:
            if isinstance(refusal, Overloaded):
                await discard_body(receive)
            elif isinstance(refusal, Unavailable):
                added.append((b"retry-after", b"1"))
            return await refuse(send_with_headers, refusal.status, str(refusal), refusal.code)
        return await self._intake(scope, receive, send_with_headers)

    def _admit(self, caller: Caller, project: Profile, path: str, added: rates.Headers) -> None:
        if caller.role == "metrics" and path not in _METRICS_PATHS:
            raise Forbidden("A metrics key can only read /metrics.")
        limit = project.requests_per_minute
        if not limit or (caller.role in ("admin", "metrics") and path.startswith(_ADMIN_PATHS)):
            added += rates.UNLIMITED
            return
        wait, headers = self._rates.spend(project.id, limit)
        added += headers
        if wait:
            raise Overloaded(
                f"Rate limit reached for the project '{project.name}' on requests per minute: limit {limit}. "
                f"Please try again in {math.ceil(wait)} seconds.",
                code="rate_limit_exceeded",
            )
