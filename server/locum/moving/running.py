"""The two commands, from settings to what they print."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import asyncpg
import click
import httpx2
from openai import AsyncOpenAI

from locum.domain.errors import RequestError, SetupError
from locum.ingest.connecting import client_at
from locum.moving import report
from locum.moving.exporting import export
from locum.moving.importing import Import, Sources
from locum.moving.live import LiveServer
from locum.moving.ordering import NEWEST_FIRST, OLDEST_FIRST, UNKNOWN
from locum.settings import Settings
from locum.store import projects
from locum.store.database import install_codecs, is_outage
from locum.store.migrate import connect, migrate
from locum.store.reaching import reached_url

_ORDERS = {"asc": OLDEST_FIRST, "desc": NEWEST_FIRST, None: UNKNOWN}
_SESSION = """SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
    SET work_mem = '32MB'; SET jit = off"""


@asynccontextmanager
async def _connected(settings: Settings, name: str) -> AsyncIterator[tuple[asyncpg.Connection, int]]:
    """Outside the server's pool, whose time limits suit requests."""
    async with reached_url(settings) as url:
        await migrate(url)
        connection = await connect(url)
        try:
            await install_codecs(connection)
            await connection.execute(_SESSION)
            yield connection, await projects.id_of(connection, name)
        except RequestError as refusal:
            raise SetupError(str(refusal)) from None
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                raise SetupError(f"Cannot read {error.filename}: {error.strerror}.") from None
            if is_outage(error):
                raise SetupError(
                    f"The database failed: {error}. It is safe to run the command again."
                ) from error
            raise
        finally:
            connection.terminate()


def _client(url: str, key: str) -> AsyncOpenAI:
    with suppress(httpx2.InvalidURL):
        if httpx2.URL(url).scheme in ("http", "https"):
            return client_at(url, key, httpx2.AsyncClient())
    raise SetupError("--from is not a usable URL. It should look like https://host/v1.")


async def run_import(
    settings: Settings,
    paths: Sequence[Path],
    *,
    project: str,
    folder: Path | None,
    order: str | None,
    source: tuple[str, str] | None,
    is_dry: bool,
) -> bool:
    """`source` is a live server's URL and key. Says whether every record was good."""
    async with AsyncExitStack() as stack:
        db, project_id = await stack.enter_async_context(_connected(settings, project))
        server = source and LiveServer(await stack.enter_async_context(_client(*source)))
        job = Import(db, project_id, Sources(paths, folder, server), is_dry=is_dry)
        if is_dry:
            trial = db.transaction()
            await trial.start()
            stack.push_async_callback(trial.rollback)
        doubts = await job.prepare(_ORDERS[order])
        if not doubts.count:
            await job.write()
        faults = 0
        async for fault in job.staging.faults():
            click.echo(fault)
            faults += 1
        if doubts.count:
            raise SetupError(report.ask_for_order(job.staging, doubts))
        if not (faults or job.staging.sources_with_objects or source):
            raise SetupError(
                "No objects were found. In a folder, only .json, .jsonl and .ndjson files are read."
            )
        click.echo("\n".join(await report.summary(db, project_id, job, is_dry=is_dry)))
    if faults:
        click.echo(f"Bad records, listed above and left out: {faults:,}. Put them right and import again.")
    if is_dry:
        click.echo("This was a dry run. Nothing was changed.")
    return not faults


async def run_export(settings: Settings, folder: Path, project: str) -> None:
    async with _connected(settings, project) as (db, project_id):
        counts = await export(db, project_id, folder)
    if not counts:
        click.echo(f"The project '{project}' is empty. Is LOCUM_DATA_DIR or LOCUM_DATABASE_URL right?")
    for name, count in counts.items():
        click.echo(f"{report.PLURALS[name]:<16}{count:>12,}")
    click.echo(f"Exported to {folder}. Tools' credentials, keys and usage are left out.")
