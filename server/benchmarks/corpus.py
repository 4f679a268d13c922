"""Generated documents. Words follow Zipf's law, and each passage leans towards one of many topics."""

import ctypes
import textwrap
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium  # type: ignore[import-untyped]

from benchmarks.script import Language

PASSAGES_A_FILE = 20
GROUPS = 100
# A passage is this many tokens with its blank line, so that every server cuts a file in the same places.
PASSAGE_TOKENS = 200
CHUNKING = {"type": "static", "static": {"max_chunk_size_tokens": PASSAGE_TOKENS, "chunk_overlap_tokens": 0}}

_TOPICS = 500
_TOPIC_WORDS = 100
_TOPICAL_WORDS_A_PASSAGE = 40
_QUERY_WORDS = 10


class Corpus:
    def __init__(self, language: Language, count: int, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        topics = random.integers(len(language.words), size=(_TOPICS, _TOPIC_WORDS))
        self.passages = []
        for topic in random.integers(_TOPICS, size=count):
            topical = [
                language.words[rank] for rank in random.choice(topics[topic], _TOPICAL_WORDS_A_PASSAGE)
            ]
            words = topical + language.draw(random, PASSAGE_TOKENS - 1 - len(topical))
            random.shuffle(words)
            self.passages.append("".join(words).strip())
        self.groups = np.arange(count) // PASSAGES_A_FILE % GROUPS

    def files(self) -> Iterator[tuple[str, dict[str, int]]]:
        """Each file's text and attributes."""
        for start in range(0, len(self.passages), PASSAGES_A_FILE):
            text = "".join(f" {passage}\n\n" for passage in self.passages[start : start + PASSAGES_A_FILE])
            yield text, {"group": int(self.groups[start])}

    def queries(self, count: int) -> list[str]:
        """Each is the opening words of a passage. Every call makes new ones."""
        sources = [self.passages[place] for place in self._random.integers(len(self.passages), size=count)]
        return [" ".join(source.split()[:_QUERY_WORDS]) for source in sources]

    def write_pdfs(self, folder: Path) -> None:
        """One page for each passage, and one file for each page."""
        for number, passage in enumerate(self.passages):
            with closing(pdfium.PdfDocument.new()) as document:
                page = document.new_page(600, 800)
                for row, line in enumerate(textwrap.wrap(passage, 90)):
                    text = pdfium.raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
                    pdfium.raw.FPDFText_SetText(text, (ctypes.c_ushort * (len(line) + 1))(*map(ord, line)))
                    pdfium.raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 50, 750 - 12 * row)
                    pdfium.raw.FPDFPage_InsertObject(page, text)
                page.gen_content()
                document.save(folder / f"{number}.pdf")
