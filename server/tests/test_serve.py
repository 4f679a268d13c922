"""`locum serve`, as someone at a terminal meets it."""

import signal
import socket
import stat
import subprocess
import sys

import psutil
import pytest

from tests.support.conversation import Conversation
from tests.support.model import web_server
from tests.support.server import Server, running_server


def refusal(*arguments, **settings):
    server = Server(*arguments, **settings)
    assert server.process.wait(60) == 1
    server.close()
    assert "Traceback" not in server.output
    return server.output[server.output.index("Error: ") :]


def test_first_start_snippet_stop_and_restart(tmp_path, model):
    settings = {"data_dir": tmp_path / "data", "model_url": model.url, "api_key": None}
    with running_server(**settings) as first:
        assert first.url.startswith("http://127.0.0.1:")
        assert "Model     scripted" in first.output
        assert stat.S_IMODE((tmp_path / "data/api-key").stat().st_mode) == 0o600
        snippet = first.output.partition("the openai package:\n")[2]
        pasted = subprocess.run(
            [sys.executable, "-i"], input=snippet, capture_output=True, text=True, check=True
        )
        assert "You said: Why is the sky blue?" in pasted.stdout
        assert "Warning" not in pasted.stderr
        assert "Another `locum serve` is using the data folder" in refusal(**settings)

        children = psutil.Process(first.process.pid).children(recursive=True)
        assert "postgres" in [child.name() for child in children]
        assert first.stop(signal.SIGINT) == 0
        assert psutil.wait_procs(children, timeout=5)[1] == []

    with running_server(**settings) as second:
        assert second.key == first.key
        assert len(second.client.beta.threads.messages.list(pasted.stdout.split()[-1]).data) == 2


def test_the_operators_own_key_stays_out_of_the_output(server):
    assert server.key not in server.output


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"model_url": "localhost:11434"}, "LOCUM_MODEL_URL is not a usable URL"),
        ({"model_timeout": "soon"}, "LOCUM_MODEL_TIMEOUT cannot be 'soon'"),
        ({"database_url": "mysql://user:secret@db/x"}, "LOCUM_DATABASE_URL is not a usable URL"),
        ({"api_key": "clé"}, "must be printable ASCII"),
        ({"allow_hosts": "10.0.0.0/99"}, "LOCUM_ALLOW_HOSTS"),
        ({"database_url": None, "data_dir": "/dev/null/data"}, "LOCUM_DATA_DIR"),
    ],
)
def test_a_wrong_setting_is_one_message(server, settings, advice):
    message = refusal(**{**server.settings, **settings})
    assert advice in message
    assert "secret" not in message


def test_a_busy_port_or_an_absent_database_is_one_message(server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} on 127.0.0.1 is in use" in refusal(port=port, **server.settings)
    message = refusal(**{**server.settings, "database_url": f"postgresql://me:secret@127.0.0.1:{port}/x"})
    assert f"Cannot connect to Postgres at 127.0.0.1:{port}" in message
    assert "secret" not in message


def test_a_misspelt_setting_is_pointed_out(start_server):
    assert "Did you mean LOCUM_MODEL_TIMEOUT?" in start_server(model_timout=5).output


def test_a_failed_download_fails_runs_with_the_cause(start_server, monkeypatch):
    with web_server([]) as empty_hub:
        monkeypatch.setenv("HF_ENDPOINT", empty_hub)
        server = start_server(model_url=None, starter_model="nobody/nothing")
        assert "LOCUM_MODEL_URL=" in server.output
        run = Conversation(server.client, "Hi").run()
    assert run.status == "failed"
    assert "nobody/nothing" in run.last_error.message
