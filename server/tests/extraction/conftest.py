from pathlib import Path

import pytest

from locum.retrieval.extraction.reading import read


@pytest.fixture
def samples():
    """Small files saved by LibreOffice."""
    return Path(__file__).parent / "samples"


@pytest.fixture
def text_of(tmp_path):
    """Reads in this process, from a copy that has no extension."""

    def text_of(data, extension):
        path = tmp_path / "copy"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read(path, extension)

    return text_of
