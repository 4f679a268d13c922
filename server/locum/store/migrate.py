"""Brings a database up to this release's schema."""

import logging
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
from pogo_core.error import BadMigrationError
from pogo_core.util import migrate as pogo
from pogo_core.util.sql import get_applied_migrations

from locum.domain.errors import SetupError
from locum.store.database import CONNECT_SECONDS

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it at the top.
MIGRATIONS = next(p for p in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations") if p.is_dir())

_LOCK = int.from_bytes(b"locum")
_quiet = logging.Logger("migrations", logging.ERROR)


async def migrate(url: str) -> None:
    """Safe to call from many processes at once."""
    connection = await connect(url)
    try:
        await connection.execute("SELECT pg_advisory_lock($1)", _LOCK)
        await pogo.apply(connection, MIGRATIONS, schema_name="public", logger=_quiet)
        applied = await get_applied_migrations(connection, schema_name="public")
    except (BadMigrationError, asyncpg.PostgresError) as error:
        raise SetupError(
            f"The database could not be migrated: {error.__cause__ or error}. Locum needs a database of its "
            "own, in which its user may create tables, and the pgvector extension."
        ) from error
    finally:
        await connection.close()
    if unknown := applied - {path.stem for path in MIGRATIONS.iterdir()}:
        logging.getLogger("locum").warning("The database is from a newer Locum (%s).", max(unknown))


async def connect(url: str) -> asyncpg.Connection:
    try:
        connection = await asyncpg.connect(url, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        place = urlsplit(url).netloc.rpartition("@")[2] or "its socket"
        raise SetupError(
            f"Cannot connect to Postgres at {place}: {str(error) or 'it does not answer'}. "
            "Check LOCUM_DATABASE_URL, or unset it to use the embedded database."
        ) from error
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        await connection.close()
        raise SetupError(f"The database's encoding is {encoding}. Create one with ENCODING 'UTF8'.")
    return connection
