"""The commands. They import the rest when they run, so that `locum --help` is instant."""

import os
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from locum.settings import Settings


def _run(job: Callable[["Settings"], Coroutine[None, None, list[str]]]) -> None:
    import asyncio

    from locum.serving import logs
    from locum.settings import read_settings

    logs.configure()
    click.echo("\n".join(asyncio.run(job(read_settings(os.environ)))))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
def backup(file: Path) -> None:
    """Write the database and its keys to a new FILE. The server may be running."""
    from locum.upkeep.backup import back_up

    _run(lambda settings: back_up(settings, file))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Set aside the database and keys that the data folder has.")
def restore(file: Path, replace: bool) -> None:
    """Restore a backup to the data folder, or to the empty database at LOCUM_DATABASE_URL."""
    from locum.upkeep.restore import restore

    _run(lambda settings: restore(settings, file, replace=replace))


@click.command()
def setup() -> None:
    """Fetch now whatever Locum would download later under these settings."""
    from locum.upkeep.setup import fetch_everything

    _run(fetch_everything)
