"""What a graph is given to work with, and how it reports."""

from dataclasses import dataclass
from typing import Protocol

from locum.agents.facilities import Facilities
from locum.domain.common import Usage
from locum.domain.runs import Claim
from locum.domain.threads import MessageCut


class Output(Protocol):
    """Knows nothing of the protocol that the client speaks."""

    async def write(self, pieces: list[str]) -> None:
        """Adds text to the answer, beginning a message if none is open."""

    def charge(self, usage: Usage) -> None:
        """Counts a model call. The next step to end reports it."""

    def end_message(self, cut: MessageCut | None = None) -> None:
        """Ends the open message, if any. It is stored, and announced, with the next checkpoint."""


@dataclass(frozen=True, slots=True)
class RunContext:
    facilities: Facilities
    claim: Claim
    output: Output
