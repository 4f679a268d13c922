"""The command. It imports the rest when it runs, so that `locum --help` is instant."""

import os

import click


@click.command()
@click.argument("models", nargs=-1)
def doctor(models: tuple[str, ...]) -> None:
    """Check the database, the embedder and the models, or only the MODELS named, and say what to fix."""
    import asyncio

    from locum.doctor.report import examine, show
    from locum.settings import read_settings

    findings = asyncio.run(examine(read_settings(os.environ), list(models)))
    show(findings)
    if any(finding.verdict == "failed" for finding in findings):
        raise SystemExit(1)
