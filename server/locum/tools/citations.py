"""Turns a model's markers into citations as its answer streams, and adds them where it writes none."""

import re
from collections.abc import Sequence

from locum.tools.evidence import Evidence
from locum.tools.file_search import Passage

_LONGEST_MARKER = 200
_TOKEN = re.compile(
    rf"""(?P<marker>【(?P<numbers>\d{{1,3}}(?:[,，;\s]+\d{{1,3}})*)(?P<rest>[^】\n]{{0,{_LONGEST_MARKER}}})】)
    | (?P<plain>\[(?P<number>\d{{1,3}})\](?=[^(]))
    | (?P<space>\s+)(?=\S)
    | (?P<fence>```)
    | (?P<text>[^\s【\[`。！？]+|[。！？])""",
    re.X,
)
# What may yet grow into one of the tokens above.
_UNFINISHED = re.compile(rf"(?:【(?:\d[^】\n]{{0,{_LONGEST_MARKER}}})?|\[\d{{0,3}}\]?|\s+|``?)\Z")
# A number or an initial before a full stop seldom ends a sentence; a year or a longer word does.
_SENTENCE_END = re.compile(r"(?:[!?؟।]|(?:[^\W\d]{3}|\d{2}|[^\w\s])\.|\w \d\.)[\"'”’)*]*\Z")
_MARKER_REST = re.compile(r"(?::\d+)?(?:†.*)?", re.S)
_CUT_MARKER = re.compile(r"【\d{1,3}(?::\d*)?(?:†.*)?")


class Citer:
    """Feed it an answer in pieces of any size; it gives back text, and passages to cite at that point.

    The result does not depend on where the pieces were cut.
    """

    def __init__(self, passages: Sequence[Passage], question: str, *, after_hops: bool = False) -> None:
        self._by_number = {passage.number: passage for passage in passages}
        self._evidence = Evidence(passages, question, after_hops=after_hops)
        self._unread = ""
        self._out: list[str | Passage] = []
        self._space = ""
        self._sentence = ""
        self._cited: list[Passage] = []
        self._model_cites = False
        self._in_code = False

    def feed(self, text: str) -> list[str | Passage]:
        self._unread += text
        at = 0
        while at < len(self._unread) and not _UNFINISHED.match(self._unread, at):
            token = _TOKEN.match(self._unread, at)
            self._read(token, self._unread[at])
            at = token.end() if token else at + 1
        self._unread = self._unread[at:]
        return self._take()

    def finish(self) -> list[str | Passage]:
        rest, self._unread = self._unread, ""
        if (plain := re.fullmatch(r"\[(\d{1,3})\]", rest)) and self._cite_plain(int(plain[1])):
            rest = ""
        if rest.strip() and not _CUT_MARKER.fullmatch(rest):
            self._write(rest)
        self._end_sentence()
        self._out.append(self._space + (rest if rest.isspace() else ""))
        return self._take()

    def _read(self, token: re.Match[str] | None, character: str) -> None:
        if token is None:
            self._write(character)
        elif token["space"]:
            self._space += token[0]
        elif token["marker"] and self._is_marker(token):
            # In the hosted API's form, 【4:0†x】, neither number is one of ours.
            numbers = [] if token["rest"].startswith(":") else re.findall(r"\d+", token["numbers"])
            self._cite_marked([int(number) for number in numbers])
        elif not (token["plain"] and self._cite_plain(int(token["number"]))):
            self._write(token[0])
            self._in_code ^= bool(token["fence"])

    def _is_marker(self, token: re.Match[str]) -> bool:
        """Chinese and Japanese documents number things in the same brackets, and answers quote them."""
        if self._in_code or not _MARKER_REST.fullmatch(token["rest"]):
            return False
        start = self._sentence[-1:] if not self._space else ""
        return not any(start + token[0] in passage.hit.text for passage in self._by_number.values())

    def _write(self, text: str) -> None:
        ends = self._sentence.endswith(("。", "！", "？")) or "\n" in self._space
        if ends or (self._space and _SENTENCE_END.search(self._sentence[-12:])):
            self._end_sentence()
        self._sentence += self._space + text
        self._out.append(self._space + text)
        self._space = ""

    def _cite_marked(self, numbers: list[int]) -> None:
        """A passage that was never retrieved is dropped, and a wrong one gives way to the evident source."""
        if not self._sentence.strip():
            return
        starts_line = "\n" in self._space
        for passage in filter(None, map(self._by_number.get, numbers)):
            is_supported = self._evidence.support(self._sentence, passage)
            if starts_line and not is_supported:
                continue
            if not (is_supported or self._cited or len(numbers) > 1):
                passage = self._evidence.source_of(self._sentence) or passage
            if not starts_line:
                self._out.append(self._space)
                self._space = ""
            self._model_cites = True
            self._cite(passage)

    def _cite_plain(self, number: int) -> bool:
        """`[1]` is also an index or a footnote, so it counts only where the passage bears it out."""
        passage = self._by_number.get(number)
        follows_word = not self._space and self._sentence[-1:].isalnum()
        if (
            not passage
            or self._in_code
            or follows_word
            or not self._evidence.support(self._sentence, passage)
        ):
            return False
        self._cite_marked([number])
        return True

    def _end_sentence(self) -> None:
        is_prose = self._sentence and not self._in_code and not self._sentence.endswith("```")
        if is_prose and not self._model_cites and (source := self._evidence.source_of(self._sentence)):
            self._cite(source)
        self._sentence, self._cited = "", []

    def _cite(self, passage: Passage) -> None:
        if passage not in self._cited:
            self._cited.append(passage)
            self._out.append(passage)

    def _take(self) -> list[str | Passage]:
        merged: list[str | Passage] = []
        for item in filter(None, self._out):
            if isinstance(item, str) and merged and isinstance(merged[-1], str):
                merged[-1] += item
            else:
                merged.append(item)
        self._out = []
        return merged
