"""Real nginx with the shipped configuration, in front of two replicas. Only addresses and paths differ."""

import os
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from compat_tests.target import Target
from tests.support.conversation import eventually
from tests.support.model import NAME, scripted_model
from tests.support.postgres import running_cluster
from tests.support.server import KEY, Server, running_server

DEPLOY = Path(__file__).parents[1] / "deploy"
PREFIX = "/assistants"


@dataclass(frozen=True)
class Site:
    target: Target
    replicas: list[Server]
    access_log: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def adapted(shipped, changes):
    text = (DEPLOY / shipped).read_text()
    for old, new in changes.items():
        assert old in text, f"{shipped} no longer has {old}"
        text = text.replace(old, new)
    return text


@contextmanager
def nginx_site(folder):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (program and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl")
    with ExitStack() as stack:
        model = stack.enter_context(scripted_model())
        settings = {
            "database_url": stack.enter_context(running_cluster(folder / "database")).migrated_database(),
            "model_url": model.url,
            "path_prefix": PREFIX,
            "trusted_proxies": "127.0.0.1",
        }
        replicas = [stack.enter_context(running_server(**settings)) for _ in range(2)]
        trusted, port = _certify(folder), free_port()
        command = [program, "-e", "stderr", "-p", folder, "-c", _configure(folder, port, replicas)]
        subprocess.run([*command, "-t"], check=True)
        nginx = stack.enter_context(subprocess.Popen(command))
        stack.callback(nginx.terminate)
        eventually(lambda: is_listening(port))
        target = Target(f"https://127.0.0.1:{port}{PREFIX}/v1", KEY, NAME, model, trusted)
        yield Site(target, replicas, folder / "locum.log")


def _certify(folder):
    """Returns the certificates to trust. The usual ones are among them, since clients get installed too."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=locum"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(["openssl", *f"{request} {files}".split()], cwd=folder, check=True, capture_output=True)
    sources = [ssl.get_default_verify_paths().cafile, folder / "certificate.pem"]
    (folder / "trusted.pem").write_bytes(b"\n".join(Path(file).read_bytes() for file in sources if file))
    return folder / "trusted.pem"


def _configure(folder, port, replicas):
    first, second = (urlsplit(replica.url).netloc for replica in replicas)
    changes = {
        "server 127.0.0.1:8570;": f"server {first};",
        "server 127.0.0.1:8571;": f"server {second};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "/etc/locum/tls": str(folder),
        "/var/log/nginx": str(folder),
    }
    kinds = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{adapted('nginx.conf', changes)} }}"
    )
    return folder / "nginx.conf"
