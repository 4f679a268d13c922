import asyncio

from hypothesis import given
from hypothesis import strategies as st

from locum.agents.prompt import Meter, fit


class OneTokenAByte:
    async def count(self, texts):
        return [len(text) for text in texts]


def pair(name, size):
    call = {"id": name, "function": {"name": "f", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": "x" * size},
    ]


@given(
    past=st.lists(st.tuples(st.sampled_from(["user", "assistant", "pair"]), st.integers(0, 80)), max_size=20),
    rounds=st.lists(st.integers(0, 80), max_size=4),
    budget=st.integers(0, 1000),
    page=st.integers(1, 5),
)
def test_a_prompt_keeps_its_essentials_and_then_the_newest_whole_groups(past, rounds, budget, page):
    question = [{"role": "user", "content": "Question"}]
    earlier = [
        pair(f"old{at}", size) if kind == "pair" else [{"role": kind, "content": f"{at} " + "x" * size}]
        for at, (kind, size) in enumerate(past)
    ]
    newest_first = [question, *reversed(earlier)]
    current = [pair(f"new{at}", size) for at, size in enumerate(rounds)]

    async def pages():
        for start in range(0, len(newest_first), page):
            yield newest_first[start : start + page]

    meter = Meter(OneTokenAByte(), 1.0)
    prompt = asyncio.run(
        fit("Rules", [], pages(), current, preface="", meter=meter, budget=budget, count_above=budget)
    )

    def messages(kept_past, kept_rounds):
        groups = [*earlier[len(earlier) - kept_past :], question, *current[len(current) - kept_rounds :]]
        return [{"role": "system", "content": "Rules"}, *(message for group in groups for message in group)]

    least = min(len(current), 1)
    allowed = [messages(0, n) for n in range(least, len(current) + 1)]
    allowed += [messages(n, len(current)) for n in range(len(earlier) + 1)]
    assert prompt.messages in allowed
    assert prompt.size <= budget or prompt.messages == allowed[0]
    if asyncio.run(meter.sizes([allowed[-1]]))[0] <= budget - 100:
        assert prompt.messages == allowed[-1]
