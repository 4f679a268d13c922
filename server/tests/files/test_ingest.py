import os
import re
import subprocess

import pytest

from tests.files.scenes import counts, found
from tests.support.server import COMMAND, environment, running_server


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "documents"
    (folder / "sub").mkdir(parents=True)
    (folder / "cake.txt").write_text("Filip likes cake.")
    (folder / "sub/чай.MD").write_text("Ana drinks tea.")
    (folder / ".secret.txt").write_text("hidden")
    (folder / "photo.jpg").write_bytes(b"x")
    return folder


def start(folder, *options, **settings):
    command = [*COMMAND, "ingest", folder, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=environment(**settings), text=True, **pipes)


def ingest(folder, *options, status=0, **settings):
    with start(folder, *options, **settings) as process:
        output, _ = process.communicate(timeout=100)
    assert (process.returncode, "Traceback" in output) == (status, False), output
    return output


def store_in(output):
    return re.search(r"Vector store: (vs_\w+)", output)[1]


def test_a_store_follows_its_folder(server, client, folder):
    remote = ("--url", server.url)
    (folder / "gone.txt").write_text("Snow fell.")
    (folder / "report.txt").write_text("Sales rose.")
    first = ingest(folder, *remote, api_key=server.key)
    assert "4 added, 0 replaced, 0 unchanged, 0 removed, 0 failed." in first

    (folder / "gone.txt").unlink()
    (folder / "cake.txt").write_text("Filip likes pie.")
    (folder / "report.txt").write_text("")
    (folder / "dead.txt").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.txt")
    second = ingest(folder, *remote, "--prune", api_key=server.key, status=1)
    assert "0 added, 1 replaced, 1 unchanged, 1 removed, 3 failed." in second
    assert re.search(r"report.txt: .+ Its earlier version stays", second)
    assert "pipe.txt: It is not a regular file." in second
    assert store_in(second) == store_in(first)
    hits = client.vector_stores.search(store_in(first), query="Filip Ana Sales Snow hidden")
    assert sorted((hit.attributes["path"], hit.content[0].text) for hit in hits) == [
        ("cake.txt", "Filip likes pie."),
        ("report.txt", "Sales rose."),
        ("sub/чай.MD", "Ana drinks tea."),
    ]


def test_a_wrong_key_is_explained(server, folder):
    assert "Incorrect API key" in ingest(folder, "--url", server.url, api_key="wrong", status=1)


def test_it_resumes_without_a_server_and_finds_one_that_runs(folder, tmp_path, embeddings, model):
    settings, gate = {"data_dir": tmp_path / "data", **embeddings.settings()}, embeddings.hold("tea")
    with start(folder, **settings) as interrupted:
        gate.wait_until_reached()
        interrupted.send_signal(2)
        assert "Traceback" not in interrupted.communicate(timeout=60)[0]
    gate.open()
    store_id = store_in(ingest(folder, **settings))
    with running_server(api_key=None, model_url=model.url, **settings) as server:
        assert "0 added, 0 replaced, 2 unchanged" in ingest(folder, data_dir=settings["data_dir"])
        assert counts(server.client.vector_stores.retrieve(store_id)) == {"completed": 2, "total": 2}
        assert len(found(server.client, store_id, "tea cake")) == 2
