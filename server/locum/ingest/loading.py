"""Makes a store match a folder. Each file's path and checksum are its attributes: there is no other state."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import openai
from openai.types.vector_stores import VectorStoreFile

from locum.domain.files import MAX_FILE_BYTES
from locum.embedded.progress import progress
from locum.retrieval.extraction import is_searchable

_BETWEEN_UPLOADS_SECONDS = 0.03
_POLL_SECONDS = 0.25
_LONGEST_ATTRIBUTE = 512
_FOLDER_KEY = "locum_ingest_folder"


@dataclass
class Outcome:
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    unsupported: int = 0
    # In the store, but no longer in the folder.
    left_over: int = 0
    failures: dict[str, str] = field(default_factory=dict)


async def store_for(client: openai.AsyncOpenAI, folder: Path) -> str:
    """The store that this folder was loaded into before, or a new one."""
    mark = hashlib.sha256(os.fsencode(folder)).hexdigest()
    async for store in client.vector_stores.list(limit=100):
        if (store.metadata or {}).get(_FOLDER_KEY) == mark and store.status != "expired":
            return store.id
    return (await client.vector_stores.create(name=_text(folder.name)[:256], metadata={_FOLDER_KEY: mark})).id


class Load:
    """The old version of a file leaves only once the new one can be found."""

    def __init__(self, client: openai.AsyncOpenAI, folder: Path, store_id: str) -> None:
        self._client = client
        self._folder = folder
        self._store_id = store_id
        self._outcome = Outcome()
        self._current: dict[str, str] = {}
        self._unchanged: set[str] = set()
        self._saw_everything = True

    async def run(self, *, prune: bool) -> Outcome:
        paths, before = list(self._searchable_paths()), await self._versions()
        await self._send_all(paths, before)
        await self._wait_for_indexing()
        names = set(map(self._name, paths))
        for name, versions in (await self._versions()).items():
            if name in self._current:
                await self._settle(name, versions)
            elif name not in names and prune and self._saw_everything:
                await self._delete(versions)
                self._outcome.removed += 1
            elif name not in names:
                self._outcome.left_over += 1
        return self._outcome

    def _searchable_paths(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self._folder, onerror=self._note_unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            # Office keeps a lock file, named ~$..., beside each open document.
            for name in sorted(name for name in names if not name.startswith((".", "~$"))):
                if is_searchable(name):
                    yield Path(parent, name)
                else:
                    self._outcome.unsupported += 1

    def _note_unreadable(self, error: OSError) -> None:
        self._saw_everything = False
        self._outcome.failures[self._name(Path(error.filename))] = f"{error.strerror}."

    def _name(self, path: Path) -> str:
        name = _text(path.relative_to(self._folder).as_posix())
        if len(name) <= _LONGEST_ATTRIBUTE:
            return name
        return f"{hashlib.sha256(name.encode()).hexdigest()[:16]}…{name[17 - _LONGEST_ATTRIBUTE :]}"

    async def _versions(self) -> dict[str, list[VectorStoreFile]]:
        """By path. Files that were put into the store in other ways are left out."""
        versions = defaultdict(list)
        async for file in self._client.vector_stores.files.list(self._store_id, limit=100):
            if file.attributes and {"path", "sha256"} <= file.attributes.keys():
                versions[str(file.attributes["path"])].append(file)
        return versions

    async def _send_all(self, paths: list[Path], before: dict[str, list[VectorStoreFile]]) -> None:
        """One at a time, with a breath between: indexing is slower anyway, and the server has other users."""
        with progress(f"Sending {len(paths):,} files") as report:
            for done, path in enumerate(paths):
                report(done / len(paths))
                name = self._name(path)
                try:
                    await self._send(path, name, before.get(name, []))
                except OSError as error:
                    self._outcome.failures[name] = f"{error.strerror or error}."
                except openai.BadRequestError as refusal:
                    self._outcome.failures[name] = reason(refusal)
                if name not in self._unchanged:
                    await asyncio.sleep(_BETWEEN_UPLOADS_SECONDS)

    async def _send(self, path: Path, name: str, versions: list[VectorStoreFile]) -> None:
        attributes: dict[str, str | float | bool] = {"path": name}
        attributes["sha256"] = await asyncio.to_thread(_checksum, path)
        same = next((v for v in versions if (v.attributes or {})["sha256"] == attributes["sha256"]), None)
        if same:
            file_id = same.id
        else:
            with path.open("rb") as content:
                upload = (_text(path.name), content)
                file_id = (await self._client.files.create(file=upload, purpose="assistants")).id
        if not same or _deserves_another_try(same):
            await self._client.vector_stores.files.create(
                self._store_id, file_id=file_id, attributes=attributes
            )
        elif same.status == "completed":
            self._unchanged.add(name)
        self._current[name] = file_id

    async def _wait_for_indexing(self) -> None:
        with progress("Indexing") as report:
            while (
                counts := (await self._client.vector_stores.retrieve(self._store_id)).file_counts
            ).in_progress:
                report(1 - counts.in_progress / counts.total)
                await asyncio.sleep(_POLL_SECONDS)

    async def _settle(self, name: str, versions: list[VectorStoreFile]) -> None:
        current = next((file for file in versions if file.id == self._current[name]), None)
        older = [file for file in versions if file is not current]
        if current and current.status == "completed":
            await self._delete(older)
            self._outcome.replaced += bool(older)
            self._outcome.unchanged += not older and name in self._unchanged
            self._outcome.added += not older and name not in self._unchanged
            return
        await self._delete([file for file in older if file.status != "completed"])
        cause = current.last_error.message if current and current.last_error else "Indexing did not finish."
        is_kept = any(file.status == "completed" for file in older)
        self._outcome.failures[name] = (
            f"{cause} Its earlier version stays in the store." if is_kept else cause
        )

    async def _delete(self, files: list[VectorStoreFile]) -> None:
        for file in files:
            with suppress(openai.NotFoundError):
                await self._client.files.delete(file.id)


def reason(refusal: openai.APIStatusError) -> str:
    said = refusal.body.get("message") if isinstance(refusal.body, dict) else None
    return str(said or f"The server answered HTTP {refusal.status_code}.")


def _deserves_another_try(file: VectorStoreFile) -> bool:
    return file.status == "cancelled" or bool(file.last_error and file.last_error.code == "server_error")


def _checksum(path: Path) -> str:
    size = path.stat().st_size
    if not path.is_file():
        raise OSError("It is not a regular file")
    if size > MAX_FILE_BYTES:
        raise OSError(f"It is larger than {MAX_FILE_BYTES >> 20} MiB")
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _text(name: str) -> str:
    """A name on disk need not be UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")
