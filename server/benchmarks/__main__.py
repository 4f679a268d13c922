"""The command line: runs the chosen measures and prints each row as it is found."""

import argparse
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import fields
from pathlib import Path

import uvloop

from benchmarks.bench import Bench, Sizes, open_bench
from benchmarks.chart import chart
from benchmarks.measures import (
    chores,
    code,
    cost,
    delay,
    flows,
    footprint,
    lists,
    loading,
    moving,
    search,
    tools,
)
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row, heading
from benchmarks.servers.aegra import Aegra
from benchmarks.servers.base import Server
from benchmarks.servers.ogx import Ogx
from benchmarks.servers.relay import Relay
from locum.domain.errors import SetupError

Measure = Callable[[Bench], AsyncIterator[Row | str]]

PEERS: dict[str, type[Server]] = {"ogx": Ogx, "aegra": Aegra, "relay": Relay}
PARTS: dict[str, list[Measure]] = {
    "chat": [
        cost.turns,
        delay.first_token,
        cost.tokens,
        footprint.start,
        footprint.storage,
        delay.polling,
        tools.function_call,
        tools.file_search,
        cost.long_thread,
        lists.lists,
    ],
    "code": [code.code_call],
    "flows": [flows.flow_nodes, flows.flow_storage],
    "paths": [chores.chores, chores.command_line],
    "moving": [moving.import_and_export],
    "search": [search.quality, search.speed, search.scale, loading.ingest, loading.large_file],
}
CHOICES = PARTS | {measure.__name__: [measure] for part in PARTS.values() for measure in part}


def _parser() -> argparse.ArgumentParser:
    parts = (f"{name} ({', '.join(each.__name__ for each in part)})" for name, part in PARTS.items())
    parser = argparse.ArgumentParser("benchmarks", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("measures", nargs="*", default=list(PARTS), help="; ".join(parts))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="none for Locum alone")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the comparisons in")
    for size in fields(Sizes):
        option = f"--{size.name.replace('_', '-')}"
        parser.add_argument(option, type=type(size.default), default=size.default, **size.metadata)
    return parser


async def _run(measures: list[Measure], sizes: Sizes, peers: list[type[Server]]) -> list[Row]:
    rows = []
    async with open_bench(sizes, peers) as bench:
        names = [kind.name for kind in bench.kinds]
        print(heading(names), flush=True)
        for measure in measures:
            async for row in measure(bench):
                print(row if isinstance(row, str) else row.line(names), flush=True)
                rows += [row] if isinstance(row, Row) else []
    return rows


def main() -> None:
    parser = _parser()
    options = vars(parser.parse_args())
    chosen, peers = options.pop("measures"), [PEERS[name] for name in options.pop("peers")]
    chart_file = options.pop("chart")
    if unknown := set(chosen) - set(CHOICES):
        parser.error(f"no measure is called {unknown.pop()}. Choose from: {', '.join(CHOICES)}")
    if min(options.values()) <= 0:
        parser.error("sizes must be above zero")
    try:
        rows = uvloop.run(
            _run([measure for name in chosen for measure in CHOICES[name]], Sizes(**options), peers)
        )
    except* (BenchmarkError, SetupError) as errors:
        print(errors.exceptions[0], file=sys.stderr)
        sys.exit(1)
    if chart_file:
        chart_file.write_text(chart(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
