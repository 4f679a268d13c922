"""The server under test."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.model import ScriptedModel


@dataclass(frozen=True)
class Target:
    url: str
    key: str
    model: str
    scripted: ScriptedModel | None = None
    """The model behind the server, when the suite started both."""
    certificates: Path | None = None
    """What clients must trust, when the suite made the server's certificate."""
