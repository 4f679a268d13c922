"""The commands. They import the rest when they run, so that `locum --help` is instant."""

import os
from pathlib import Path

import click

_PROJECT = click.option("--project", default="default", show_default=True, help="The project's name.")


@click.command("import")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@_PROJECT
@click.option(
    "--files",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with the files' contents. By default they are looked for in PATH.",
)
@click.option(
    "--order", type=click.Choice(["asc", "desc"]), help="How lists were saved, where all times tie."
)
@click.option(
    "--from", "url", metavar="URL", help="Copy this server's files and stores. Key: LOCUM_FROM_KEY."
)
@click.option("--dry-run", is_flag=True, help="Check everything and change nothing.")
def import_(
    paths: tuple[Path, ...],
    project: str,
    folder: Path | None,
    order: str | None,
    url: str | None,
    dry_run: bool,
) -> None:
    """Bring in objects saved from the Assistants API, with their ids, order and times. Safe to repeat."""
    if not (paths or folder or url):
        raise click.UsageError("Name a file or a folder, or a server with --from.")
    key = os.environ.get("LOCUM_FROM_KEY", "").strip()
    if url and not (key and key.isascii() and key.isprintable()):
        raise click.UsageError("Set LOCUM_FROM_KEY to the key of the server at --from.")

    import asyncio

    from locum.moving.running import run_import
    from locum.serving import logs
    from locum.settings import read_settings

    logs.configure()
    settings, source = read_settings(os.environ), (url, key) if url else None
    job = run_import(
        settings, paths, project=project, folder=folder, order=order, source=source, is_dry=dry_run
    )
    if not asyncio.run(job):
        raise SystemExit(1)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@_PROJECT
def export(folder: Path, project: str) -> None:
    """Write a project's objects and files to a new FOLDER, in the form that `locum import` reads."""
    import asyncio

    from locum.moving.running import run_export
    from locum.serving import logs
    from locum.settings import read_settings

    logs.configure()
    asyncio.run(run_export(read_settings(os.environ), folder, project))
