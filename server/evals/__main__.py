"""`make eval`. Prints each wrong case as it happens, and then a table."""

import asyncio
import time
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import click
from openai import AsyncOpenAI

from evals import development, held_out, servers
from evals.cases import Kind, Suite
from evals.playing import Player, Result

_SERVERS = {"ollama": servers.ollama, "llama-server": servers.llama_server}
_SIZES = ("1.7B", "360M")
_SWITCH = ("on", "off")
_KINDS = get_args(Kind)
_TARGET = 0.9


@click.command()
@click.option("--server", "hosts", multiple=True, type=click.Choice(list(_SERVERS)), default=list(_SERVERS))
@click.option("--model", "sizes", multiple=True, type=click.Choice(_SIZES), default=_SIZES)
@click.option("--with-help", "switches", multiple=True, type=click.Choice(_SWITCH), default=_SWITCH)
@click.option("--development", "is_tuning", is_flag=True, help="Use the cases that are meant for tuning.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(_KINDS), default=_KINDS)
@click.option("--every", default=1, type=click.IntRange(1), help="Take only every nth case.")
def main(
    hosts: list[str], sizes: list[str], switches: list[str], is_tuning: bool, kinds: list[str], every: int
) -> None:
    """Exits with 1 if the 1.7B model, with help, is under 90% right or any of its calls is invalid."""
    warnings.simplefilter("ignore", DeprecationWarning)
    suites = (development if is_tuning else held_out).SUITES
    suites = [replace(suite, cases=[c for c in suite.cases if c.kind in kinds][::every]) for suite in suites]
    if not asyncio.run(_measure(hosts, sizes, switches, suites)):
        raise SystemExit("The target is not met.")


async def _measure(hosts: list[str], sizes: list[str], switches: list[str], suites: list[Suite]) -> bool:
    headings = ["Server", "Model", "Help", "Right", *map(str.title, _KINDS), "Valid calls", "Seconds a case"]
    rows, is_met = [headings, ["---"] * len(headings)], True
    with TemporaryDirectory() as scratch:
        for host, size in product(hosts, sizes):
            async with (
                _SERVERS[host](f"HuggingFaceTB/SmolLM2-{size}-Instruct", Path(scratch)) as (model_url, name),
                servers.locum(model_url, name, Path(scratch)) as url,
                AsyncOpenAI(base_url=url, api_key=servers.KEY) as client,
            ):
                for switch in switches:
                    print(f"\n{host}, {size}, help {switch}", flush=True)
                    began = time.monotonic()
                    results = await _play(client, switch, suites)
                    seconds = (time.monotonic() - began) / len(results)
                    rows.append([host, size, switch, *_scores(results), f"{seconds:.1f}"])
                    print(*rows[-1], sep=" | ", flush=True)
                    is_met &= (size, switch) != ("1.7B", "on") or _meets_target(results)
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")
    return is_met


async def _play(client: AsyncOpenAI, model: str, suites: list[Suite]) -> list[Result]:
    results = []
    for suite in suites:
        tools = [{"type": "function", "function": function} for function in suite.functions]
        assistant = await client.beta.assistants.create(
            model=model, instructions=suite.instructions, tools=tools
        )
        for case in suite.cases:
            results.append(result := await Player(client, suite, assistant.id).play(case))
            if result.fault:
                print(f"  {result.question} -> {result.fault[:160]}", flush=True)
    return results


def _scores(results: list[Result]) -> list[str]:
    groups = [results, *([result for result in results if result.kind == kind] for kind in _KINDS)]
    calls = sum(result.calls for result in results)
    valid = calls - sum(result.invalid_calls for result in results)
    return [*(f"{sum(not r.fault for r in group)}/{len(group)}" for group in groups), f"{valid}/{calls}"]


def _meets_target(results: list[Result]) -> bool:
    right = sum(not result.fault for result in results)
    return right >= _TARGET * len(results) and not any(result.invalid_calls for result in results)


main()
