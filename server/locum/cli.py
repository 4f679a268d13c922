"""The `locum` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import os
from pathlib import Path

import click

from locum.admin.commands import keys, projects
from locum.doctor.command import doctor
from locum.domain.errors import SetupError
from locum.moving.commands import export, import_
from locum.upkeep.commands import backup, restore, setup


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except SetupError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="locum")
def main() -> None:
    """A self-hosted server for the Assistants API. Settings are LOCUM_* environment variables."""


main.add_command(doctor)
main.add_command(keys)
main.add_command(projects)
main.add_command(import_)
main.add_command(export)
main.add_command(backup)
main.add_command(restore)
main.add_command(setup)


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8570, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one."
)
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1, 256), help="Server processes."
)
def serve(host: str, port: int, workers: int) -> None:
    """Start the server, with a database and a model unless the settings name them."""
    from locum.settings import likely_typos, read_settings

    for unknown, known in likely_typos(os.environ).items():
        click.echo(f"Warning: {unknown} is not a setting. Did you mean {known}?", err=True)
    settings = read_settings(os.environ)

    from locum.serving import logs
    from locum.serving.main import serve
    from locum.telemetry.sharing import shared_metrics

    logs.configure(settings)
    with shared_metrics(workers):
        serve(settings, host, port, workers)


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--store", help="The id of a vector store. By default the folder has one of its own.")
@click.option("--url", help="The base URL of a server elsewhere. Its key goes in LOCUM_API_KEY.")
@click.option("--prune", is_flag=True, help="Delete the files that are no longer in the folder.")
def ingest(folder: Path, store: str | None, url: str | None, prune: bool) -> None:
    """Load a folder into a vector store. Run it again to resume, or to pick up changes."""
    import asyncio

    from locum.ingest.command import ingest
    from locum.serving import logs
    from locum.settings import read_settings

    logs.configure()
    if not asyncio.run(ingest(read_settings(os.environ), folder, store, url, prune=prune)):
        raise SystemExit(1)
