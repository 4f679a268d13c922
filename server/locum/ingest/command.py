from pathlib import Path

import click
import openai

from locum.domain.errors import SetupError
from locum.ingest.connecting import connected
from locum.ingest.loading import Load, Outcome, reason, store_for
from locum.settings import Settings

_USAGE = """
Vector store: {store_id}

To let an assistant search it:

assistant = client.beta.assistants.create(
    model="gpt-4o",
    tools=[{{"type": "file_search"}}],
    tool_resources={{"file_search": {{"vector_store_ids": ["{store_id}"]}}}},
)"""


async def ingest(
    settings: Settings, folder: Path, store_id: str | None, url: str | None, *, prune: bool
) -> bool:
    """Says whether every file made it."""
    async with connected(settings, url) as client:
        try:
            store_id = store_id or await store_for(client, folder)
            outcome = await Load(client, folder, store_id).run(prune=prune)
        except openai.APIStatusError as refusal:
            raise SetupError(reason(refusal)) from None
        except openai.APIConnectionError:
            raise SetupError(
                "The server cannot be reached. Once it is back, the same command goes on from here."
            ) from None
    click.echo(_summary(outcome))
    click.echo(_USAGE.format(store_id=store_id))
    return not outcome.failures


def _summary(outcome: Outcome) -> str:
    lines = [
        f"{outcome.added:,} added, {outcome.replaced:,} replaced, {outcome.unchanged:,} unchanged, "
        f"{outcome.removed:,} removed, {len(outcome.failures):,} failed."
    ]
    if outcome.unsupported:
        lines.append(f"Skipped, since their types cannot be searched: {outcome.unsupported:,}.")
    if outcome.left_over:
        lines.append(
            f"In the store but no longer in the folder: {outcome.left_over:,}. --prune deletes them."
        )
    if outcome.failures:
        lines.append("\nFailed:")
        lines += [f"  {_printable(name)}: {cause}" for name, cause in sorted(outcome.failures.items())]
    return "\n".join(lines)


def _printable(name: str) -> str:
    """A name must not be able to steer the terminal."""
    return name if name.isprintable() else repr(name)
