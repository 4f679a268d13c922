"""Cuts text into overlapping passages, at the most natural break near each limit."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

import tiktoken
from msgspec import Struct

from locum.domain.search import Chunking

# Small embedders read 256 tokens, and larger ones also find more in short texts than in long ones.
WINDOW_TOKENS = 224

# Best first: a paragraph, a sentence, a line, a word. Each match ends where the cut goes.
_BREAKS = [
    re.compile(pattern.encode())
    for pattern in (r"\n\r?\n", r"[.!?](?=\s)|。|！|？|।|؟", r"\n", r"\S(?=\s)|，|、")
]


class Passage(Struct, frozen=True):
    """`windows` split the text up to where the next passage starts, so no text is in two windows."""

    text: str
    windows: list[str]

    @property
    def stride(self) -> int:
        return sum(map(len, self.windows))


def cut(
    text: str, encoding: tiktoken.Encoding, chunking: Chunking, *, last: bool = True
) -> Iterator[Passage]:
    """Unless this is the `last` part of a document, its tail is left over, to start the next part."""
    tokens = _Tokens(text, encoding)
    max_tokens, overlap_tokens = chunking.max_tokens, chunking.overlap_tokens
    start = 0
    while tokens.count - start > max_tokens:
        slack = max_tokens // 10
        end = tokens.best_break(start + max_tokens, start + max_tokens - slack)
        following = tokens.best_break(end - overlap_tokens, min(end, end - overlap_tokens + slack))
        yield Passage(tokens.text(start, end), tokens.windows(start, following))
        start = following
    if tokens.count and (last or start == 0):
        yield Passage(tokens.text(start, tokens.count), tokens.windows(start, tokens.count))


class _Tokens:
    """Positions count tokens."""

    def __init__(self, text: str, encoding: tiktoken.Encoding) -> None:
        self._data = text.encode()
        pieces = encoding.decode_tokens_bytes(encoding.encode_ordinary(text))
        self._offsets = [0, *accumulate(map(len, pieces))]
        self.count = len(pieces)

    def text(self, start: int, end: int) -> str:
        return self._data[self._character_at(start) : self._character_at(end)].decode()

    def windows(self, start: int, end: int) -> list[str]:
        count = -((start - end) // WINDOW_TOKENS)
        size = (end - start) // count
        even = (start + size * number for number in range(1, count))
        cuts = [self.best_break(position + size // 8, position - size // 8) for position in even]
        return [self.text(first, last) for first, last in pairwise([start, *cuts, end])]

    def best_break(self, preferred: int, furthest: int) -> int:
        low, high = sorted((preferred, furthest))
        for pattern in _BREAKS:
            matches = pattern.finditer(self._data, self._offsets[low], self._offsets[high])
            if breaks := [bisect_left(self._offsets, match.end(), low, high) for match in matches]:
                return min(breaks, key=lambda position: abs(position - preferred))
        return preferred

    def _character_at(self, position: int) -> int:
        """A token may start in the middle of a character."""
        offset = self._offsets[position]
        while offset < len(self._data) and self._data[offset] & 0xC0 == 0x80:
            offset -= 1
        return offset
