"""The default embedding model. Importing this loads ONNX Runtime, and every function blocks."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from locum.models.embeddings import Vectors, unit

# Otherwise ONNX Runtime reports to its maker, starting at import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # type: ignore[import-untyped]

_MAX_TOKENS = 256


def embed(folder: Path, texts: Sequence[str]) -> Vectors:
    session, tokenizer = _session(folder), _tokenizer(folder)
    vectors = []
    # One text at a time: the model quantises across a batch, so a vector would depend on its neighbours.
    for text in texts:
        first, *ids, last = tokenizer.encode(text, padding=None, truncation=None).ids
        pieces = np.array_split(np.array(ids, np.int64), len(ids) // (_MAX_TOKENS - 2) + 1)
        vectors.append(sum(_summed_states(session, np.r_[first, piece, last]) for piece in pieces))
    return unit(np.stack(vectors))


def fluency(folder: Path, text: str) -> float:
    """The share of `text` in words that the model knows whole. It was trained on English alone."""
    tokens = _tokenizer(folder).tokenize(text, add_special_tokens=False, padding=None, truncation=None)
    known = sum(
        len(token)
        for token, following in zip(tokens, [*tokens, ""][1:], strict=True)
        if len(token) > 1 and token.isalnum() and not following.startswith("##")
    )
    return min(1.0, known / max(1, sum(map(str.isalnum, text))))


def _summed_states(session: onnxruntime.InferenceSession, ids: NDArray[np.int64]) -> NDArray[np.float32]:
    row = ids[np.newaxis]
    inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
    return np.asarray(session.run(None, inputs)[0][0].sum(axis=0))


@cache
def _session(folder: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        folder / "onnx" / "model_quantized.onnx", options, providers=["CPUExecutionProvider"]
    )


@cache
def _tokenizer(folder: Path) -> CompiledTokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
