"""The long checks behind docs/reliability.md: `make chaos`, or `make chaos ARGS=--help`."""

import logging
import resource
import tempfile
from pathlib import Path

import click
import uvloop

from tests.chaos.driver import chaos_round, without_epoch_guard
from tests.chaos.load import MB, many_streams, many_turns

_MOST_MEMORY = 500 * MB
_MOST_GROWTH = 5 * MB
_UNGUARDED_ROUNDS = 4


@click.group(invoke_without_command=True)
@click.pass_context
def main(context):
    """Without a command: `faults`, then `unguarded`."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("chaos").setLevel(logging.INFO)
    # Our own database watch and the scripted model would report every fault that we cause.
    for name in ("locum", "aiohttp.server"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    if context.invoked_subcommand is None:
        context.invoke(faults)
        context.invoke(unguarded)


def _folder():
    return Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))


def _verdict(is_met, claim):
    if not is_met:
        raise click.ClickException(f"Not met: {claim}.")
    click.echo(f"Met: {claim}.")


@main.command()
@click.option("--seed", default=1)
@click.option("--runs", default=2000)
@click.option("--lease", default=2.0, help="LOCUM_LEASE_SECONDS for the replicas.")
def faults(seed, runs, lease):
    """Mixed work on three replicas, while they and Postgres are killed, paused and restarted."""
    counts, found = uvloop.run(chaos_round(_folder(), seed=seed, runs=runs, faults=18, lease=lease))
    for name, count in sorted(counts.items()):
        click.echo(f"{count:>8,}  {name}")
    click.echo("\n".join(found))
    _verdict(not found, "nothing was lost, doubled or left behind")


@main.command()
@click.option("--seed", default=1)
def unguarded(seed):
    """Checks the checker: pauses replicas that run from a copy of the source without the epoch guard."""
    options = {"runs": 0, "faults": 8, "lease": 2, "kinds": ["pause"], **without_epoch_guard(_folder())}
    # A replica that wakes may learn of its loss before it writes, so a round can pass by luck.
    for attempt in range(_UNGUARDED_ROUNDS):
        _, found = uvloop.run(chaos_round(_folder(), seed=seed + attempt, **options))
        if spoilt := [line for line in found if line.startswith(("doubled answer", "wrong answer"))]:
            break
    click.echo("\n".join([f"{len(found)} violations", *spoilt[:3]]))
    _verdict(spoilt, "the checker fails without the epoch guard")


@main.command()
@click.option("--count", default=1000)
def streams(count):
    """Memory with many streams at once on one process, their tokens 50 ms apart."""
    most, peak, batch = uvloop.run(many_streams(_folder(), count))
    click.echo(f"{most:,} streams at once, {batch:.1f} tokens a write, {peak / MB:.0f} MB at the peak")
    _verdict(most == count and peak < _MOST_MEMORY, f"{count:,} streams in under {_MOST_MEMORY // MB} MB")


@main.command()
@click.option("--count", default=100_000, type=click.IntRange(100))
def turns(count):
    """Memory over many turns on one process, and what each turn costs."""

    async def measure():
        sizes = []
        async for done, size, costs in many_turns(_folder(), count):
            sizes.append(size)
            each = ", ".join(f"{cost:.2f} {name}" for name, cost in costs.items())
            click.echo(f"{done:>8,} turns  {size / MB:.1f} MB  a turn: {each}")
        return sizes

    sizes = uvloop.run(measure())
    _verdict(
        max(sizes) - sizes[0] < _MOST_GROWTH, f"under {_MOST_GROWTH // MB} MB of growth after the first tenth"
    )


main()
