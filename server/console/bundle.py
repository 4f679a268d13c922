"""Builds the console into the package when its sources have changed: `bundle.py [NPM_SCRIPT]`.

With the name of a script from package.json, such as `check`, it runs that instead.
"""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUNDLE = HERE.parent / "locum" / "static"

_BUILT = BUNDLE / ".sources"
_INSTALLED = HERE / "node_modules" / ".lock"
_LOCK = HERE / "package-lock.json"
_OLDEST_NODE = (22, 12)

# A package is built before it is installed, so it is imported from its source.
sys.path.insert(0, str(HERE.parent))

from locum.domain.errors import SetupError  # noqa: E402


def build() -> None:
    sources = [_LOCK, HERE / "index.html", HERE / "tsconfig.json", HERE / "vite.config.js"]
    digest = _digest([*sources, *(HERE / "src").rglob("*.*")])
    if not _holds(_BUILT, digest):
        asyncio.run(_build(digest))


async def _build(digest: str) -> None:
    from locum.embedded.files import lock

    async with lock(HERE / ".build.lock"):
        if not _holds(_BUILT, digest):
            print("Building the console ...", file=sys.stderr)
            await run_script("build", "--", "--logLevel", "warn")
            _BUILT.write_text(digest)


async def run_script(*arguments: str) -> None:
    path = os.environ.get("PATH", os.defpath)
    if not _has_node():
        from locum.embedded.programs import install

        path = f"{await install('node-24', ['nodejs=24'])}{os.pathsep}{path}"
    digest = _digest([_LOCK])
    if not _holds(_INSTALLED, digest):
        _npm(path, "ci", "--include=dev", "--loglevel=error")
        _INSTALLED.write_text(digest)
    _npm(path, "run", "--silent", *arguments)


def _has_node() -> bool:
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", version))) >= _OLDEST_NODE


def _npm(path: str, *arguments: str) -> None:
    # Behind a proxy that inspects TLS, pip trusts the system's certificates, and so must Node.
    environment = {"NODE_USE_SYSTEM_CA": "1", **os.environ, "PATH": path}
    if subprocess.run(["npm", *arguments], cwd=HERE, env=environment, stdout=sys.__stderr__).returncode:
        raise SetupError(f"`npm {' '.join(arguments)}` failed in {HERE}. Its output is above.")


def _digest(files: Iterable[Path]) -> str:
    """By content, since git and pip give files new times."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, files)):
        digest.update(bytes(file.relative_to(HERE)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def _holds(stamp: Path, digest: str) -> bool:
    return stamp.exists() and stamp.read_text() == digest


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            asyncio.run(run_script(*sys.argv[1:]))
        else:
            build()
    except SetupError as error:
        sys.exit(str(error))
