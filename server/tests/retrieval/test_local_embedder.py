import asyncio
import subprocess
import sys
import time

import pytest

from locum.domain.tools import RankingOptions
from locum.retrieval.local_embedder import LocalEmbedder
from tests.retrieval.library import Library


async def test_meaning_is_found_without_shared_words(db, workers):
    library = await Library.open(db, LocalEmbedder(workers), workers)
    await library.add("leave", "Employees get thirty days of paid vacation each year.")
    await library.add("pump", "Prime the pump with water before starting its motor.")
    await library.add("zh", "请先关闭水泵再检查阀门。")
    assert (await library.files("staff holiday allowance"))[0] == "leave"
    assert await library.files("how to prime a pump", RankingOptions(score_threshold=0.4)) == ["pump"]
    for unrelated in ("Who painted that portrait?", "明天会下雨吗？"):
        assert await library.files(unrelated, RankingOptions(score_threshold=0.25)) == []


async def test_a_long_text_is_read_to_its_end(workers):
    start = "The committee met again and approved the minutes. " * 30
    volcano, bakery, query = await LocalEmbedder(workers).embed(
        [
            start + "Lava poured from the volcano. " * 20,
            start + "The bakery sells rye bread. " * 20,
            "eruption",
        ]
    )
    assert volcano @ query > bakery @ query + 0.1


async def test_a_query_does_not_wait_for_busy_workers(workers):
    embedder = LocalEmbedder(workers)
    [indexed] = await embedder.embed(["pump"])
    busy = [asyncio.create_task(workers.run(time.sleep, 100, timeout=200)) for _ in range(2)]
    [asked] = await embedder.embed_now(["pump"])
    assert not any(task.done() for task in busy)
    assert asked @ indexed == pytest.approx(1, abs=1e-4)
    for task in busy:
        task.cancel()
    await asyncio.wait(busy)


def test_an_idle_server_does_not_load_the_model_runtime():
    program = (
        "import sys, locum.retrieval.index, locum.retrieval.local_embedder;"
        "print([name for name in ('onnxruntime', 'tokenizers') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
