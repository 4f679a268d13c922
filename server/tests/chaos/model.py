"""A model whose answers show which request they came from, so that a mixed or doubled one stands out."""

import asyncio
import itertools
import re
from collections import deque

from tests.support.model import DROP, Gate, calls, refuses, says, text_of

WORDS = 8
_WORD = re.compile(r" (\d+)\.(\d+)")


class Pause(Gate):
    def __init__(self, seconds):
        self._seconds = seconds

    async def pass_through(self):
        await asyncio.sleep(self._seconds)


def forget_requests(model):
    model.requests = model.headers = deque(maxlen=0)


def unreliable(chance):
    """A behaviour for `ScriptedModel`: it repeats the question or the tool's output, then numbers words."""
    requests = itertools.count()

    def behaviour(request):
        last, number, luck = request["messages"][-1], next(requests), chance.random()
        pause = Pause(chance.uniform(0, 0.15))
        if luck < 0.02:
            return chance.choice([refuses(429, "Slow down"), refuses(503, "Loading"), says(DROP)])
        if request.get("tools") and last["role"] != "tool":
            return calls(("weather", {"city": "Paris"}), before=[pause])
        items = [text_of(last) + ":"]
        for place in range(WORDS):
            items += [pause, DROP if luck > 0.98 and place == WORDS // 2 else f" {number}.{place}"]
        return says(*items)

    return behaviour


def read_answer(text):
    """What it answers and how many words it has, or None if it is not the start of a single answer."""
    subject, _, rest = text.partition(":")
    words = _WORD.findall(rest)
    expected = "".join(f" {words[0][0]}.{place}" for place in range(len(words)))
    return (subject, len(words)) if rest == expected else None
