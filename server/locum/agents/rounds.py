"""What a run has done so far. This is all that its checkpoint holds; the thread stays in its tables."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from msgspec import Struct, convert

from locum.agents.transcript import Group, calls_with_results
from locum.domain.runs import FunctionCall, Outcome
from locum.tools.file_search import Manner, Passage, for_the_model


class Call(Struct):
    id: str
    name: str
    arguments: str
    is_search: bool = False
    output: str | None = None
    passages: list[Passage] = []

    def as_function(self, output: str | None = None) -> FunctionCall:
        return FunctionCall(self.id, Outcome(self.name, self.arguments, output))


class Round(Struct):
    """One reply of the model that called tools, with their results."""

    said: str
    calls: list[Call]

    def as_messages(self, passage_tokens: int, manner: Manner) -> Group:
        each = passage_tokens // max(sum(call.is_search for call in self.calls), 1)
        results = [
            call.as_function(for_the_model(call.passages, each, manner) if call.is_search else call.output)
            for call in self.calls
        ]
        return calls_with_results(results, self.said)


class State(TypedDict, total=False):
    """As plain data, so that a checkpoint loads without naming a class."""

    rounds: Annotated[list[dict[str, Any]], operator.add]
    # The round whose results are not all in.
    pending: dict[str, Any]
    query: str


def rounds_of(state: State) -> list[Round]:
    return convert(state.get("rounds", []), list[Round])


def passages_of(rounds: Sequence[Round]) -> list[Passage]:
    return [passage for round_ in rounds for call in round_.calls for passage in call.passages]
