"""`locum backup`: the whole database at one moment, with the keys that belong to it."""

import asyncio
import os
import tempfile
from asyncio.subprocess import PIPE
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from locum.domain.errors import SetupError
from locum.embedded.files import sync
from locum.embedded.postgres import has_database
from locum.settings import Settings
from locum.store.reaching import reached_url
from locum.upkeep.archive import API_KEY, BLOCK_BYTES, DUMP, SECRET_KEY, running


async def back_up(settings: Settings, path: Path) -> list[str]:
    """Returns what to tell the user."""
    if not (settings.database_url or has_database(settings.data_folder)):
        raise SetupError(f"There is no database in {settings.data_folder}. Is LOCUM_DATA_DIR right?")
    if await asyncio.to_thread(path.exists):
        raise SetupError(f"{path} exists already. Name a new file.")
    try:
        keys = _keys(settings)
        # Only its owner can read it, and it gets its name once it is whole.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}-", delete=False) as draft:
            try:
                await _write(settings, keys, draft)
                size = draft.tell()
                os.fsync(draft.fileno())
                Path(draft.name).rename(path)  # noqa: ASYNC240
            finally:
                Path(draft.name).unlink(missing_ok=True)  # noqa: ASYNC240
        sync(path.parent)
    except OSError as error:
        raise SetupError(f"Cannot write the backup to {path}: {error}.") from error
    told = [f"Wrote {path} ({size / 1e6:,.1f} MB). Keep it private: it is not encrypted."]
    if SECRET_KEY not in keys:
        told.append("It has no secret key. If the server is given LOCUM_SECRET_KEY, keep a copy of that too.")
    return told


def _keys(settings: Settings) -> dict[str, str]:
    """Those that a server with these settings uses."""
    kept = [] if settings.api_key else [API_KEY]
    kept += [] if settings.database_url else [SECRET_KEY]
    paths = (settings.data_folder / name for name in kept)
    keys = {path.name: path.read_text(encoding="utf-8") for path in paths if path.exists()}
    return keys | ({SECRET_KEY: f"{settings.secret_key}\n"} if settings.secret_key else {})


async def _write(settings: Settings, keys: dict[str, str], file: IO[bytes]) -> None:
    with ZipFile(file, "w") as archive:
        for name, key in keys.items():
            archive.writestr(name, key)
        with archive.open(DUMP, "w", force_zip64=True) as dump:
            async with (
                reached_url(settings) as url,
                running("pg_dump", url, "--format=custom", "--compress=1", stdout=PIPE) as process,
            ):
                while process.stdout and (block := await process.stdout.read(BLOCK_BYTES)):
                    dump.write(block)
    file.flush()
