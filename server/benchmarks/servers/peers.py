"""Each peer runs from a locked environment of its own, and can reach no other host."""

import hashlib
import sys
from pathlib import Path

from yarl import URL

from benchmarks.servers.base import Site
from locum.embedded.files import lock
from locum.embedded.programs import cache_dir, install
from locum.embedded.supervisor import Command, run


async def installed(lock_file: Path, *more: str) -> Path:
    digest = hashlib.sha256(lock_file.read_bytes()).hexdigest()[:12]  # noqa: ASYNC240
    home = cache_dir() / "peers" / f"{lock_file.stem}-{digest}"
    finished = home / ".installed"
    async with lock(home.with_suffix(".lock")):
        if not finished.exists():
            print(f"Installing {lock_file.stem} into {home} (first use only)", file=sys.stderr)
            python = await install("python-3.12", ["python 3.12.*"]) / "python3.12"
            await _uv(home, "venv", "--clear", "--python", python, home)
            packages: tuple[str | Path, ...] = ("--no-deps", "--compile-bytecode", "-r", lock_file, *more)
            await _uv(home, "pip", "install", "--python", home, *packages)
            finished.touch()
    return home


def confined(site: Site, home: Path) -> dict[str, str]:
    """Whatever the peer sends to another host goes to the scripted model instead, which refuses it."""
    dead_end = str(URL(site.model_url).origin())
    return {
        "HOME": str(site.folder),
        "PATH": str(home / "bin"),
        "HTTP_PROXY": dead_end,
        "HTTPS_PROXY": dead_end,
        "NO_PROXY": "127.0.0.1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "DO_NOT_TRACK": "1",
        "OTEL_SDK_DISABLED": "true",
    }


async def _uv(home: Path, *arguments: str | Path) -> None:
    command = Command(
        [sys.executable, "-m", "uv", "--system-certs", *arguments], home.parent, home.with_suffix(".log")
    )
    await run(command, f"Could not install {home.name}.")
