"""What happens to every request before and after its route."""

import hmac
import re
import time

from litestar.types import ASGIApp, Message, Receive, Scope, Send

from locum.api.intake import Intake, refuse
from locum.domain.common import DEFAULT_PROJECT, Caller
from locum.domain.ids import new_hex_id

POLL_AFTER_MS = 50

_OPEN_PATHS = frozenset({"/healthz", "/readyz"})
_AZURE_PREFIX = re.compile(r"^/openai(/v1)?(?=/)")
_FIXED_HEADERS = [
    (b"openai-version", b"2020-10-01"),
    (b"openai-organization", b"locum"),
    (b"openai-project", b"default"),
    (b"openai-poll-after-ms", str(POLL_AFTER_MS).encode()),
]
_OWNER = Caller(DEFAULT_PROJECT, may_inspect=True, role="admin")


class Gateway:
    """Checks the key, maps Azure's paths onto ours, and adds the headers that clients expect."""

    def __init__(self, app: ASGIApp, api_key: str) -> None:
        self._app = app
        self._intake = Intake(app)
        self._key = api_key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    *_FIXED_HEADERS,
                    (b"x-request-id", new_hex_id("req_").encode()),
                    (b"openai-processing-ms", b"%d" % ((time.monotonic() - started) * 1000)),
                ]
            await send(message)

        if scope["path"] in _OPEN_PATHS or f"{scope['path']}/".startswith("/console/"):
            return await self._app(scope, receive, send_with_headers)
        keys = _offered_keys(scope)
        if not any(hmac.compare_digest(key, self._key) for key in keys):
            return await _unauthorized(send_with_headers, has_key=bool(keys))
        scope["auth"] = _OWNER
        scope["path"] = _AZURE_PREFIX.sub("/v1", scope["path"])
        return await self._intake(scope, receive, send_with_headers)


def _offered_keys(scope: Scope) -> list[bytes]:
    keys = []
    for name, value in scope["headers"]:
        if name == b"api-key":
            keys.append(value.strip())
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            keys.append(value[7:].strip())
    return keys


async def _unauthorized(send: Send, *, has_key: bool) -> None:
    if has_key:
        message = "Incorrect API key provided. Use the key that `locum serve` shows when it starts."
    else:
        message = "You didn't provide an API key. Send it in the header 'Authorization: Bearer YOUR_KEY'."
    await refuse(send, 401, message, "invalid_api_key")
