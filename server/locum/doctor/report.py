"""Runs every trial, and prints the table."""

from contextlib import AsyncExitStack

from rich.console import Console
from rich.table import Table
from rich.text import Text

from locum.doctor.findings import Finding, finding
from locum.doctor.models import try_model
from locum.doctor.storage import try_database, try_embedder
from locum.domain.common import DEFAULT_PROJECT
from locum.domain.errors import LocumError
from locum.embedded.starter import with_models
from locum.models.catalog import Catalog
from locum.models.opening import open_models
from locum.settings import Settings

# A hosted service lists dozens of models, and bills for each trial.
_MOST_LISTED = 5
_COLOURS = {"ok": "green", "note": "yellow", "failed": "red"}


async def examine(settings: Settings, names: list[str]) -> list[Finding]:
    findings = [
        await finding("database", "reachable", try_database(settings)),
        await finding("embedder", "embeds", try_embedder(settings)),
    ]
    try:
        async with AsyncExitStack() as stack:
            settings, starter = await with_models(settings, stack)
            catalog = await stack.enter_async_context(
                open_models(settings, starter.ready if starter else None)
            )
            await _examine_models(catalog, names, findings)
    except LocumError as error:
        findings.append(Finding.of_failure("models", "reachable", error))
    return findings


async def _examine_models(catalog: Catalog, names: list[str], findings: list[Finding]) -> None:
    await catalog.names()
    if not names:
        findings += [
            Finding.of_failure(f"back end {source.name}", "lists models", source.problem)
            for source in catalog.sources
            if source.problem
        ]
        listed = catalog.chat_names()
        if not listed and any(source.problem for source in catalog.sources):
            return
        names = [await catalog.default_name(), *catalog.declared]
        if len(listed) <= _MOST_LISTED:
            names += listed
        elif others := len({*listed} - {*names}):
            advice = f"{others} more are listed. To check one: locum doctor NAME"
            findings.append(Finding("models", "skipped", "note", advice))
    tried = set()
    for name in names:
        await catalog.check(name, DEFAULT_PROJECT)
        served = await catalog.locate(name, DEFAULT_PROJECT)
        if served not in tried:
            tried.add(served)
            findings += await try_model(name, served)


def show(findings: list[Finding]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("Part", "Check", "Result", "Details, and the fix"):
        table.add_column(heading, overflow="fold")
    for subject, check, verdict, detail in findings:
        table.add_row(Text(subject), check, Text(verdict, _COLOURS[verdict]), Text(detail))
    Console().print(table)
