"""Finds the bytes of saved files in a folder."""

import asyncio
import filecmp
import os
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterator
from pathlib import Path

from locum.domain.files import File
from locum.moving.reading import Found, new_chain
from locum.moving.shapes import BadRecord
from locum.store.blobs import PIECE_BYTES

# `file-ID`, `file-ID.pdf` or `file-ID_report.pdf`
_BY_ID = re.compile(r"(file[-_][A-Za-z0-9]+)(?:\..*|[-_ ]+(.+))?", re.DOTALL)
# Shorter than this, it could be the start of any name.
_SURE_ID_LENGTH = len("file-") + 22
_UNDESCRIBED = new_chain()


def files_under(folder: Path) -> list[Path]:
    """In the order of their names, `page2` before `page10`."""

    def refuse(error: OSError) -> None:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(
        filter(Path.is_file, found), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))
    )


class Folder:
    def __init__(self, paths: Collection[Path], with_objects: Collection[Path]) -> None:
        self._with_objects = with_objects
        self._by_id: dict[str, list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_name[path.name].append(path)
            if named := _BY_ID.fullmatch(path.name) or _BY_ID.fullmatch(path.parent.name):
                self._by_id[named[1]].append(path)

    def find(self, file: File) -> Path:
        """By the file's id, or else by its name. Either way the size must be right."""
        by_id = [path for path in self._by_id.get(file.id, ()) if path not in self._with_objects]
        by_name = self._by_name.get(re.split(r"[/\\]", file.filename)[-1], [])
        candidates = self._by_name.get(file.id) or by_id or by_name
        fitting = [path for path in candidates if file.bytes in (path.stat().st_size, -1)]
        if not candidates:
            raise BadRecord(f"Its content was not found under the name {file.id} or {file.filename[:200]!r}.")
        if not fitting:
            size = candidates[0].stat().st_size
            raise BadRecord(f"It has {file.bytes:,} bytes, but {candidates[0]} has {size:,}.")
        if not all(filecmp.cmp(fitting[0], other, shallow=False) for other in fitting[1:]):
            raise BadRecord(
                f"Its content could be {fitting[0]} or {fitting[1]}. Name the right one {file.id}."
            )
        return fitting[0]

    def undescribed(self, described: Collection[str], read: Collection[Path]) -> Iterator[tuple[Path, Found]]:
        """Files that are named after an id, and have no saved object."""
        for file_id, paths in self._by_id.items():
            path = next((path for path in paths if path not in read), None)
            if path and file_id not in described and len(file_id) >= _SURE_ID_LENGTH:
                named = _BY_ID.fullmatch(path.name)
                filename = os.fsencode((named and named[2]) or path.name).decode(errors="backslashreplace")
                file = {"id": file_id, "filename": filename, "created_at": int(path.stat().st_mtime)}
                yield path, Found(0, file, _UNDESCRIBED)


async def pieces_of(path: Path) -> AsyncGenerator[bytes, None]:
    with path.open("rb") as file:
        while piece := await asyncio.to_thread(file.read, PIECE_BYTES):
            yield piece
