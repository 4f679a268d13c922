from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from locum.agents.flows.addresses import Stop
from locum.agents.flows.plan import Plan
from locum.agents.flows.values import Names
from locum.domain.trace import Entry


@dataclass(frozen=True, slots=True)
class Scope:
    """One use of a flow, at one pass of each of the loops that it is in."""

    plan: Plan
    given: Names
    parent: Entry | None = None
    passes: tuple[int, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    history: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    finished: set[str] = field(default_factory=set)

    @property
    def names(self) -> Names:
        iteration = self.passes[-1] if self.passes else 1
        return {**self.given, **self.values, "history": self.history, "iteration": iteration}

    def entry(self, type: str, name: str, item: int | None = None) -> Entry:
        parent = self.parent
        prefix = f"{parent.id}/" if parent else ""
        return Entry(
            id=prefix + str(Stop(name, self.passes, item)),
            parent_id=(parent.id if parent else None)
            if item is None
            else prefix + str(Stop(name, self.passes)),
            type=type,
            name=name,
            iteration=[*(parent.iteration if parent else ()), *self.passes],
            index=item,
        )
