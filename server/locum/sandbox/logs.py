import codecs
from collections.abc import Callable

HEAD_CHARACTERS = 12_000
TAIL_CHARACTERS = 4_000


class Logs:
    """What a cell prints. The start streams; of the rest only the end is kept, where a traceback would be."""

    def __init__(self, on_text: Callable[[str], None] = lambda _: None) -> None:
        self.text = ""
        self.bytes = 0
        self._on_text = on_text
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._room = HEAD_CHARACTERS
        self._tail = ""
        self._held_back = 0

    def feed(self, data: bytes, *, final: bool = False) -> None:
        self.bytes += len(data)
        text = self._decoder.decode(data, final)
        head, rest = text[: self._room], text[self._room :]
        self._room -= len(head)
        self._emit(head)
        self._held_back += len(rest)
        self._tail = (self._tail + rest)[-TAIL_CHARACTERS:]

    def end(self) -> None:
        self.feed(b"", final=True)
        if left_out := self._held_back - len(self._tail):
            self.remark(f"{left_out:,} characters of output are left out here.")
        self._emit(self._tail)

    def remark(self, text: str) -> None:
        """A line of our own."""
        gap = "\n" if self.text and not self.text.endswith("\n") else ""
        self._emit(f"{gap}[{text}]\n")

    def _emit(self, text: str) -> None:
        if text:
            self.text += text
            self._on_text(text)
