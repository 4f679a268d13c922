"""Fills an empty cache with `locum setup`, then uses every part without a network. It takes minutes, so it
runs under `make test-offline`."""

import select
import socket
import subprocess

import pytest

from tests.files.scenes import filled, found
from tests.support.conversation import Conversation
from tests.support.server import COMMAND, environment, running_server


def locum(*arguments, **settings):
    """In a process of its own, which has loaded nothing yet."""
    return subprocess.check_output([*COMMAND, *map(str, arguments)], env=environment(**settings), text=True)


@pytest.mark.timeout(1800)
def test_after_setup_nothing_is_downloaded(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    settings = {
        "cache_dir": cache,
        "data_dir": tmp_path / "data",
        "starter_model": "HuggingFaceTB/SmolLM2-360M-Instruct",
    }
    assert locum("setup", **settings).count(": ready.") == 5

    def fetched():
        return sorted([*cache.glob("programs/*"), *cache.glob("models/*/*"), *cache.glob("starters/*/*")])

    before = fetched()
    with socket.create_server(("127.0.0.1", 0)) as dead_end:
        for variable in ("HTTPS_PROXY", "https_proxy", "HF_ENDPOINT"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with running_server(**settings) as server:
            store_id, file_id = filled(server.client, "Filip likes cake.")
            assert found(server.client, store_id, "dessert") == [file_id]
            talk = Conversation(server.client, "Hello")
            assert talk.run(max_completion_tokens=3).status in ("completed", "incomplete")
            nodes = [
                {"id": "sum", "type": "code", "code": "import pandas\nint(pandas.Series([40, 2]).sum())"}
            ]
            flow = server.http.post("/locum/flows", json={"name": "sum", "nodes": nodes}).json()
            talk.run(extra_body={"locum": {"architecture": "flow", "flow_id": flow["id"]}})
            assert talk.texts()[-1] == "42"
            locum("backup", tmp_path / "backup.zip", **settings)
        assert select.select([dead_end], [], [], 0)[0] == []
    assert fetched() == before
