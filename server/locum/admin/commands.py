"""The commands. They import the rest when they run, so that `locum --help` is instant."""

import sys
from collections.abc import Callable
from typing import Any

import click

_NONE = "none"
_JSON = click.option("--json", "as_json", is_flag=True, help="Print what the admin API would give.")
_SETTINGS = (
    click.option("--model", "models", multiple=True, help="A model that it may use. Repeat it for more."),
    click.option("--upstream-key", metavar="BACKEND", help="Read its own key for this back end ('default')."),
    click.option("--remove-upstream-key", metavar="BACKEND", help="Go back to the server's key."),
    click.option("--requests-per-minute", metavar="N", help="In each server process."),
    click.option("--concurrent-runs", metavar="N", help="In each server process."),
    click.option("--storage", "storage_bytes", metavar="SIZE", help="For its files, such as 10GB."),
    click.option("--retention-days", metavar="N", help="How long its conversations are kept."),
    click.option("--disable/--enable", "disabled", default=None, help="Refuse its keys, and keep its data."),
)


def _number(name: str, text: str) -> int | None:
    from pydantic import ByteSize, TypeAdapter

    is_size = name == "storage_bytes"
    try:
        return (
            None if text == _NONE else int(TypeAdapter(ByteSize).validate_python(text) if is_size else text)
        )
    except ValueError:
        example = "a size such as 10GB" if is_size else "a whole number"
        raise click.UsageError(f"'{text}' should be {example}, or {_NONE}.") from None


def _with_settings(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SETTINGS):
        command = option(command)
    return command


def _fields(
    models: tuple[str, ...],
    upstream_key: str | None,
    remove_upstream_key: str | None,
    disabled: bool | None,
    **numbers: str | None,
) -> dict[str, Any]:
    """The options that were given, as the admin API takes them."""
    fields: dict[str, Any] = {name: _number(name, text) for name, text in numbers.items() if text is not None}
    if disabled is not None:
        fields["disabled"] = disabled
    if models:
        fields["models"] = None if models == (_NONE,) else list(models)
    upstream: dict[str, str | None] = {remove_upstream_key: None} if remove_upstream_key else {}
    if upstream_key:
        # As an argument, it would show in the list of processes and in the shell's history.
        key = click.prompt("Key", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
        upstream[upstream_key] = key.strip()
    return fields | {"upstream_keys": upstream}


@click.group()
def projects() -> None:
    """Keep teams apart, each with its own models and limits."""


@projects.command("create")
@click.argument("name")
@_with_settings
def create_project(name: str, **options: Any) -> None:
    """Make a project."""
    from locum.admin import actions

    actions.create_project(_fields(**options) | {"name": name})


@projects.command("set")
@click.argument("name")
@_with_settings
def update_project(name: str, **options: Any) -> None:
    """Change a project. The value `none` clears a setting."""
    from locum.admin import actions

    actions.update_project(name, _fields(**options))


@projects.command("list")
@_JSON
def list_projects(as_json: bool) -> None:
    """Show every project."""
    from locum.admin import actions

    actions.list_projects(as_json=as_json)


@click.group()
def keys() -> None:
    """Make, list, rotate and revoke API keys."""


@keys.command("create")
@click.option("--project", help="By default, the project named default.")
@click.option("--name", default="", help="To know it by.")
@click.option(
    "--role",
    default="member",
    show_default=True,
    type=click.Choice(["member", "admin", "gateway", "metrics"]),
)
@click.option("--inspect", "may_inspect", is_flag=True, help="Let it list threads and download documents.")
def create_key(**fields: Any) -> None:
    """Make a key and print it. It cannot be shown again."""
    from locum.admin import actions

    actions.create_key(fields)


@keys.command("list")
@click.option("--project", help="Only this project's.")
@_JSON
def list_keys(project: str | None, as_json: bool) -> None:
    """Show the keys, without their secrets."""
    from locum.admin import actions

    actions.list_keys(project, as_json=as_json)


@keys.command("rotate")
@click.argument("id")
@click.option("--grace", default=0, metavar="SECONDS", help="How long the old secret still works.")
def rotate_key(id: str, grace: int) -> None:
    """Give a key a new secret and print it."""
    from locum.admin import actions

    actions.rotate_key(id, {"grace_seconds": grace})


@keys.command("revoke")
@click.argument("id")
def revoke_key(id: str) -> None:
    """End a key, on every replica."""
    from locum.admin import actions

    actions.revoke_key(id)
