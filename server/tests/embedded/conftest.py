import psutil
import pytest

from tests.embedded.processes import alive, descendants


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "a cache"
    monkeypatch.setenv("LOCUM_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def children():
    """Lists the processes that this test has started. None may be left at its end."""
    shared = set(psutil.Process().children())

    def started():
        own = alive(set(psutil.Process().children()) - shared)
        return set(own).union(*(descendants(child.pid) for child in own))

    yield started
    assert started() == set()
