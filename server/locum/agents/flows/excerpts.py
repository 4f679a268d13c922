"""Cuts a long text down to the sentences that bear on a question."""

import re
from collections import Counter

from locum.retrieval.terms import text_terms

# What follows is not looked at, so that one huge page cannot hold up the server.
READ_CHARACTERS = 100_000
_SENTENCE = re.compile(
    r"\S[^\n]{0,500}?(?:(?<!\b[A-Z]\w)(?<!\b[A-Z])[.!?](?=\s)|[。！？]|(?=\n)|\Z)|\S[^\n]{0,500}"
)


def excerpt(text: str, about: str, length: int) -> str:
    """The sentences keep their order. A term counts for less the more of them have it."""
    if len(text) <= length:
        return text
    sentences = [*dict.fromkeys(_SENTENCE.findall(text[:READ_CHARACTERS]))]
    wanted = set(text_terms(about[:READ_CHARACTERS]))
    shared = [wanted.intersection(text_terms(sentence)) for sentence in sentences]
    counts = Counter(term for terms in shared for term in terms)
    scores = [sum(1 / counts[term] for term in terms) for terms in shared]
    kept: list[int] = []
    room = length + 1
    for at in sorted(range(len(sentences)), key=lambda at: -scores[at]):
        room -= len(sentences[at]) + 1
        if kept and room < 0:
            break
        kept.append(at)
    return " ".join(sentences[at] for at in sorted(kept))[:length]
