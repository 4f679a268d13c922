"""Downloads from the Hugging Face hub.

The hub's own client starts a file again after a restart and cannot be cancelled, so this uses its HTTP API.
"""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

import aiohttp
import msgspec

from locum.domain.errors import SetupError
from locum.embedded.files import checksum, lock, make_empty, require_space, sync, writing_to
from locum.embedded.programs import cache_dir
from locum.embedded.progress import progress

_FRUITLESS_TRIES = 3
_NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)


class _LargeFile(msgspec.Struct):
    oid: str


class _File(msgspec.Struct):
    type: str
    path: str
    oid: str
    size: int = 0
    lfs: _LargeFile | None = None

    @property
    def digest(self) -> str:
        """SHA-256 for a large file, git's hash for a small one."""
        return (self.lfs or self).oid

    def part(self, parts: Path) -> Path:
        """Named by its checksum, so that a file which has changed on the hub is never resumed."""
        return parts / quote(self.digest, safe="")


async def download(repo: str, patterns: Sequence[str]) -> Path:
    """Returns a folder with the model's files that match. Every pattern must match; `*` stops at a slash."""
    selection = hashlib.sha256(repr(sorted(patterns)).encode()).hexdigest()[:8]
    folder = cache_dir() / "models" / f"{checked_name(repo)}-{selection}"
    with writing_to(cache_dir(), "LOCUM_CACHE_DIR"):
        if not folder.exists():
            async with lock(Path(f"{folder}.lock")):
                if not folder.exists():
                    with _explained(repo):
                        await _download(repo, patterns, folder)
    return folder


def checked_name(repo: str) -> str:
    """A name that passes is safe in a path and in a URL."""
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", repo, re.ASCII):
        raise SetupError(f"{repo!r} is not the name of a Hugging Face model. A name looks like owner/model.")
    return repo


async def _download(repo: str, patterns: Sequence[str], folder: Path) -> None:
    parts = Path(f"{folder}.partial")
    async with _session() as session:
        files = _select(repo, await _list(session, repo), patterns)
        await asyncio.to_thread(parts.mkdir, exist_ok=True)
        total = sum(file.size for file in files)
        require_space(parts, total - sum(_size(file.part(parts)) for file in files), f"Downloading {repo}")
        with progress(f"Downloading {repo} ({total / 1e6:,.0f} MB)") as report:
            done = 0
            for file in files:

                def on_size(size: int, before: int = done) -> None:
                    report((before + size) / total)

                url = f"{_endpoint()}/{repo}/resolve/main/{quote(file.path)}"
                await _fetch(session, url, file.part(parts), file.size, on_size)
                await _verify(repo, file, file.part(parts))
                done += file.size
    await asyncio.to_thread(_publish, files, parts, folder)


async def _list(session: aiohttp.ClientSession, repo: str) -> list[_File]:
    files: list[_File] = []
    url = f"{_endpoint()}/api/models/{repo}/tree/main"
    query = [("recursive", "true")]
    while True:
        async with session.get(url, params=query) as response:
            files += msgspec.json.decode(await response.read(), type=list[_File])
        if "next" not in response.links:
            return [file for file in files if file.type == "file"]
        # Only the query is followed: a mirror's links may name the hub itself.
        query = parse_qsl(urlsplit(str(response.links["next"]["url"])).query)


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _session() -> aiohttp.ClientSession:
    headers = {"Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    patience = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or "30"
    if not patience.isdecimal():
        raise SetupError(f"HF_HUB_DOWNLOAD_TIMEOUT must be a whole number of seconds, not {patience!r}.")
    timeout = aiohttp.ClientTimeout(connect=15, sock_read=int(patience))
    return aiohttp.ClientSession(headers=headers, timeout=timeout, raise_for_status=True, trust_env=True)


def _select(repo: str, files: list[_File], patterns: Sequence[str]) -> list[_File]:
    for pattern in patterns:
        if not any(_matches(file.path, pattern) for file in files):
            raise SetupError(f"The model {repo} has no file named {pattern}. Choose another model.")
    return [file for file in files if any(_matches(file.path, pattern) for pattern in patterns)]


def _matches(path: str, pattern: str) -> bool:
    names, globs = path.split("/"), pattern.split("/")
    stays_inside = not {"", ".", ".."} & set(names)
    return stays_inside and len(names) == len(globs) and all(map(fnmatchcase, names, globs))


async def _fetch(
    session: aiohttp.ClientSession, url: str, part: Path, size: int, on_size: Callable[[int], None]
) -> None:
    """Keeps trying for as long as the tries get further."""
    await asyncio.to_thread(part.touch)
    furthest, fruitless = _size(part), 0
    while _size(part) < size:
        try:
            await _fetch_rest(session, url, part, size, on_size)
        except _NETWORK_ERRORS:
            fruitless = 0 if _size(part) > furthest else fruitless + 1
            furthest = max(furthest, _size(part))
            if fruitless == _FRUITLESS_TRIES:
                raise
            await asyncio.sleep(fruitless / 2)


async def _fetch_rest(
    session: aiohttp.ClientSession, url: str, part: Path, size: int, on_size: Callable[[int], None]
) -> None:
    have = _size(part)
    async with session.get(url, headers={"Range": f"bytes={have}-"} if have else None) as response:
        with part.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            async for chunk in response.content.iter_any():
                file.write(chunk)
                on_size(file.tell())
                if file.tell() > size:
                    return
    if _size(part) < size:
        raise aiohttp.ClientPayloadError("the file ended early")


async def _verify(repo: str, file: _File, part: Path) -> None:
    found = await (checksum(part) if file.lfs else checksum(part, "sha1", b"blob %d\0" % file.size))
    if found != file.digest:
        await asyncio.to_thread(part.unlink)
        raise SetupError(f"{file.path} of {repo} arrived damaged and was thrown away. Try again.")
    await asyncio.to_thread(sync, part)


def _publish(files: list[_File], parts: Path, folder: Path) -> None:
    """The folder appears whole, and until it does no part is lost."""
    draft = parts / "draft"
    make_empty(draft)
    for file in files:
        (draft / file.path).parent.mkdir(parents=True, exist_ok=True)
        (draft / file.path).hardlink_to(file.part(parts))
    draft.rename(folder)
    shutil.rmtree(parts)


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except (*_NETWORK_ERRORS, msgspec.DecodeError) as error:
        # The text of a response error would show the signed address of the file.
        status = error.status if isinstance(error, aiohttp.ClientResponseError) else None
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise SetupError(
                f"{_endpoint()} has no model {repo} that you may download (HTTP {status}). "
                "Check the name; for a private or gated model, set HF_TOKEN."
            ) from error
        cause = f"HTTP {status}" if status else str(error) or "timed out"
        raise SetupError(
            f"Could not download {repo} from {_endpoint()}: {cause}. Check the network connection "
            "(HTTPS_PROXY names a proxy, HF_ENDPOINT a mirror) and try again: the download will resume."
        ) from error
