"""Decides which of the objects read are new, and the place of each in its list.

Lists sort by `seq`, which counts up from 1 for what is made here. An imported object gets a negative one,
made of its second and its rank in that second. So it falls in with earlier imports and comes before whatever
is made later, and only objects that were made here before it have to be renumbered.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import asyncpg

from locum.moving import kinds
from locum.moving.kinds import KINDS, Kind
from locum.moving.ordering import OLDEST_FIRST, STORED, Sighting, Undecided, oldest_first
from locum.moving.staging import BATCH_ROWS, IMPLIED, IMPLIED_CHAIN, WHOLE

_SECONDS = 2**32
_SECOND_BITS = 30
# Leaves room between two messages for the steps that a model is shown there.
_RANK_BITS = 9
_SHOWN = 5

# SQL: the second under which the row `t` is listed.
LISTED_AT = f"CASE WHEN t.seq < 0 THEN (t.seq >> {_SECOND_BITS}) + {_SECONDS} ELSE t.created_at END"

_IMPLY_THREADS = f"""
    INSERT INTO arrivals
        (number, chain, second, source, line, direction, quality, kind, id, list, scope, body)
    SELECT -min(number), {IMPLIED_CHAIN}, min(second), min(source), 0, 0, {IMPLIED}, $1, list, '', '',
        convert_to(json_build_object(
            'value', json_build_object(
                'id', list, 'created_at', min(second),
                'metadata', '{{}}'::json, 'tool_resources', '{{}}'::json
            ),
            'extras', json_build_object('is_stand_in', true)
        )::text, 'UTF8')
    FROM arrivals a
    WHERE kind = ANY($2) AND NOT EXISTS (SELECT FROM arrivals WHERE kind = $1 AND id = a.list)
    GROUP BY list
"""
_CREATE = """
    CREATE TEMPORARY TABLE chosen AS
        SELECT number, second, quality, kind, id, list, scope, link, true AS is_new FROM arrivals LIMIT 0;
    CREATE TEMPORARY TABLE places (
        seq bigint, second bigint, kind text COLLATE "C", id text COLLATE "C", list text COLLATE "C"
    );
    CREATE UNIQUE INDEX ON arrivals (number);
    ANALYZE arrivals, last_pages;
"""
# A tool step goes just before the next message of its run, or else at the end of its second.
_PLACE_STEPS = f"""
    WITH anchored AS (
        SELECT step.list, step.id, row_number() OVER backwards AS behind,
            min(coalesce(message.seq, step.seq | {2**_SECOND_BITS - 1})) OVER backwards AS anchor
        FROM places step
        LEFT JOIN links ON links.id = step.id
        LEFT JOIN places message ON (message.kind, message.id, message.second) = ($2, link, step.second)
        WHERE step.kind = $1
        WINDOW backwards AS (PARTITION BY step.list, step.second ORDER BY step.seq DESC)
    )
    UPDATE places SET seq = anchor - behind FROM anchored
    WHERE kind = $1 AND (places.list, places.id) = (anchored.list, anchored.id)
"""
_LINKS = """
    CREATE TEMPORARY VIEW links AS
    SELECT id, link FROM chosen WHERE kind = '{step}' AND is_new
    UNION ALL
    SELECT t.id, step_details -> 'message_creation' ->> 'message_id'
    FROM places JOIN steps t ON (t.project_id, t.id) = ({project}, places.id)
    WHERE kind = '{step}' AND type = 'message_creation'
"""


@dataclass
class Doubts:
    """The lists whose order neither the times nor the pages settle."""

    count: int = 0
    examples: list[tuple[Kind, Sighting]] = field(default_factory=list)


async def plan(db: asyncpg.Connection, project: int, order: int) -> Doubts:
    """Fills the tables `chosen` and `places`. `order` says how pages run where their times do not."""
    children = [kind.name for kind in KINDS.values() if kind.parent is kinds.THREAD]
    await db.execute("ANALYZE arrivals")
    await db.execute(_IMPLY_THREADS, kinds.THREAD.name, children)
    await db.execute(_CREATE)
    for kind in KINDS.values():
        await db.execute(_choosing(kind), project, kind.name)
    await db.execute("ANALYZE chosen")
    doubts = Doubts()
    for kind in KINDS.values():
        if kind.is_listed:
            await _place(db, project, kind, order, doubts)
    await db.execute("ANALYZE places")
    await db.execute(_LINKS.format(step=kinds.STEP.name, project=project))
    await db.execute(_PLACE_STEPS, kinds.STEP.name, kinds.MESSAGE.name)
    return doubts


def _choosing(kind: Kind) -> str:
    """Of equally good copies the last one read wins. What the project has already is left as it is."""
    key = "id, list" if kind.shares_id else "id"
    is_new = "t.id IS NULL"
    if kind is kinds.THREAD:
        is_new += f" OR (t.is_stand_in AND quality = {WHOLE})"
    stored_second = LISTED_AT if kind.is_listed else "t.created_at"
    return f"""
        INSERT INTO chosen
        SELECT number, CASE WHEN {is_new} THEN second ELSE {stored_second} END,
            quality, kind, best.id, list, scope, link, {is_new}
        FROM (
            SELECT DISTINCT ON ({key}) number, second, quality, kind, id, list, scope, link
            FROM arrivals WHERE kind = $2 ORDER BY {key}, quality DESC, number DESC
        ) best LEFT JOIN {kind.table.name} t ON {kind.same_as("best")}
    """


async def _place(db: asyncpg.Connection, project: int, kind: Kind, order: int, doubts: Doubts) -> None:
    places: list[tuple[object, ...]] = []
    doubted = None
    async with db.transaction():
        async for list_id, tied in _ties(db, project, kind, order):
            try:
                ids = oldest_first(tied, trust_names=bool(order))
            except Undecided as undecided:
                doubts.count += list_id != doubted
                if list_id != doubted and len(doubts.examples) < _SHOWN:
                    doubts.examples.append((kind, undecided.sighting))
                doubted = list_id
                continue
            second = tied[0].second
            start = (second - _SECONDS) << _SECOND_BITS
            for rank, object_id in enumerate(ids, 1):
                places.append((start + (rank << _RANK_BITS), second, kind.name, object_id, list_id))
            if len(places) >= BATCH_ROWS:
                await db.copy_records_to_table("places", records=places)
                places.clear()
        await db.copy_records_to_table("places", records=places)


async def _ties(
    db: asyncpg.Connection, project: int, kind: Kind, order: int
) -> AsyncIterator[tuple[str, list[Sighting]]]:
    of_thread = (kinds.MESSAGE, kinds.STEP)
    together = [each.name for each in (of_thread if kind in of_thread else (kind,))]
    arguments = project, kind.name, together, order
    list_id, tied = "", list[Sighting]()
    async for in_list, *fields in db.cursor(_sightings(kind), *arguments, prefetch=BATCH_ROWS):
        sighting = Sighting(*fields)
        if tied and (in_list, sighting.second) != (list_id, tied[0].second):
            yield list_id, tied
            tied = []
        list_id = in_list
        tied.append(sighting)
    if tied:
        yield list_id, tied


def _sightings(kind: Kind) -> str:
    """Of the seconds that gain objects, and of the stored objects that must be renumbered for them.

    A chain's direction comes from its own times, or else from the other chains of its list if they agree.
    """
    stored_list = f"t.{kind.parent_field}" if kind.parent else "''"
    in_scope = f"{stored_list} = scope"
    if kind is kinds.STEP:
        in_scope = "t.run_id = ANY(ARRAY(SELECT id FROM runs WHERE project_id = $1 AND thread_id = scope))"
    # The hosted API had no list of threads.
    is_loose = "true" if kind is kinds.THREAD else f"a.quality = {IMPLIED}"
    return f"""
        WITH spans AS (
            SELECT scope, min(second) AS oldest, max(second) AS newest FROM chosen
            WHERE kind = ANY($3) AND is_new GROUP BY scope
        ),
        seen AS (
            SELECT c.list, c.id, c.second, a.number, a.source, a.line, a.chain, a.direction AS declared,
                lag(c.second) OVER chain AS before, lead(c.second) OVER chain AS after,
                last_pages.chain IS NOT NULL AS is_last, {is_loose} AS is_loose, oldest, newest
            FROM chosen c JOIN spans USING (scope)
            JOIN arrivals a ON (a.kind, a.id, a.list) = (c.kind, c.id, c.list)
            LEFT JOIN last_pages ON last_pages.chain = a.chain
            WHERE c.kind = $2 WINDOW chain AS (PARTITION BY c.list, a.chain ORDER BY a.number)
        ),
        chains AS (
            SELECT *, CASE WHEN 3 * abs(sum(sign(second - before)) OVER chain)
                    >= sum(abs(sign(second - before))) OVER chain
                THEN nullif(sign(sum(sign(second - before)) OVER chain), 0) END AS own
            FROM seen WINDOW chain AS (PARTITION BY list, chain)
        ),
        directed AS (
            SELECT *, coalesce(
                own, nullif(declared, 0), nullif((min(own) OVER list + max(own) OVER list) / 2, 0),
                $4::integer
            )::integer AS direction
            FROM chains WINDOW list AS (PARTITION BY list)
        )
        SELECT list, id, second, number, source, line, chain, direction, before, after, is_last, is_loose
        FROM directed WHERE second BETWEEN oldest AND newest
        UNION ALL
        SELECT {stored_list}, t.id, {LISTED_AT}, t.seq, 0, 0, {STORED}, {OLDEST_FIRST}, {LISTED_AT}, NULL,
            false, true
        FROM spans JOIN {kind.table.name} t ON t.project_id = $1 AND {in_scope}
        WHERE {LISTED_AT} <= newest AND (t.seq > 0 OR {LISTED_AT} >= oldest) AND NOT EXISTS (
            SELECT FROM chosen c WHERE c.kind = $2 AND is_new AND (c.id, c.list) = (t.id, {stored_list})
        )
        ORDER BY list, second, chain, number
    """
