"""Finds the links to a sandbox's files in an answer as it streams."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import quote

from msgspec import Struct

_FOLDER = "/mnt/data/"
_SCHEME = "sandbox:"
# Models often leave the scheme out of a Markdown link.
_STARTS = (_SCHEME + _FOLDER, "](" + _FOLDER)
_START = re.compile("|".join(map(re.escape, _STARTS)))
_UNFINISHED_START = re.compile(
    "(?:{})\\Z".format("|".join(re.escape(start[:cut]) for start in _STARTS for cut in range(1, len(start))))
)
_GOES_ON = re.compile(r"\.?[A-Za-z0-9_/-]")


class Link(Struct, frozen=True):
    text: str
    file_id: str


class Linker:
    """Feed it an answer in pieces of any size; it gives back text and links, wherever they were cut."""

    def __init__(self, files: Mapping[str, str]) -> None:
        """`files` maps paths to file ids."""
        self._files = {path.removeprefix(_FOLDER): file_id for path, file_id in files.items()}
        spellings = {quote(name): file_id for name, file_id in self._files.items()} | self._files
        self._longest_first = sorted(spellings.items(), key=lambda pair: -len(pair[0]))
        self._lookahead = max(map(len, spellings), default=0) + 2
        self._unread = ""
        self._linked: set[str] = set()

    def feed(self, text: str) -> list[str | Link]:
        self._unread += text
        return self._read(is_last=False)

    def finish(self) -> list[str | Link]:
        return self._read(is_last=True)

    def missing(self, file_ids: set[str]) -> list[str | Link]:
        """Markdown links to those of the files that the answer has not linked."""
        items: list[str | Link] = []
        for name, file_id in self._files.items():
            if file_id in file_ids and file_id not in self._linked:
                label = re.sub(r"[\\\[\]<>`*]", r"\\\g<0>", " ".join(PurePosixPath(name).name.split()))
                items += [f"\n\n[{label}](", Link(_SCHEME + _FOLDER + quote(name), file_id), ")"]
        return items

    def _read(self, *, is_last: bool) -> list[str | Link]:
        items: list[str | Link] = []
        text, at = self._unread, 0
        while (start := _START.search(text, at)) and (is_last or len(text) - start.end() >= self._lookahead):
            name, file_id = self._name_at(text, start.end())
            if file_id:
                opening = "" if start[0].startswith(_SCHEME) else "]("
                items += [text[at : start.start()] + opening, Link(_SCHEME + _FOLDER + name, file_id)]
                self._linked.add(file_id)
            else:
                items.append(text[at : start.end()])
            at = start.end() + len(name)
        held = None if is_last else start or _UNFINISHED_START.search(text, at)
        end = held.start() if held else len(text)
        self._unread = text[end:]
        return [item for item in (*items, text[at:end]) if item]

    def _name_at(self, text: str, at: int) -> tuple[str, str | None]:
        for name, file_id in self._longest_first:
            if text.startswith(name, at) and not _GOES_ON.match(text, at + len(name)):
                return name, file_id
        return "", None
