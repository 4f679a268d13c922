"""What a run has done so far. This is all that its checkpoint holds; the thread stays in its tables."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from msgspec import DecodeError, Struct, convert
from msgspec.json import decode

from locum.agents.transcript import Group, calls_with_results, shortened
from locum.domain.runs import FunctionCall, Outcome
from locum.tools.file_search import Manner, Passage, for_the_model

# Who answers a call: file_search, the sandbox, a server tool, or the client.
Kind = Literal["search", "code", "server", "function"]

# Logs and JSON take more tokens than prose.
_RESULT_BYTES_A_TOKEN = 2


class Call(Struct, omit_defaults=True):
    id: str
    name: str
    arguments: str
    kind: Kind = "function"
    output: str | None = None
    passages: list[Passage] = []
    # The id under which the client is asked to approve the call, until it has answered.
    approval_id: str | None = None
    # What its code made: figures, and files by path.
    images: list[str] = []
    files: dict[str, str] = {}

    @property
    def is_search(self) -> bool:
        return self.kind == "search"

    def argument(self, name: str) -> str:
        """Of a tool of ours that takes one string."""
        try:
            return str(decode(self.arguments, type=dict[str, object]).get(name, ""))
        except DecodeError:
            return self.arguments

    def result(self, tokens: int, manner: Manner) -> str | None:
        """Only a client's own outputs are never cut to fit."""
        if self.is_search:
            return for_the_model(self.passages, tokens, manner)
        if self.kind == "function":
            return self.output
        return shortened(self.output or "", tokens * _RESULT_BYTES_A_TOKEN)

    def as_function(self, output: str | None = None) -> FunctionCall:
        return FunctionCall(self.id, Outcome(self.name, self.arguments, output))


class Round(Struct):
    """One reply of the model that called tools, with their results."""

    said: str
    calls: list[Call]

    def open_calls(self, kind: Kind) -> list[Call]:
        return [c for c in self.calls if c.kind == kind and c.output is None and not c.approval_id]

    def as_messages(self, passage_tokens: int, manner: Manner) -> Group:
        each = passage_tokens // max(sum(call.kind != "function" for call in self.calls), 1)
        results = [call.as_function(call.result(each, manner)) for call in self.calls]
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
