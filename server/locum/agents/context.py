"""What a graph is given to work with, and how it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from locum.agents.facilities import Facilities
from locum.agents.tracing import Trace
from locum.domain.common import Usage
from locum.domain.runs import Claim, CodeCall, CodeImage, CodeLogs, SearchCall
from locum.domain.threads import MessageCut
from locum.tools.code_interpreter import Session
from locum.tools.file_search import FileSearch


class Output(Protocol):
    """Knows nothing of the protocol that the client speaks."""

    @property
    def is_watched(self) -> bool:
        """Whether anyone reads the text as it comes."""

    @property
    def is_speaking(self) -> bool:
        """Whether a message is open."""

    @property
    def spoken(self) -> str:
        """The open message's text so far."""

    async def write(self, pieces: list[str]) -> None:
        """Adds text to the answer, beginning a message if none is open."""

    def cite(self, marker: str, file_id: str) -> None:
        """Adds a marker to the open message, with its annotation."""

    def link(self, text: str, file_id: str) -> None:
        """Adds a `sandbox:` address to the open message, with its annotation."""

    def attach(self, images: Sequence[str], files: Sequence[str]) -> None:
        """Adds figures after the open message's text, and attaches files to it."""

    async def begin_code(self, calls: list[CodeCall]) -> None:
        """Opens a step, and stores it with the checkpoint. Call it only as a node begins."""

    def add_code_output(self, index: int, output: CodeLogs | CodeImage) -> None:
        """Adds to what a call of the open step has put out. Logs join the logs before them."""

    def end_code(self) -> None:
        """The step is stored with the next checkpoint."""

    def report_searches(self, searches: list[SearchCall]) -> None:
        """Adds a finished step. It is stored, and announced, with the next checkpoint."""

    async def save(self, *, always: bool = False) -> None:
        """Stores the checkpoint with the finished steps, if there are any. Call it only as a node begins."""

    def charge(self, model: str, usage: Usage) -> None:
        """Counts a model call. The next step to end reports it."""

    def charge_if_abandoned(self, model: str, usage: Usage) -> None:
        """For a call that broke off. A run that is handed over makes it again, with its caps untouched."""

    def end_message(self, cut: MessageCut | None = None) -> None:
        """Ends the open message, if any. It is stored with the next checkpoint."""


@dataclass(slots=True)
class Known:
    """What several nodes need from the thread, read by the first."""

    question: str | None = None
    file_search: FileSearch | None = None
    code_session: Session | None = None


@dataclass(frozen=True, slots=True)
class RunContext:
    facilities: Facilities
    claim: Claim
    output: Output
    trace: Trace
    known: Known = field(default_factory=Known)
