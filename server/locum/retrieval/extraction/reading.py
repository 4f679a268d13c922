"""Runs in a worker: picks the reader for a type and holds its output to the limits."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from locum.retrieval.extraction import office, pdf, plain
from locum.retrieval.extraction.limits import MAX_TEXT_BYTES, ExtractionFailed

# A reader yields pieces of one or more lines, so that an oversized file is stopped early.
_READERS: dict[str, Callable[[Path], Iterable[str]]] = {
    "csv": plain.read_csv,
    "doc": office.read_document,
    "docx": office.read_document,
    "html": plain.read_html,
    "json": plain.read_json,
    "pdf": pdf.read_pdf,
    "pptx": office.read_presentation,
    "xlsx": office.read_workbook,
}
_LINE_BREAK = re.compile(r"\r\n|[\r\v\f]")
# Terminal colours, control codes, soft hyphens, lone surrogates and byte order marks.
_NOT_TEXT = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\xad\ud800-\udfff\ufeff\ufffe\uffff]")


def read(path: Path, extension: str) -> str:
    if not path.stat().st_size:
        raise ExtractionFailed("The file is empty.")
    try:
        text = _joined(_READERS.get(extension, plain.read_text)(path))
    except (ExtractionFailed, MemoryError) as error:
        # The pool keeps the last error, and its traceback would keep the whole file in memory.
        raise error.with_traceback(None) from None
    except BaseException as error:  # a panic in a Rust parser is not an `Exception`
        detail = _NOT_TEXT.sub("", str(error))[:200]
        raise ExtractionFailed(f"The file is damaged, or is not a .{extension} file ({detail}).") from None
    if not text or text.isspace():
        raise ExtractionFailed("The file has no text: it is empty or holds only pictures.")
    return text


def _joined(pieces: Iterable[str]) -> str:
    text = bytearray()
    for piece in pieces:
        text += _NOT_TEXT.sub("", _LINE_BREAK.sub("\n", piece)).encode()
        if len(text) > MAX_TEXT_BYTES:
            raise ExtractionFailed.too_large()
        text += b"\n"
    return text.decode().strip("\n")
