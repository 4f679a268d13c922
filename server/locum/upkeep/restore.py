"""`locum restore`. It deletes nothing, and a restore that fails changes nothing."""

import asyncio
import shutil
import tempfile
import time
from asyncio.subprocess import PIPE
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from locum.domain.errors import SetupError
from locum.embedded.data_folder import claim_data_folder
from locum.embedded.files import make_empty, sync, write_once, writing_to
from locum.embedded.postgres import HOME, embedded_postgres, has_database, held_home
from locum.settings import Settings
from locum.store.migrate import connect, migrate
from locum.upkeep.archive import API_KEY, BLOCK_BYTES, DUMP, SECRET_KEY, running

# Roles, and the right to comment on an extension, differ from server to server.
_OPTIONS = ("--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
# pg_restore names a setting that older servers lack.
_OLDEST_SERVER = 17


async def restore(settings: Settings, path: Path, *, replace: bool) -> list[str]:
    """Returns what to tell the user."""
    folder = settings.data_folder
    with _opened(path) as archive, writing_to(folder, "LOCUM_DATA_DIR"):
        keys = {
            name: archive.read(name).decode() for name in (API_KEY, SECRET_KEY) if name in archive.namelist()
        }
        in_the_way = _in_the_way(folder, keys, is_embedded=not settings.database_url)
        if in_the_way and not replace:
            raise SetupError(
                f"{folder} already has other data ({', '.join(in_the_way)}). "
                "Set LOCUM_DATA_DIR to a new folder, or add --replace to have it set aside."
            )
        if settings.database_url:
            aside = await _to_own_server(settings.database_url, folder, archive, keys, in_the_way)
        else:
            aside = await _to_data_folder(folder, archive, keys, in_the_way)
    told = [
        "Restored to " + ("the database at LOCUM_DATABASE_URL." if settings.database_url else f"{folder}.")
    ]
    if aside:
        told.append(f"What was there is now in {aside}. Delete it once you are sure.")
    secret = keys.get(SECRET_KEY, "").strip()
    if secret and secret != settings.secret_key and (settings.database_url or settings.secret_key):
        told.append(
            f"Set LOCUM_SECRET_KEY to the content of {folder / SECRET_KEY}, or no credential will open."
        )
    return told


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(ZipFile(path))
            is_whole = DUMP in archive.namelist() and archive.testzip() is None
        except (BadZipFile, EOFError):
            is_whole = False
        except OSError as error:
            raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
        if not is_whole:
            raise SetupError(f"{path} is damaged, or was not made by `locum backup`. Nothing was changed.")
        yield archive


def _in_the_way(folder: Path, keys: dict[str, str], *, is_embedded: bool) -> list[str]:
    differing = [
        name
        for name, key in keys.items()
        if (folder / name).exists() and (folder / name).read_bytes().strip() != key.encode().strip()
    ]
    return [HOME, *differing] if is_embedded and has_database(folder) else differing


async def _to_data_folder(
    folder: Path, archive: ZipFile, keys: dict[str, str], in_the_way: Collection[str]
) -> Path | None:
    """The new database is made beside the old, which may be past starting."""
    draft = folder / "restoring"
    with claim_data_folder(folder), held_home(folder):
        await asyncio.to_thread(make_empty, draft)
        try:
            async with embedded_postgres(draft) as url:
                await _load(url, archive)
            aside = _put_in_place(folder, keys, in_the_way)
            (folder / HOME).mkdir(mode=0o700, exist_ok=True)
            (draft / HOME / "data").rename(folder / HOME / "data")
            sync(folder / HOME)
        finally:
            await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
    return aside


async def _to_own_server(
    url: str, folder: Path, archive: ZipFile, keys: dict[str, str], in_the_way: Collection[str]
) -> Path | None:
    connection = await connect(url)
    try:
        if (version := connection.get_server_version().major) < _OLDEST_SERVER:
            raise SetupError(
                f"Restoring needs Postgres {_OLDEST_SERVER} or newer, and this is {version}. "
                "`locum export` and `locum import` work with older ones."
            )
        if table := await connection.fetchval("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
            raise SetupError(
                f"The database at LOCUM_DATABASE_URL has tables, such as {table}, and a restore never "
                "replaces those. Create an empty database, and restore before Locum first starts on it."
            )
    finally:
        await connection.close()
    with ExitStack() as stack:
        if in_the_way:
            stack.enter_context(claim_data_folder(folder))
        await _load(url, archive)
        return _put_in_place(folder, keys, in_the_way)


async def _load(url: str, archive: ZipFile) -> None:
    with archive.open(DUMP) as dump:
        async with running("pg_restore", url, *_OPTIONS, stdin=PIPE) as process:
            assert process.stdin
            while block := dump.read(BLOCK_BYTES):
                process.stdin.write(block)
                await process.stdin.drain()
            process.stdin.close()
    await migrate(url)
    connection = await connect(url)
    try:
        # A dump has no statistics, and the first queries would be planned blind.
        await connection.execute("ANALYZE")
    finally:
        await connection.close()


def _put_in_place(folder: Path, keys: dict[str, str], in_the_way: Collection[str]) -> Path | None:
    """Returns where the things in the way went. That is a data folder in its own right."""
    aside = None
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if in_the_way:
        aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-"), dir=folder))
        for name in (API_KEY, SECRET_KEY):
            if (folder / name).exists():
                shutil.copy2(folder / name, aside)
        for name in in_the_way:
            (folder / name).rename(aside / name)
    for name, key in keys.items():
        write_once(folder / name, key)
    return aside
