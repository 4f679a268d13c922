"""Finds the objects in a file of JSON, however they are wrapped, while holding only a window of it.

Streaming parsers know no line numbers and end at the first fault, so this steps through the wrapping
itself and leaves each object to the standard library.
"""

import io
import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO

MAX_RECORD_CHARACTERS = 64 * 2**20
_WINDOW = 2**18
_MAX_WRAPPING = 16
# Files that were joined with `cat` keep their byte order marks.
_SPACE = re.compile(r"[\s\ufeff]*")
# What `json.dump` makes of the SDK's `model_dump_json()`: a string with records or a page in it.
_DUMPED = re.compile(r'\s*[{\[].*"(created_at|data)"', re.DOTALL)
_decode = json.JSONDecoder().raw_decode


class Found(NamedTuple):
    line: int
    value: dict[str, Any]
    # The same for the objects of one page or array, and for those that a file holds outside any.
    chain: int


class Fault(NamedTuple):
    line: int
    message: str


class LastPage(NamedTuple):
    """The chain is a page with nothing after it."""

    chain: int


Event = Found | Fault | LastPage
new_chain = itertools.count().__next__


@dataclass
class _Broken(Exception):
    cause: str
    line: int
    # Of the innermost object that it is in.
    record_line: int | None = None


def read(file: io.BufferedReader, fields: Collection[str]) -> Iterator[Event]:
    """`fields` belong to records. Whatever is under another key may hold further records."""
    # A byte that is not UTF-8 spoils its own record and no other.
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")
    reader = _Reader(text, fields)
    try:
        yield from reader.documents(new_chain())
    except UnicodeError:
        yield Fault(reader.line, f"From about here on, the file is not valid {text.encoding.upper()}.")
    finally:
        text.detach()


class _Reader:
    def __init__(self, text: TextIO, fields: Collection[str]) -> None:
        self._text = text
        self._fields = frozenset(fields)
        self._buffer = ""
        self._at = 0
        self._has_all = False
        # What stands before the next token on its line, if that is only space.
        self._indent: str | None = ""
        self.line = 1

    def documents(self, chain: int, depth: int = 0) -> Iterator[Event]:
        while token := self._peek():
            if token == ",":
                self._advance(self._at + 1)
            else:
                yield from self._item(chain, depth, is_expected=True, indent="")

    def _item(self, chain: int, depth: int, *, is_expected: bool, indent: str | None) -> Iterator[Event]:
        """After a fault, reading goes on at the next line that opens a value with the same `indent`."""
        line = self.line
        try:
            yield from self._value(chain, depth, is_expected=is_expected)
        except _Broken as broken:
            if indent is None:
                raise
            goes_on = self._skip_to(indent, may_stay=self.line > line)
            is_later = goes_on and broken.line >= self.line
            first = broken.record_line or line
            where = f" in line {broken.line}" if broken.line > first and not is_later else ""
            rest = f"Reading goes on at line {self.line}." if goes_on else "Nothing after it can be read."
            yield Fault(first, f"Not valid JSON{where}: {broken.cause}. {rest}")

    def _value(self, chain: int, depth: int, *, is_expected: bool) -> Iterator[Event]:
        token, line = self._peek(), self.line
        if depth > _MAX_WRAPPING:
            self._whole()
            yield Fault(line, f"It is wrapped more than {_MAX_WRAPPING} levels deep.")
        elif token == "[":
            yield from self._array(new_chain(), depth, is_expected=is_expected)
        elif token == "{" and (record := self._plain_record()):
            yield Found(line, record, chain)
        elif token == "{":
            yield from self._object(chain, depth, is_expected=is_expected)
        elif isinstance(value := self._whole(), str) and _DUMPED.match(value):
            for event in _Reader(io.StringIO(value), self._fields).documents(chain, depth + 1):
                yield event if isinstance(event, LastPage) else event._replace(line=line)
        elif is_expected:
            yield Fault(line, "It is not an object.")

    def _array(self, chain: int, depth: int, *, is_expected: bool) -> Iterator[Event]:
        self._advance(self._at + 1)
        while (token := self._peek()) != "]":
            if not token:
                raise _Broken("the file ends inside an array", self.line)
            if token == ",":
                self._advance(self._at + 1)
                continue
            yield from self._item(chain, depth + 1, is_expected=is_expected, indent=self._indent)
            if not self._peek() and self._indent is None:
                return
        self._advance(self._at + 1)

    def _plain_record(self) -> dict[str, Any] | None:
        """The quick way, for an object that fits the window and wraps nothing."""
        try:
            value, end = _decode(self._buffer, self._at)
        except (ValueError, RecursionError):
            return None
        if "id" not in value or not value.keys() <= self._fields:
            return None
        self._advance(end)
        record: dict[str, Any] = value
        return record

    def _object(self, chain: int, depth: int, *, is_expected: bool) -> Iterator[Event]:
        line, page, has_content = self.line, new_chain(), False
        record: dict[str, Any] = {}
        try:
            for key in self._keys():
                token = self._peek()
                if key == "data" and token == "[":
                    has_content = True
                    yield from self._array(page, depth, is_expected=True)
                elif key in self._fields or token not in ("{", "[", '"'):
                    record[key] = self._whole()
                else:
                    for event in self._value(chain, depth + 1, is_expected=False):
                        has_content = True
                        yield event
        except _Broken as broken:
            broken.record_line = broken.record_line or line
            raise
        if record.get("has_more") is False:
            yield LastPage(page)
        is_record = "object" in record or ("id" in record and "created_at" in record)
        if record.get("object") != "list" and (is_record or (is_expected and not has_content)):
            yield Found(line, record, chain)

    def _keys(self) -> Iterator[str]:
        self._advance(self._at + 1)
        while (token := self._peek()) != "}":
            if token == ",":
                self._advance(self._at + 1)
                continue
            if token != '"':
                raise _Broken("an object is not closed" if token in "{[" else "expecting a key", self.line)
            key, line = self._whole(), self.line
            if self._peek() != ":":
                raise _Broken("expecting ':' after a key", line)
            self._advance(self._at + 1)
            if self._peek() == "{" and self._indent == "":
                # The next record of JSON Lines, after one that was cut short.
                raise _Broken("a value is missing", line)
            yield key
        self._advance(self._at + 1)

    def _whole(self) -> Any:
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                # The end of the window can cut a string anywhere, and any other token near that end.
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if self._has_all or not is_cut:
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    line = self.line + self._buffer.count("\n", self._at, error.pos)
                    raise _Broken(cause[0].lower() + cause[1:], line) from None
            except (RecursionError, ValueError):
                raise _Broken("a value is nested too deep, or a number is too long", self.line) from None
            else:
                self._advance(end)
                return value
            if (size := len(self._buffer) - self._at) > MAX_RECORD_CHARACTERS:
                raise _Broken(f"a value is longer than {MAX_RECORD_CHARACTERS:,} characters", self.line)
            self._fill(size)

    def _peek(self) -> str:
        """The next token's first character, with a window's worth of text behind it. Empty at the end."""
        while True:
            while not self._has_all and len(self._buffer) - self._at < _WINDOW:
                self._fill(_WINDOW)
            if not (space := _SPACE.match(self._buffer, self._at)) or not space[0]:
                return self._buffer[self._at : self._at + 1]
            before, newline, indent = space[0].replace("\ufeff", "").rpartition("\n")
            self._indent = indent if newline else self._indent and self._indent + indent
            self.line += before.count("\n") + len(newline)
            self._at = space.end()

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._at, end)
        self._at, self._indent = end, None

    def _fill(self, size: int) -> None:
        more = self._text.read(size)
        self._buffer, self._at, self._has_all = self._buffer[self._at :] + more, 0, not more

    def _skip_to(self, indent: str, *, may_stay: bool) -> bool:
        while token := self._peek():
            if may_stay and token in "{[" and self._indent == indent:
                return True
            end = self._buffer.find("\n", self._at)
            self._advance(end if end >= 0 else len(self._buffer))
            may_stay = True
        self._indent = None
        return False
