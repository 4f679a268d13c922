"""SQL for the passages of documents and for their vectors."""

from collections.abc import Iterable, Sequence

import asyncpg
from msgspec.json import encode
from pgvector import HalfVector

from locum.domain.search import Hit
from locum.store.database import Executor


async def insert(
    tx: asyncpg.Connection, project: int, document: int, passages: Iterable[tuple[str, int]]
) -> None:
    """Takes the text and the stride of each passage."""
    await tx.executemany(
        """INSERT INTO search_passages (project_id, document_id, position, text, stride)
        VALUES ($1, $2, $3, $4, $5)""",
        ((project, document, position, *passage) for position, passage in enumerate(passages)),
    )


async def insert_vectors(
    tx: asyncpg.Connection, project: int, document: int, windows: Iterable[tuple[int, HalfVector]]
) -> None:
    """Takes, for each window, its passage's position and its vector."""
    await tx.executemany(
        """INSERT INTO search_vectors (project_id, document_id, number, position, embedding)
        VALUES ($1, $2, $3, $4, $5)""",
        ((project, document, number, *window) for number, window in enumerate(windows)),
    )


async def text(db: Executor, project: int, index: int, file_id: str) -> str | None:
    found: str | None = await db.fetchval(
        """SELECT (
            SELECT coalesce(string_agg(left(text, stride), '' ORDER BY position), '')
            FROM search_passages WHERE document_id = d.id
        ) FROM search_documents d WHERE project_id = $1 AND index_id = $2 AND file_id = $3""",
        *(project, index, file_id),
    )
    return found


async def best_cosines(
    db: Executor, project: int, documents: Sequence[int], positions: Sequence[int], query: HalfVector
) -> list[float]:
    """For each passage, that of its window nearest to `query`."""
    cosines: list[float] = await db.fetchval(
        """SELECT ARRAY(
            SELECT (
                SELECT -min(embedding <#> $4) FROM search_vectors v
                WHERE project_id = $1 AND v.document_id = wanted.document AND v.position = wanted.position
            ) FROM unnest($2::text::bigint[], $3::text::integer[])
                WITH ORDINALITY AS wanted (document, position, place)
            ORDER BY place
        )""",
        *(project, _literal(documents), _literal(positions), query),
    )
    return cosines


def _literal(numbers: Sequence[int]) -> str:
    """asyncpg would ask of each of hundreds of numbers whether it is a nested array."""
    return f"{{{encode(numbers).decode()[1:-1]}}}"


async def hits(
    db: Executor, project: int, documents: Sequence[int], positions: Sequence[int], scores: Sequence[float]
) -> list[Hit]:
    rows = await db.fetch(
        """SELECT file_id, filename, attributes, text, score
        FROM unnest($2::bigint[], $3::integer[], $4::float8[])
            WITH ORDINALITY AS wanted (document, position, score, place),
        LATERAL (
            SELECT file_id, filename, attributes, text
            FROM search_documents d JOIN search_passages p ON p.document_id = d.id
            WHERE d.project_id = $1 AND d.id = wanted.document AND p.position = wanted.position LIMIT 1
        ) passage ORDER BY place""",
        *(project, documents, positions, scores),
    )
    return [
        Hit(file_id, name, attributes, text.strip(), score) for file_id, name, attributes, text, score in rows
    ]
