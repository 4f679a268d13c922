"""What the commands do. They go straight to the database, and running servers notice within a second."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import click
import msgspec
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from locum.api import parsing
from locum.api.project_changes import project_changes
from locum.domain.common import DEFAULT_PROJECT, Listing
from locum.domain.errors import RequestError
from locum.domain.projects import Key, NewKey, NewProject, Project, Rotation
from locum.embedded.secret_key import with_secret_key
from locum.services.projects import Projects
from locum.settings import read_settings
from locum.store import keys, projects
from locum.store.database import Database
from locum.store.reaching import reached_database
from locum.vault import Vault

T = TypeVar("T")
Fields = dict[str, Any]


def create_project(fields: Fields) -> None:
    seals = any(fields["upstream_keys"].values())
    _show_projects([_run(lambda _, service: service.create(parsing.parse(fields, NewProject)), seals=seals)])


def update_project(name: str, fields: Fields) -> None:
    seals = any(fields["upstream_keys"].values())
    _show_projects([_run(lambda _, service: service.update(name, project_changes(fields)), seals=seals)])


def list_projects(*, as_json: bool) -> None:
    found = _run(lambda db, _: projects.every(db))
    _show_json(found) if as_json else _show_projects(found)


def create_key(fields: Fields) -> None:
    _show_secret(_run(lambda _, service: service.create_key(parsing.parse(fields, NewKey), DEFAULT_PROJECT)))


def list_keys(project: str | None, *, as_json: bool) -> None:
    found = _run(lambda _, service: service.list_keys(project))
    _show_json(found) if as_json else _show_keys(found)


def rotate_key(id: str, fields: Fields) -> None:
    _show_secret(_run(lambda db, _: keys.rotate(db, id, parsing.parse(fields, Rotation).grace_seconds)))


def revoke_key(id: str) -> None:
    _run(lambda db, _: keys.delete(db, id))
    click.echo(f"Revoked {id}.", err=True)


def _run(work: Callable[[Database, Projects], Awaitable[T]], *, seals: bool = False) -> T:
    async def connected() -> T:
        settings = read_settings(os.environ)
        if not settings.database_url and not settings.data_folder.exists():
            click.echo(f"Making a new database in {settings.data_folder} (LOCUM_DATA_DIR).", err=True)
        async with reached_database(settings) as db:
            vault = Vault(with_secret_key(settings).secret_key if seals else None)
            return await work(db, Projects(db, vault, settings))

    try:
        return asyncio.run(connected())
    except RequestError as error:
        raise click.ClickException(str(error)) from None


def _show_secret(key: Key) -> None:
    """Alone on standard output, for scripts."""
    click.echo(f"{key.id} ({key.role}). Keep this secret, which cannot be shown again:", err=True)
    click.echo(key.secret)


def _show_json(found: list[Any]) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(Listing(found))))


def _show_keys(found: list[Key]) -> None:
    rows = [
        (key.id, key.project, key.name, key.role, "yes" if key.may_inspect else "no", f"…{key.hint}")
        for key in found
    ]
    _show_table(("Id", "Project", "Name", "Role", "Inspects", "Secret"), rows)


def _show_projects(found: list[Project]) -> None:
    rows = [
        (
            each.name + (" (disabled)" if each.disabled else ""),
            ", ".join(each.models or ["all"]),
            ", ".join(each.upstream_keys),
            each.requests_per_minute,
            each.concurrent_runs,
            " of ".join(decimal(n) for n in (each.stored_bytes, each.storage_bytes) if n is not None),
            each.retention_days,
        )
        for each in found
    ]
    _show_table(("Project", "Models", "Own keys", "Requests/min", "Runs", "Storage", "Days kept"), rows)


def _show_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell or "-")) for cell in row))
    # An id that was cut to fit could not be copied.
    Console(width=1000).print(table)
