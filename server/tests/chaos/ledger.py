"""What the clients of a chaos round were told. The checker holds the database to it."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Ledger:
    threads: set = field(default_factory=set)
    deleted_threads: set = field(default_factory=set)
    # By id: the thread and text of each message that was accepted, or that a stream showed as completed.
    messages: dict = field(default_factory=dict)
    # By run id: its thread, each ending that it was seen to have, and the output that it accepted.
    runs: dict = field(default_factory=dict)
    endings: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    cancelled: set = field(default_factory=set)
    # The files that a vector store accepted, each with a word that only it contains.
    files: dict = field(default_factory=dict)
    # What a client saw and no client should.
    surprises: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
