"""The benchmarks run, at toy sizes and with no peer. Their timings mean nothing here."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.servers.base import checked


def test_a_small_run_prints_its_figures():
    sizes = ["--rounds=1", "--seconds=0.3", "--at-once=2", "--samples=2", "--history=4"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks", "turns", "first_token", *sizes, "--peers"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "Turns per CPU second, 2 at once" in run.stdout
    assert "4 earlier messages" in run.stdout


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        (Row("", {"Locum": 60, "A": 10, "B": 20}, (">=", 5), "highest"), "60 10 20 3x >= 5x MISS"),
        (Row("", {"Locum": 2, "A": 10, "B": 20}, ("<=", 0.25), "lowest"), "2 10 20 0.2x <= 0.25x pass"),
        (Row("", {"Locum": 2}, ("<=", 0.25), "lowest"), "2"),
        (Row("", 7, ("<", 6)), "7 < 6 MISS"),
    ],
)
def test_locum_is_judged_against_the_best_peer(row, cells):
    assert row.line(["Locum", "A", "B"]).split() == cells.split()


async def test_an_answer_that_is_cut_short_is_refused():
    async def answer():
        yield "1"
        yield " one"

    with pytest.raises(BenchmarkError, match="not what the model said"):
        await checked(answer(), [" one", " two"])
