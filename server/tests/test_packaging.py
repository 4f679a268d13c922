"""An installed Locum carries all that it needs: it serves a run with the checkout out of reach."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import running_server

pytestmark = pytest.mark.timeout(600)

ROOT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv", "--quiet", "--system-certs")
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the files that git would keep, with uncommitted changes."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git and a checkout")
    copy = tmp_path / "source"
    for name in run(*GIT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def wheel(source):
    """Built by way of the source distribution, so that a file missing from either shows."""
    run(*UV, "build", "--python", sys.executable, cwd=source)
    (built,) = (source / "dist").glob("*.whl")
    return built


def git_url(source):
    run(*GIT, "init", "--quiet", cwd=source)
    run(*GIT, "add", ".", cwd=source)
    run(*GIT, "commit", "--quiet", "--message", "Locum", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_serves_a_run(package, source, model, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv = tmp_path / "venv"
    run(*UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(*UV, "pip", "install", "--python", venv, "-c", "constraints.txt", package(source), cwd=source)
    shutil.rmtree(source)
    location = run(venv / "bin/python", "-c", "import locum; print(locum.__file__)", cwd=tmp_path)
    assert Path(location).is_relative_to(venv)

    with running_server(
        command=[venv / "bin/locum"], cwd=tmp_path, data_dir=tmp_path / "data", model_url=model.url
    ) as server:
        beta = server.client.beta
        with beta.threads.create_and_run_stream(
            assistant_id=beta.assistants.create(model="gpt-4o").id,
            thread={"messages": [{"role": "user", "content": "Hello"}]},
        ) as stream:
            assert "".join(stream.text_deltas) == "You said: Hello"
            assert stream.get_final_run().status == "completed"
