"""Whether a sentence demonstrably draws on a passage, judged by their words, in any language."""

import re
from collections.abc import Sequence
from functools import cache

from locum.retrieval.terms import text_terms
from locum.tools.file_search import Passage

# The share of a sentence's terms that the passage must have. Long words have more terms than short ones.
_ENOUGH = 0.7
_NUMBER = re.compile(r"\d+")
_TELLING = re.compile(r"\d|\w{4}|[^\W\x00-\u2e7f]{2}")
_LIST_ITEM = re.compile(r"^\s*\d+[.)]\s")


class Evidence:
    def __init__(self, passages: Sequence[Passage], question: str, *, after_hops: bool = False) -> None:
        """`after_hops`, the words that an answer repeats from the question may be in other passages."""
        self._after_hops = after_hops
        self._passages = passages
        self._asked = frozenset(text_terms(question))
        self._terms = cache(lambda text: frozenset(text_terms(text)))

    def source_of(self, sentence: str) -> Passage | None:
        """The passage that supports the sentence best, if any does."""
        best = max(self._passages, key=lambda passage: self.support(sentence, passage), default=None)
        return best if best and self.support(sentence, best) else None

    def support(self, sentence: str, passage: Passage) -> float:
        """0 unless the passage has most of the sentence, and most of what it adds to the question.

        Repeating the question's words shows nothing: "I could not find X" does that too.
        """
        sentence = _LIST_ITEM.sub("", sentence)
        said, found = self._terms(sentence), self._terms(passage.hit.text)
        added = said - self._asked
        known = found | self._asked if self._after_hops else found
        if not added or min(_share(said, known), _share(added, found)) < _ENOUGH:
            return 0
        if not (self._terms(" ".join(_NUMBER.findall(sentence))) - self._asked) <= found:
            return 0
        telling = " ".join(word for word in sentence.split() if _TELLING.search(word))
        if not self._terms(telling) & added & found:
            return 0
        # A short answer is in many passages; the one meant is about the question.
        return _share(said, found) + _share(self._asked, found) / 2


def _share(terms: frozenset[int], found: frozenset[int]) -> float:
    return len(terms & found) / len(terms) if terms else 0
