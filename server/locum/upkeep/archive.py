"""A backup is a ZIP file with the keys and a dump, which Postgres's own programs write and read."""

import os
from asyncio import create_subprocess_exec
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote, urlsplit

from locum.domain.errors import SetupError
from locum.embedded.postgres import postgres_programs

DUMP = "database.dump"
# Named as in the data folder.
SECRET_KEY, API_KEY = "secret-key", "api-key"
BLOCK_BYTES = 2**20


@asynccontextmanager
async def running(program: str, url: str, *arguments: str, **pipes: Any) -> AsyncIterator[Process]:
    """Runs one of Postgres's client programs on a database. Leaving the block waits for its success."""
    environment, parts = dict(os.environ), urlsplit(url)
    if parts.password is not None:
        # Every user of the machine can read a program's arguments.
        environment["PGPASSWORD"] = unquote(parts.password)
        url = url.replace(f":{parts.password}@", "@", 1)
    command = [str(await postgres_programs() / program), f"--dbname={url}", "--no-password", *arguments]
    with TemporaryFile() as log:
        process = await create_subprocess_exec(*command, env=environment, stderr=log, **pipes)
        try:
            # If it stops reading, its own words say why.
            with suppress(ConnectionError):
                yield process
            if await process.wait():
                log.seek(0)
                raise SetupError(f"{program} failed:\n{log.read(2000).decode(errors='replace').strip()}")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
