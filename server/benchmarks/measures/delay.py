"""How long one client waits, beyond what the model takes."""

import time
import warnings
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

import numpy as np
import openai

from benchmarks.bench import Bench, medians
from benchmarks.client import KEY
from benchmarks.processes import BenchmarkError
from benchmarks.report import Row
from benchmarks.script import Question
from benchmarks.servers.base import Server, ask_model, checked
from benchmarks.servers.locum import Locum

# Each turn lengthens its thread, so a thread with a history serves only so many.
_TURNS_A_THREAD = 10
_DIRECT = "direct"


async def first_token(bench: Bench) -> AsyncIterator[Row]:
    """From sending the message to the first token, less the same for the model when asked directly."""
    histories = ((0, "fresh thread"), (bench.sizes.history, f"{bench.sizes.history} earlier messages"))
    async with bench.side_by_side(Server) as servers:
        for earlier, case in histories:
            trials = {each.name: partial(_waits, bench, each, earlier) for each in servers}
            trials[_DIRECT] = partial(_direct_waits, bench, earlier)
            waits = await bench.rounds(trials)
            direct = float(np.median(waits.pop(_DIRECT)))
            p50 = {name: 1000 * (wait - direct) for name, wait in medians(waits, median).items()}
            # One round has too few samples for a p99.
            p99 = {name: 1000 * (float(np.percentile(found, 99)) - direct) for name, found in waits.items()}
            yield Row(f"Added before the first token, {case}, p50, ms", p50, ("<=", 0.25), "lowest")
            yield Row("  p99, ms", p99, ("<=", 0.25), "lowest")


async def polling(bench: Bench) -> AsyncIterator[Row]:
    """The official SDK's `create_and_poll`, on runs of many lengths, timed from the model's last token."""
    warnings.filterwarnings("ignore", "The Assistants API|deprecated$", DeprecationWarning)
    delays = []
    async with bench.fresh(Locum) as locum, openai.AsyncOpenAI(base_url=locum.http.url, api_key=KEY) as sdk:
        for count in np.linspace(1, 50, 1 + max(bench.sizes.samples // 4, 1), dtype=int).tolist():
            question = Question(count, pause_ms=20)
            thread = await locum.new_thread([{"role": "user", "content": str(question)}])
            run = await sdk.beta.threads.runs.create_and_poll(
                thread_id=thread, assistant_id=await locum.assistant()
            )
            delays.append(time.time() - (await bench.model.get("/status"))["answered_at"])
            answer = (await locum.http.get(f"/threads/{thread}/messages"))["data"][0]["content"][0]["text"]
            if (run.status, answer["value"]) != ("completed", "1" + "".join(bench.language.answer(question))):
                raise BenchmarkError(f"The polled run is {run.status}, with the answer {answer}.")
    yield Row("create_and_poll returns after the run's end, p50, ms", 1000 * median(delays[1:]), ("<=", 100))
    yield Row("  at worst, ms", 1000 * max(delays[1:]), ("<=", 100))


async def _waits(bench: Bench, server: Server, earlier: int) -> list[float]:
    waits = []
    for sample in range(bench.sizes.samples):
        position = sample % _TURNS_A_THREAD if earlier else 0
        if position == 0:
            thread = await server.new_thread(history := bench.language.history(earlier))
        reply = await server.turn(Question(), thread)
        if reply.messages_read != len(history) + 2 * position + 1:
            raise BenchmarkError(f"{server.name} sent the model {reply.messages_read} messages, not all.")
        waits.append(reply.first_token_seconds)
    return waits


async def _direct_waits(bench: Bench, earlier: int) -> list[float]:
    history = bench.language.history(earlier)
    questions = [Question() for _ in range(bench.sizes.samples)]
    replies = [
        await checked(ask_model(bench.model, history, str(q)), bench.language.answer(q)) for q in questions
    ]
    return [reply.first_token_seconds for reply in replies]
