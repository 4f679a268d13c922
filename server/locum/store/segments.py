"""SQL for the segments of a search index, their postings, and the documents removed from them."""

from collections.abc import Iterable, Mapping, Sequence

import asyncpg
from msgspec import Struct
from msgspec.structs import astuple

from locum.store.database import Executor

_MERGE_LOCKS = int.from_bytes(b"segm")


class Listing(Struct, frozen=True):
    id: int
    size: int
    embedder: str


class PackedCatalog(Struct, frozen=True):
    passages: bytes
    owners: bytes
    sketches: bytes
    frequent: bytes


class Block(Struct, frozen=True):
    terms: list[int]
    bounds: list[int]
    postings: bytes


class TermPostings(Struct, frozen=True):
    """`pieces`, joined, are `sizes[n]` bytes from each `segments[n]`, a place in the list being searched."""

    segments: list[int]
    sizes: list[int]
    pieces: list[bytes | memoryview]

    def add(self, segment: int, entries: memoryview) -> None:
        self.segments.append(segment)
        self.sizes.append(len(entries))
        self.pieces.append(entries)


async def insert(
    tx: asyncpg.Connection,
    project: int,
    index: int,
    embedder: str,
    size: int,
    catalog: PackedCatalog,
    blocks: Iterable[Block],
) -> None:
    segment = await tx.fetchval(
        """INSERT INTO search_segments
            (project_id, index_id, embedder, size, passages, owners, sketches, frequent)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id""",
        *(project, index, embedder, size, *astuple(catalog)),
    )
    await tx.executemany(
        """INSERT INTO search_postings (project_id, segment_id, last_term, terms, bounds, postings)
        VALUES ($1, $2, $3, $4, $5, $6)""",
        ((project, segment, block.terms[-1], block.terms, block.bounds, block.postings) for block in blocks),
    )


async def delete(tx: Executor, project: int, ids: Sequence[int]) -> None:
    await tx.execute("DELETE FROM search_segments WHERE project_id = $1 AND id = ANY($2)", project, ids)


async def try_merge_lock(tx: Executor, index: int) -> bool:
    """Only the holder deletes the index's segments and removals. Nobody waits for it."""
    return bool(await tx.fetchval("SELECT pg_try_advisory_xact_lock($1, $2)", _MERGE_LOCKS, index % 2**31))


async def listings(db: Executor, project: int, indexes: Sequence[int]) -> list[Listing]:
    rows = await db.fetch(
        """SELECT id, size, embedder FROM search_segments
        WHERE project_id = $1 AND index_id = ANY($2) ORDER BY id""",
        project,
        indexes,
    )
    return [Listing(*row) for row in rows]


async def catalog(db: Executor, project: int, id: int) -> PackedCatalog:
    [row] = await db.fetch(
        "SELECT passages, owners, sketches, frequent FROM search_segments WHERE project_id = $1 AND id = $2",
        project,
        id,
    )
    return PackedCatalog(*row)


async def blocks(db: Executor, project: int, id: int) -> list[Block]:
    rows = await db.fetch(
        """SELECT terms, bounds, postings FROM search_postings
        WHERE project_id = $1 AND segment_id = $2 ORDER BY last_term""",
        project,
        id,
    )
    return [Block(*row) for row in rows]


async def postings(
    db: Executor, project: int, ids: Mapping[int, int], terms: Sequence[int]
) -> dict[int, TermPostings]:
    """`ids` has each segment's id by its place."""
    rows = await db.fetch(
        """
        SELECT term, found.* FROM unnest($3::bigint[]) term, LATERAL (
            SELECT array_agg(place) AS segments, array_agg(size),
                string_agg(substring(postings FROM start + 1 FOR size), '')
            FROM unnest($2::bigint[], $4::integer[]) AS segment (id, place),
            LATERAL (
                SELECT bounds, postings, array_position(terms, term) AS n FROM search_postings
                WHERE project_id = $1 AND segment_id = segment.id AND last_term >= term
                ORDER BY last_term LIMIT 1
            ) block,
            LATERAL (SELECT bounds[n] AS start, bounds[n + 1] - bounds[n] AS size) span
            WHERE n IS NOT NULL
        ) found WHERE segments IS NOT NULL
        """,
        *(project, [*ids.values()], terms, [*ids]),
    )
    return {term: TermPostings(places, sizes, [data]) for term, places, sizes, data in rows}


async def removals(db: Executor, project: int, indexes: Sequence[int]) -> list[int]:
    found = await db.fetchval(
        "SELECT array_agg(document_id) FROM search_removals WHERE project_id = $1 AND index_id = ANY($2)",
        project,
        indexes,
    )
    return found or []


async def add_removal(tx: Executor, project: int, index: int, document: int) -> None:
    await tx.execute(
        "INSERT INTO search_removals (project_id, index_id, document_id) VALUES ($1, $2, $3)",
        *(project, index, document),
    )


async def forget_removals(tx: Executor, project: int, index: int, documents: Sequence[int]) -> None:
    await tx.execute(
        "DELETE FROM search_removals WHERE project_id = $1 AND index_id = $2 AND document_id = ANY($3)",
        *(project, index, documents),
    )
