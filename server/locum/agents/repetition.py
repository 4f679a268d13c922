"""Notices a model that goes round in circles."""

from collections.abc import Callable, Hashable, Sequence

from locum.agents.rounds import Call, Round

MAX_ROUNDS = 200
MAX_SEARCH_ROUNDS = 5
# Asking again is how a model polls, so a few repeats are allowed, and more while the results change.
_REPEATS_WITH_SAME_RESULT = 3
_REPEATS = 12


def has_searched_enough(rounds: Sequence[Round]) -> bool:
    searches = [round_ for round_ in rounds if any(call.is_search for call in round_.calls)]
    return len(searches) >= MAX_SEARCH_ROUNDS or _repeats(searches, _what) > 0


def is_stuck(rounds: Sequence[Round]) -> bool:
    return (
        len(rounds) >= MAX_ROUNDS
        or _repeats(rounds, lambda call: (_what(call), call.output)) >= _REPEATS_WITH_SAME_RESULT
        or _repeats(rounds, _what) >= _REPEATS
    )


def _what(call: Call) -> Hashable:
    return call.name, "".join(call.arguments.split())


def _repeats(rounds: Sequence[Round], identity: Callable[[Call], Hashable]) -> int:
    """How many of the last rounds brought nothing new."""
    seen: set[Hashable] = set()
    count = 0
    for round_ in rounds:
        calls = {identity(call) for call in round_.calls}
        count = count + 1 if calls <= seen else 0
        seen |= calls
    return count
