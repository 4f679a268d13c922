"""Installs conda-forge packages: `conda_install.py PREFIX SPEC...`.

It is a program of its own so that the solver's memory and threads never enter the server.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler
from rattler.networking import RetryMiddleware


async def install(prefix: Path, specs: list[str]) -> None:
    client = rattler.Client([RetryMiddleware(max_retries=1)], timeout=600)
    # Inside the prefix, the downloads of an interrupted install are cleared away with it.
    with tempfile.TemporaryDirectory(dir=prefix) as downloads:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index"), client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=Path(downloads, "packages"), client=client, show_progress=False
        )


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
