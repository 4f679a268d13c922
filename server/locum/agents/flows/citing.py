"""Between nodes a citation is plain text: a marker for a file, a link for a page.

So it survives templates, edits and sub-flows. Markers become annotations as the answer goes out.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote

from locum.agents.context import Output
from locum.domain.flows import Source
from locum.domain.search import Hit
from locum.domain.trace import Entry
from locum.tools.file_search import Passage

_MARKER = re.compile(r"(【\d+:\d+†[^】\n]*】)")
_UNFINISHED_MARKER = re.compile(r"【(?:\d[^】\n]{0,300})?\Z")
_TITLE_CHARACTERS = 80


def as_passage(source: Source, search: int, rank: int) -> Passage:
    hit = Hit(source.file_id or "", source.title or source.url or "", {}, source.text, 0)
    return Passage(rank + 1, search, rank, hit)


def citation_of(source: Source, search: int, rank: int) -> str | None:
    """`search` and `rank` number a file's marker, unless it has one already."""
    if source.file_id:
        is_marked = source.citation and _MARKER.fullmatch(source.citation)
        return source.citation if is_marked else as_passage(source, search, rank).marker
    title = " ".join(re.sub(r"[][\\<>`]", " ", source.title or source.url or "").split())[:_TITLE_CHARACTERS]
    if source.url and source.url.startswith(("http://", "https://")):
        return f"[{title}]({quote(source.url, safe=':/?#&=%+,;@!$~*')})"
    return f"[{title}]" if title else None


class Citations:
    """The files that a run's markers stand for."""

    def __init__(self, entries: Iterable[Entry], added: Iterable[Source]) -> None:
        self._files: dict[str, str] = {}
        self._searches = 0
        for source in added:
            self._note(source.citation, source.file_id)
        for entry in entries:
            shown = (entry.input or {}).get("sources") if entry.type == "prompt" else None
            listed = entry.output if entry.type == "search" else shown
            for each in listed if isinstance(listed, list) else ():
                if isinstance(each, dict):
                    self._note(each.get("citation"), each.get("file_id"))

    def label(self, sources: list[Source]) -> None:
        search = self._searches + 1
        for rank, source in enumerate(sources):
            source.citation = citation_of(source, search, rank)
            self._note(source.citation, source.file_id)

    def file_of(self, marker: str) -> str | None:
        return self._files.get(marker)

    def _note(self, marker: object, file_id: object) -> None:
        if (
            isinstance(marker, str)
            and isinstance(file_id, str)
            and (found := re.match(r"【(\d{1,9}):", marker))
        ):
            self._files.setdefault(marker, file_id)
            self._searches = max(self._searches, int(found[1]))


class Voice:
    """Writes the answer, in pieces of any size."""

    def __init__(self, output: Output, citations: Citations) -> None:
        self._output = output
        self._citations = citations
        self._said: list[str] = []
        self._held = ""

    @property
    def said(self) -> str:
        return "".join(self._said)

    async def say(self, text: str, *, is_last: bool = False) -> None:
        self._said.append(text)
        text = self._held + text
        unfinished = None if is_last else _UNFINISHED_MARKER.search(text)
        text, self._held = (text[: unfinished.start()], unfinished[0]) if unfinished else (text, "")
        for part in filter(None, _MARKER.split(text)):
            if file_id := self._citations.file_of(part):
                if not self._output.is_speaking:
                    await self._output.write([""])
                self._output.cite(part, file_id)
            else:
                await self._output.write([part])
