"""Puts in order the objects of one list that share a second, from the pages in which they were seen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

OLDEST_FIRST, NEWEST_FIRST, UNKNOWN = 1, -1, 0
# The chain of the objects that the database has already.
STORED = -1


class Sighting(NamedTuple):
    """One appearance of an object. Sightings come chain by chain, each in the order in which it was read."""

    id: str
    second: int
    number: int
    source: int
    line: int
    chain: int
    direction: int
    # The times of its neighbours in the chain.
    before: int | None
    after: int | None
    is_on_last_page: bool
    # Nobody ever saw it in a list, so any place within its second will do.
    is_loose: bool


@dataclass
class Undecided(Exception):
    sighting: Sighting


@dataclass
class _Stretch:
    """Neighbours in a chain."""

    sightings: list[Sighting]

    @property
    def first(self) -> Sighting:
        return self.sightings[0]

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(each.id for each in self.sightings))[:: self.first.direction or 1]

    @property
    def pull(self) -> int:
        """Below zero if it must begin the second, above if it must end it. Times outweigh `has_more`."""
        first, ends = self.first, [self.first.before, self.sightings[-1].after]
        older, newer = ([ends[0]], [ends[1]])[:: first.direction] if first.direction else (ends, ends)
        if any(time is not None and time < first.second for time in older):
            return -2
        if any(time is not None and time > first.second for time in newer):
            return 2
        return first.direction if first.is_on_last_page and ends[1] is None else 0


def oldest_first(sightings: Sequence[Sighting], *, trust_names: bool) -> list[str]:
    """Raises `Undecided` rather than guess. With `trust_names`, files follow the order of their names."""
    if len(sightings) == 1:
        return [sightings[0].id]
    stored = {each.id for each in sightings if each.chain == STORED}
    stretches = [s for s in _stretches(sightings) if s.first.chain == STORED or not stored.issuperset(s.ids)]
    for stretch in stretches:
        if len(stretch.ids) > 1 and not (stretch.first.direction or stretch.first.is_loose):
            raise Undecided(stretch.first)
    by_pull = defaultdict(list)
    for piece in _overlapping(stretches):
        by_pull[max((stretch.pull for stretch in piece), key=abs)].append(piece)
    ids = []
    for _, pieces in sorted(by_pull.items()):
        _check_comparable(pieces, trust_names)
        for piece in sorted(pieces, key=_place_as_read):
            ids += _joined(piece)
    return ids


def _stretches(sightings: Sequence[Sighting]) -> Iterator[_Stretch]:
    current: list[Sighting] = []
    for each in sightings:
        if current and (each.chain != current[-1].chain or each.before != each.second):
            yield _Stretch(current)
            current = []
        current.append(each)
    yield _Stretch(current)


def _overlapping(stretches: Sequence[_Stretch]) -> list[list[_Stretch]]:
    """Groups the stretches that are linked by the objects they share."""
    leaders = list(range(len(stretches)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    first_seen: dict[str, int] = {}
    for at, stretch in enumerate(stretches):
        for object_id in stretch.ids:
            leaders[leader(at)] = leader(first_seen.setdefault(object_id, at))
    pieces = defaultdict(list)
    for at, stretch in enumerate(stretches):
        pieces[leader(at)].append(stretch)
    return list(pieces.values())


def _check_comparable(pieces: list[list[_Stretch]], trust_names: bool) -> None:
    """Only their places in what was read are left to order these by."""
    firsts = [piece[0].first for piece in pieces if not piece[0].first.is_loose]
    in_one_file = len({first.source for first in firsts}) == 1
    if len(firsts) > 1 and not (all(first.direction for first in firsts) and (in_one_file or trust_names)):
        raise Undecided(firsts[1])


def _place_as_read(piece: list[_Stretch]) -> tuple[bool, int]:
    first = piece[0].first
    return first.chain == STORED, first.number * (first.direction or OLDEST_FIRST)


def _joined(piece: list[_Stretch]) -> list[str]:
    ids = list(dict.fromkeys(each for stretch in piece for each in stretch.ids))
    if len(piece) == 1:
        return ids
    graph: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(ids, ()))
    for stretch in piece:
        for earlier, later in pairwise(stretch.ids):
            graph.add(later, earlier)
    # Where pages contradict each other, the first one read is believed.
    with suppress(CycleError):
        return list(graph.static_order())
    return ids
