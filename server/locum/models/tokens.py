"""Token counts. They are estimates: the back end's tokenizer is not ours to know."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import tiktoken

from locum.domain.common import Usage
from locum.domain.errors import SetupError
from locum.embedded.hub import download

log = logging.getLogger("locum")

# tiktoken fetches its own vocabularies from a host that many networks block; this one is on the model hub.
_REPO = "openai-community/gpt2"
_WORDS = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}{1,64}| ?\p{N}{1,64}| ?[^\s\p{L}\p{N}]{1,64}|\s{1,64}(?!\S)|\s"""
_RETRY_SECONDS = 600
_DOWNLOAD_SECONDS = 20
_REMEMBERED = 100_000

# For making text fit, where too many tokens is the safe mistake. Charges go by what is usual.
BYTES_A_TOKEN = 3
_USUAL_BYTES_A_TOKEN = 4


def estimated_usage(asked: int, written: int, *, is_counted: bool = False) -> Usage:
    """From the lengths of a prompt and its reply. A prompt that `is_counted` is given in tokens."""
    prompt_tokens = asked if is_counted else asked // _USUAL_BYTES_A_TOKEN + 1
    return Usage.of(prompt_tokens, written // _USUAL_BYTES_A_TOKEN + 1)


async def vocabulary_folder() -> Path:
    return await download(_REPO, ["vocab.json"])


@cache
def load_encoding(folder: Path) -> tiktoken.Encoding:
    # The file spells each byte as a printable character: itself if it is one, or else the next from U+0100.
    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printable]
    to_byte = {256 + position: byte for position, byte in enumerate(others)}
    vocabulary = msgspec.json.decode((folder / "vocab.json").read_bytes(), type=dict[str, int])
    del vocabulary["<|endoftext|>"]
    ranks = {token.translate(to_byte).encode("latin-1"): rank for token, rank in vocabulary.items()}
    return tiktoken.Encoding("gpt2", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})


class TokenCounter:
    """Fetches its vocabulary on first use. A machine that cannot get it counts by length."""

    def __init__(self) -> None:
        self._encoding: tiktoken.Encoding | None = None
        self._loading = asyncio.Lock()
        self._next_try = 0.0
        # By the text's hash, since a long thread is counted again on every turn.
        self._counts: dict[int, int] = {}

    async def count(self, texts: Sequence[str]) -> list[int]:
        encoding = self._encoding or await self._load()
        if encoding is None:
            return [len(text.encode()) // BYTES_A_TOKEN + 1 for text in texts]
        if len(self._counts) > _REMEMBERED:
            self._counts = {}
        counts = self._counts
        if new := [text for text in texts if hash(text) not in counts]:
            counts |= await asyncio.to_thread(
                lambda: {hash(text): len(encoding.encode_ordinary(text)) for text in new}
            )
        return [counts[hash(text)] for text in texts]

    async def _load(self) -> tiktoken.Encoding | None:
        async with self._loading:
            if self._encoding is None and time.monotonic() >= self._next_try:
                try:
                    folder = await asyncio.wait_for(vocabulary_folder(), _DOWNLOAD_SECONDS)
                    self._encoding = await asyncio.to_thread(load_encoding, folder)
                except (SetupError, TimeoutError) as error:
                    self._next_try = time.monotonic() + _RETRY_SECONDS
                    log.warning("Estimating tokens by length, for want of a vocabulary. %s", error)
        return self._encoding
