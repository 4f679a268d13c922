"""Separates a model's answer from the thoughts and the calls that come mixed with it, as it streams."""

from locum.models.chat import TextSink

_THOUGHTS = {"<think>": "</think>", "<thinking>": "</thinking>", "[THINK]": "[/THINK]"}
_CALL_TAG = "<tool_call>"
# These count only where the answer begins, and whatever their spacing.
_CALL_MARKS = ("[TOOL_CALLS]", "<|python_tag|>")
_CALL_OPENINGS = (*_CALL_MARKS, '{"name"', '[{"name"', '```json{"name"')
_LONGEST_OPENING = 200


def resembles_call(text: str) -> bool:
    """For a text that is too incomplete to parse. An answer in JSON may begin with "name" as well."""
    is_marked = _CALL_TAG in text or text.lstrip().startswith(_CALL_MARKS)
    return is_marked or ('"name"' in text and ('"arguments"' in text or '"parameters"' in text))


class Sieve:
    """`shown` went to the sink. `held` did not: it may be a call, or there is no sink."""

    def __init__(self, sink: TextSink | None, *, expects_calls: bool, in_thought: bool) -> None:
        self.shown: list[str] = []
        self.held: list[str] = []
        self._sink = sink
        self._expects_calls = expects_calls
        self._closing_tag = "</think>" if in_thought else None
        self._has_thought = in_thought
        self._has_begun = False
        self._undecided: list[str] = []

    async def feed(self, pieces: list[str]) -> None:
        if not self._has_begun:
            pieces = self._past_opening(pieces)
        if self._sink is None:
            self.held += pieces
            return
        sink = self._sink
        if self._expects_calls and self._has_begun and (self._undecided or "<" in "".join(pieces)):
            pieces = self._before_call(pieces)
        if pieces:
            self.shown += pieces
            await sink(pieces)

    def close(self) -> None:
        if self._closing_tag is None:
            self.held += self._undecided
        self._undecided = []

    def _past_opening(self, pieces: list[str]) -> list[str]:
        pieces, self._undecided = self._undecided + pieces, []
        text = "".join(pieces)
        if self._closing_tag:
            _, closed, rest = text.partition(self._closing_tag)
            if not closed:
                self._undecided = [text[-len(self._closing_tag) :]]
                return []
            self._closing_tag = None
            return self._past_opening([rest])
        start = text.lstrip()
        if self._has_thought:
            pieces = [start] if start else []
        elif tag := next((tag for tag in _THOUGHTS if start.startswith(tag)), None):
            self._closing_tag, self._has_thought = _THOUGHTS[tag], True
            return self._past_opening([start.removeprefix(tag)])
        squeezed = "".join(start[:_LONGEST_OPENING].split())
        openings = (*_THOUGHTS, *_CALL_OPENINGS) if self._expects_calls else _THOUGHTS
        if self._expects_calls and squeezed.startswith(_CALL_OPENINGS):
            self._sink = None
        elif len(text) < _LONGEST_OPENING and any(opening.startswith(squeezed) for opening in openings):
            self._undecided = pieces
            return []
        self._has_begun = True
        return pieces

    def _before_call(self, pieces: list[str]) -> list[str]:
        pieces, self._undecided = self._undecided + pieces, []
        text = "".join(pieces)
        if (at := text.find(_CALL_TAG)) >= 0:
            self._sink = None
            self.held.append(text[at:])
        elif (at := text.rfind("<")) >= 0 and _CALL_TAG.startswith(text[at:]):
            self._undecided = [text[at:]]
        else:
            return pieces
        return [text[:at]] if at else []
