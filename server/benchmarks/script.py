"""What the scripted models say, known to both the models and the client that checks the answers."""

import itertools
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np

from benchmarks.client import Json
from locum.models.embeddings import Vectors, unit
from locum.models.tokens import load_encoding, vocabulary_folder

MODEL = "scripted"
EMBEDDER = "scripted-embedder"
DIMENSION = 384
TOKENS = 100
FUNCTION = "look_up"
CODE = "import pandas, matplotlib.pyplot\n6 * 7"
CODE_OUTPUT = "42\n"

_numbers = itertools.count()


@dataclass(frozen=True)
class Question:
    """Its text tells the model how to answer. No two are alike, so that no cache can help."""

    tokens: int = TOKENS
    pause_ms: int = 0
    number: int = field(default_factory=lambda: next(_numbers))

    def __str__(self) -> str:
        return f"Question {self.number}: please answer in {self.tokens} words, {self.pause_ms} ms apart."

    @classmethod
    def parse(cls, text: str) -> Self:
        number, tokens, pause_ms = map(int, re.findall(r"\d+", text))
        return cls(tokens, pause_ms, number)


class Language:
    """English words of one token each, commonest first, with a space before each."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ranks = {word.strip(): rank for rank, word in enumerate(words)}
        self._zipf = np.cumsum(1 / np.arange(2, len(words) + 2))

    @classmethod
    async def load(cls) -> Self:
        encoding = load_encoding(await vocabulary_folder())
        tokens = (encoding.decode([rank]) for rank in range(encoding.n_vocab))
        return cls([token for token in tokens if re.fullmatch(" [a-z]{3,}", token)])

    def draw(self, random: np.random.Generator, count: int) -> list[str]:
        ranks = np.searchsorted(self._zipf, random.random(count) * self._zipf[-1])
        return [self.words[rank] for rank in ranks.tolist()]

    def answer(self, question: Question) -> list[str]:
        """All but the first token, which is the number of messages that reached the model."""
        return self.draw(np.random.default_rng(question.number), question.tokens - 1)

    def history(self, count: int) -> list[Json]:
        messages: list[Json] = []
        while len(messages) < count:
            question = Question()
            messages.append({"role": "user", "content": str(question)})
            messages.append({"role": "assistant", "content": "".join(self.answer(question))})
        return messages

    def embed(self, text: str) -> Vectors:
        """Texts that share words are close, and the more so the rarer the words."""
        ranks = [self._ranks.get(word, 0) for word in text.replace(".", " ").split()]
        return unit(_word_vectors(len(self.words))[ranks].sum(axis=0))


@cache
def _word_vectors(count: int) -> Vectors:
    rarity = np.log(np.arange(2, count + 2, dtype=np.float32))[:, None]
    vectors: Vectors = np.random.default_rng(0).standard_normal((count, DIMENSION), np.float32) * rarity**2
    return vectors
