"""Runs the programs in clients/, each with the packages of its lock file and a single host to talk to.

Packages are installed on first use into Locum's cache folder, under a name made from the lock file.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from locum.embedded.programs import cache_dir

CLIENTS = Path(__file__).with_name("clients")
UV = (sys.executable, "-m", "uv", "--quiet", "--system-certs")
NO_TELEMETRY = {"AZURE_TELEMETRY_DISABLED": "true", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}


def _installed(lock_file, runtime, install):
    digest = hashlib.sha256(lock_file.read_bytes() + runtime.encode()).hexdigest()[:12]
    folder = cache_dir() / "test-clients" / f"{lock_file.parent.name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".installed").touch()
    return folder


def python_environment(name):
    """Returns its folder of executables."""
    requirements, base = CLIENTS / name / "requirements.txt", str(Path(sys.executable).resolve())

    def install(folder):
        subprocess.run([*UV, "venv", "--python", base, folder], check=True)
        subprocess.run([*UV, "pip", "sync", "--python", folder, requirements], check=True)

    return _installed(requirements, base, install) / "bin"


def python_command(name, *, locked=True):
    """Without `locked`, the program gets the packages that the tests themselves have."""
    python = python_environment(name) / "python" if locked else sys.executable
    return [python, "-I", CLIENTS / "confine.py", CLIENTS / name / "main.py"]


def node_command(package):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js and npm")
    source = CLIENTS / "node-sdk"

    def install(folder):
        for name in ("package.json", "package-lock.json"):
            shutil.copy(source / name, folder)
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)

    entry = _installed(source / "package-lock.json", "node", install) / "node_modules" / package / "index.mjs"
    return [shutil.which("node"), "--require", CLIENTS / "confine.cjs", source / "main.mjs", entry]


def program_environment(target):
    """The program inherits no proxy, key or tracing setting, and finds the server as applications do."""
    kept = ("PATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "OPENAI_BASE_URL": target.url,
        "OPENAI_API_KEY": target.key,
        "AZURE_OPENAI_API_KEY": target.key,
        **NO_TELEMETRY,
    }


def run_program(command, target, task):
    environment = program_environment(target)
    return subprocess.run(
        command, input=json.dumps(task), env=environment, capture_output=True, text=True, timeout=300
    )
