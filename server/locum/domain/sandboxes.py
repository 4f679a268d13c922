"""The files of a thread's sandbox, and the names that they have in it."""

import itertools
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec import Struct

DATA = "/mnt/data"
_STEM_BYTES = 200
_SUFFIX_BYTES = 30


class Input(Struct, frozen=True):
    id: str
    filename: str


class MadeFile(Struct, frozen=True):
    id: str
    # Below /mnt/data. A figure has none.
    path: str | None = None
    # The input whose place it took.
    replaces: str | None = None
    # False once code has removed it.
    is_current: bool = True


class Layout(Struct, frozen=True):
    """What /mnt/data should hold."""

    # File ids by path.
    files: dict[str, str]
    # Paths by the id of an input, which is a second name for it.
    inputs: dict[str, str]
    # The ids of made files by path, also of those that code has removed since.
    made: dict[str, str]


def lay_out(inputs: Sequence[Input], made: Sequence[MadeFile]) -> Layout:
    """A made file keeps its path. Of inputs with one name the first keeps it, and the others get a number."""
    files = {file.path: file.id for file in made if file.path and file.is_current}
    replaced = {file.replaces: file.path for file in made if file.is_current}
    taken = {path.partition("/")[0] for path in files} | {each.id for each in inputs}
    paths = {}
    for each in inputs:
        if not (path := replaced.get(each.id)):
            path = _free_name(each.filename, taken)
            taken.add(path)
            files[path] = each.id
        paths[each.id] = path
    return Layout(files, paths, {file.path: file.id for file in made if file.path})


def _free_name(filename: str, taken: set[str]) -> str:
    last = filename.replace("\\", "/").rpartition("/")[2]
    name = "".join(letter if letter.isprintable() else "_" for letter in last).strip()
    path = PurePosixPath(name if name.strip(".") else "file")
    stem, suffix = _cut(path.stem, _STEM_BYTES), _cut(path.suffix, _SUFFIX_BYTES)
    names = (f"{stem}{f' ({number})' if number > 1 else ''}{suffix}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
