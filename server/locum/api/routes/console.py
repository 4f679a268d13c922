"""The console's files. They need no key: all that the console shows comes through the API."""

import asyncio
import gzip
import secrets
from functools import cache
from pathlib import Path

from litestar import Response, route

from locum.api.call import Call
from locum.domain.errors import NotFound, Unavailable

_BUNDLE = Path(__file__).parents[2] / "static"
_PAGE = "index.html"
_MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".woff2": "font/woff2",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' blob:; "
    "font-src 'self'; connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


@route(["/console", "/console/{name:path}"], http_method=["GET", "HEAD"])
async def console(request: Call) -> Response[bytes]:
    name: str = request.path_params.get("name", "")
    files = await asyncio.to_thread(_gzipped_files)
    if name.startswith("/assets/") or name == "/licenses.txt":
        return _asset(request, name[1:], files)
    # A relative <base> finds the console from a deep link, whatever prefix a proxy has put before it.
    depth = name.count("/") + request.scope["raw_path"].endswith(b"/")
    nonce = secrets.token_urlsafe(16)
    page = gzip.decompress(files[_PAGE]).decode()
    page = page.replace("{base}", f"{'../' * depth}console/").replace("{nonce}", nonce)
    headers = {"cache-control": "no-store", "content-security-policy": _POLICY.format(nonce=nonce)}
    return Response(page.encode(), media_type="text/html", headers=_HEADERS | headers)


def _asset(request: Call, name: str, files: dict[str, bytes]) -> Response[bytes]:
    if name not in files:
        raise NotFound("The console has no such file. Reload the page.")
    # The name of a file under assets/ holds a hash of its content.
    lifetime = "public, max-age=31536000, immutable" if name.startswith("assets/") else "no-cache"
    body, headers = files[name], _HEADERS | {"cache-control": lifetime, "vary": "accept-encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers["content-encoding"] = "gzip"
    else:
        body = gzip.decompress(body)
    return Response(body, media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


@cache
def _gzipped_files() -> dict[str, bytes]:
    """Read whole on first use, so that a later build cannot mix two versions in one page."""
    if not (_BUNDLE / _PAGE).exists():
        raise Unavailable("The console has not been built. Run `make install` in the checkout.")
    paths = [path for path in _BUNDLE.rglob("*") if path.suffix in _MEDIA_TYPES or path.name == _PAGE]
    return {path.relative_to(_BUNDLE).as_posix(): gzip.compress(path.read_bytes(), 6) for path in paths}


ROUTES = [console]
