from tests.chaos.driver import chaos_round
from tests.chaos.fleet import FAULTS


async def test_a_short_round_loses_nothing(tmp_path):
    # A hang takes seconds to notice, and has a test of its own.
    kinds = [kind for kind in FAULTS if kind != "hang_postgres"]
    counts, found = await chaos_round(tmp_path, seed=1, runs=50, faults=len(kinds), lease=2, kinds=kinds)
    assert found == []
    assert counts["completed runs"]
    assert counts["indexed files"]
