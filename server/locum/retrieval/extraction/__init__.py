"""The text of a file. The parsers, which hang and crash on bad input, load only in worker processes."""

from pathlib import Path

from locum.retrieval.extraction.limits import (
    MEMORY_BYTES,
    SEARCHABLE_TYPES,
    TIMEOUT_SECONDS,
    ExtractionFailed,
)
from locum.retrieval.workers import WorkerCrashed, Workers

__all__ = ["ExtractionFailed", "Extractor", "is_searchable"]


def is_searchable(filename: str) -> bool:
    return _extension(filename) in SEARCHABLE_TYPES


class Extractor:
    def __init__(self, workers: int) -> None:
        self._workers = Workers(workers, memory_bytes=MEMORY_BYTES)

    async def text_of(self, path: Path, filename: str) -> str:
        """`filename` decides the type. The text is never blank, and has no NUL or lone surrogate."""
        if not is_searchable(filename):
            types = ", ".join(SEARCHABLE_TYPES)
            raise ExtractionFailed(
                f"This file type is not supported. The name must end in one of: {types}.", "unsupported_file"
            )
        try:
            return await self._workers.run(_read, path, _extension(filename), timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise ExtractionFailed(
                f"Reading the file took more than {TIMEOUT_SECONDS:g} seconds.", "server_error"
            ) from None
        except (WorkerCrashed, MemoryError) as error:
            raise ExtractionFailed(
                f"The parser crashed on this file, or needed more than {MEMORY_BYTES >> 30} GB of memory.",
                "server_error",
            ) from error
        except OSError as error:
            raise ExtractionFailed(
                f"The server could not read the file: {error.strerror}.", "server_error"
            ) from error

    async def close(self) -> None:
        await self._workers.close()


def _extension(filename: str) -> str:
    _, dot, extension = filename.rpartition(".")
    return extension.strip().lower() if dot else ""


def _read(path: Path, extension: str) -> str:
    # Imported here to keep the parsers out of the serving process.
    from locum.retrieval.extraction.reading import read

    return read(path, extension)
