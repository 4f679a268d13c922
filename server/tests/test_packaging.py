"""An installed Locum serves a run and the console with the checkout out of reach."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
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


@pytest.fixture
def without_node(tmp_path, monkeypatch):
    """PATH has all its other programs."""
    programs = tmp_path / "programs"
    programs.mkdir()
    found = {path.name: path for folder in os.get_exec_path()[::-1] for path in Path(folder).glob("*")}
    for name in found.keys() - {"node", "nodejs", "npm", "npx"}:
        (programs / name).symlink_to(found[name])
    monkeypatch.setenv("PATH", str(programs))


@pytest.mark.usefixtures("without_node")
@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_serves_a_run_and_the_console(package, source, model, tmp_path, monkeypatch):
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

        console = server.url.removesuffix("/v1") + "/console/"
        script = re.search(r'src="(.+\.js)"', httpx2.get(console).text)[1]
        assert "Sign in to Locum" in httpx2.get(console + script).text


def test_the_console_is_built_when_its_sources_change_and_not_otherwise(source):
    def build(root):
        run(sys.executable, "server/console/bundle.py", cwd=root)
        return (root / "server/locum/static/index.html").stat().st_mtime_ns

    build(ROOT)
    (source / "server/console/node_modules").symlink_to(ROOT / "server/console/node_modules")
    first = build(source)
    page = source / "server/console/src/app/SignIn.tsx"
    page.touch()
    assert build(source) == first

    page.write_text(page.read_text().replace("Sign in to Locum", "Come in"))
    build(source)
    scripts = "".join(path.read_text() for path in source.glob("server/locum/static/assets/*.js"))
    assert "Come in" in scripts
    assert "Sign in to Locum" not in scripts


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (ROOT / "server/console/package-lock.json").read_text()
