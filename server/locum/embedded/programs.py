"""Programs from conda-forge, installed into the user's cache folder on first use."""

import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from locum.embedded.files import lock, make_empty, write_once, writing_to
from locum.embedded.supervisor import Command, run

logger = logging.getLogger("locum")


def cache_dir() -> Path:
    chosen = os.environ.get("LOCUM_CACHE_DIR") or platformdirs.user_cache_dir("locum")
    return Path(chosen).expanduser().resolve()


async def install(name: str, specs: Sequence[str]) -> Path:
    """Returns the folder of executables. `name` identifies the install: give other specs another name."""
    programs = cache_dir() / "programs"
    prefix = programs / name
    finished = prefix / ".installed"
    with writing_to(cache_dir(), "LOCUM_CACHE_DIR"):
        if not finished.exists():
            async with lock(programs / f"{name}.lock"):
                if not finished.exists():
                    await _install_afresh(prefix, specs)
                    write_once(finished, "\n".join(specs))
    return prefix / "bin"


async def _install_afresh(prefix: Path, specs: Sequence[str]) -> None:
    """Packages have their prefix written into them, so they cannot be installed aside and moved in."""
    logger.info("Installing %s into %s (first start only)", prefix.name, prefix.parent)
    await asyncio.to_thread(make_empty, prefix)
    installer = Path(__file__).with_name("conda_install.py")
    await run(
        Command([sys.executable, "-P", installer, prefix, *specs], prefix, Path(f"{prefix}.log")),
        f"Could not install {prefix.name} from conda-forge. Check the network connection (HTTPS_PROXY names "
        f"a proxy) and the free space in {prefix.parent}, then try again.",
    )
