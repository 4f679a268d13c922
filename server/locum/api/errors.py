"""Every failure leaves in the protocol's error shape."""

import logging
from typing import Any

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException

from locum.domain.errors import Overloaded, OverQuota, RequestError, Unavailable

log = logging.getLogger("locum")


def error_body(
    message: str, status: int, param: str | None = None, code: str | None = None, *, detailed: bool = False
) -> bytes:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = {"error": {"message": message, "type": kind, "param": param, "code": code}}
    return msgspec.json.encode({**body, "detail": {"message": message, "code": code}} if detailed else body)


def respond(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    headers = {}
    if isinstance(error, HTTPException) and error.status_code < 500:
        error = _from_framework(request, error)
    if not isinstance(error, RequestError):
        log.error("%s %s failed", request.method, request.scope.get("path_template"), exc_info=error)
        error = RequestError("Locum hit a fault of its own. The server's log has the details.")
        error.status = 500
    if isinstance(error, Overloaded | Unavailable):
        headers["retry-after"] = "1"
    # SDKs retry with no idempotency key, which would repeat a write that did commit.
    may_have_written = error.outcome_unknown if isinstance(error, Unavailable) else error.status == 500
    if isinstance(error, OverQuota) or (may_have_written and request.method != "GET"):
        headers["x-should-retry"] = "false"
    is_file_route = request.scope["path"].startswith(("/v1/files", "/v1/uploads"))
    body = error_body(str(error), error.status, error.param, error.code, detailed=is_file_route)
    return Response(body, status_code=error.status, headers=headers, media_type="application/json")


def _from_framework(request: Request[Any, Any, Any], error: HTTPException) -> RequestError:
    if error.status_code in (404, 405):
        refusal = RequestError(f"Invalid URL ({request.method} {request.scope['path'][:200]})")
    else:
        refusal = RequestError(error.detail)
    refusal.status = error.status_code
    return refusal
