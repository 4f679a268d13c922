"""SQL for search indexes and the documents in them."""

from collections.abc import Sequence

from locum.domain.search import Attributes, Chunking, Document, Filter, StaleDocument, Value
from locum.store.database import Executor

_ORDERINGS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


async def create_index(db: Executor, project: int) -> int:
    return int(await db.fetchval("INSERT INTO search_indexes (project_id) VALUES ($1) RETURNING id", project))


async def delete_index(db: Executor, project: int, index: int) -> None:
    await db.execute("DELETE FROM search_indexes WHERE project_id = $1 AND id = $2", project, index)


async def hold_index(tx: Executor, project: int, index: int) -> bool:
    """Keeps the index from being deleted. Every writer starts here, so none deadlocks with a deletion."""
    query = "SELECT true FROM search_indexes WHERE project_id = $1 AND id = $2 FOR KEY SHARE"
    return bool(await tx.fetchval(query, project, index))


async def insert_if_absent(
    tx: Executor, project: int, index: int, document: Document, chunking: Chunking, embedder: str
) -> int | None:
    found: int | None = await tx.fetchval(
        """INSERT INTO search_documents (
            project_id, index_id, file_id, filename, attributes, facets, max_tokens, overlap_tokens, embedder
        )
        VALUES ($1, $2, $3, $4, $5, $6::json::jsonb, $7, $8, $9)
        ON CONFLICT (index_id, file_id) DO NOTHING RETURNING id""",
        *(project, index, document.file_id, document.filename, document.attributes),
        *(_facets(document.attributes), chunking.max_tokens, chunking.overlap_tokens, embedder),
    )
    return found


async def delete(tx: Executor, project: int, index: int, file_id: str) -> int | None:
    found: int | None = await tx.fetchval(
        "DELETE FROM search_documents WHERE project_id = $1 AND index_id = $2 AND file_id = $3 RETURNING id",
        *(project, index, file_id),
    )
    return found


async def empty_and_renumber(tx: Executor, project: int, id: int, embedder: str) -> int | None:
    """The row stays, so a removal or a change of attributes that is waiting for it still finds it."""
    if not await tx.fetchval(
        "SELECT true FROM search_documents WHERE project_id = $1 AND id = $2 FOR UPDATE", project, id
    ):
        return None
    await tx.execute("DELETE FROM search_passages WHERE project_id = $1 AND document_id = $2", project, id)
    await tx.execute("DELETE FROM search_vectors WHERE project_id = $1 AND document_id = $2", project, id)
    query = """UPDATE search_documents SET id = DEFAULT, embedder = $3
        WHERE project_id = $1 AND id = $2 RETURNING id"""
    return int(await tx.fetchval(query, project, id, embedder))


async def set_attributes(
    db: Executor, project: int, index: int, file_id: str, attributes: Attributes
) -> None:
    await db.execute(
        """UPDATE search_documents SET attributes = $4, facets = $5::json::jsonb
        WHERE project_id = $1 AND index_id = $2 AND file_id = $3""",
        *(project, index, file_id, attributes, _facets(attributes)),
    )


async def any_exist(db: Executor) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM search_documents)"))


async def stale(db: Executor, embedder: str, after: int, limit: int) -> list[StaleDocument]:
    """Across all projects."""
    rows = await db.fetch(
        """SELECT id, project_id, index_id, file_id, max_tokens, overlap_tokens FROM search_documents
        WHERE embedder <> $1 AND id > $2 ORDER BY id LIMIT $3""",
        *(embedder, after, limit),
    )
    return [StaleDocument(*row) for row in rows]


async def matching(db: Executor, project: int, indexes: Sequence[int], filter: Filter) -> list[int]:
    arguments: list[object] = [project, indexes]
    condition = _condition(filter, arguments)
    found = await db.fetchval(
        f"""SELECT array_agg(id) FROM search_documents
        WHERE project_id = $1 AND index_id = ANY($2) AND {condition}""",
        *arguments,
    )
    return found or []


def _condition(filter: Filter, arguments: list[object]) -> str:
    """Adds every key and value to `arguments`: none is ever part of the SQL."""

    def bind(argument: object, cast: str = "json::jsonb") -> str:
        arguments.append(argument)
        return f"(${len(arguments)}::{cast})"

    if filter.key is None or filter.value is None:
        inner = f" {filter.type} ".join(_condition(inner, arguments) for inner in filter.filters or ())
        return f"({inner or filter.type == 'and'})"
    negation = "NOT" if filter.type in ("ne", "nin") else ""
    if filter.type in ("eq", "ne") and not isinstance(filter.value, list):
        return f"({negation} facets @> {bind(_facets({filter.key: filter.value}))})"
    facet = f"(facets -> {bind(_storable(filter.key), 'text')})"
    if isinstance(filter.value, list):
        values = bind([_storable(value) for value in filter.value])
        return f"({negation} coalesce({facet} IN (SELECT jsonb_array_elements({values})), false))"
    operator, value = _ORDERINGS[filter.type], _storable(filter.value)
    if isinstance(value, str):
        # By code point, whatever the database's locale.
        comparison = f"""({facet} #>> '{{}}') COLLATE "C" {operator} {bind(value, "text")}"""
        return f"(jsonb_typeof({facet}) = 'string' AND {comparison})"
    bound = bind(value)
    return f"(jsonb_typeof({facet}) = jsonb_typeof({bound}) AND {facet} {operator} {bound})"


def _facets(attributes: Attributes) -> dict[Value, Value]:
    return {_storable(key): _storable(value) for key, value in attributes.items()}


def _storable(value: Value) -> Value:
    """Does without NUL, and keeps different strings different and in the same order."""
    return value.replace("\1", "\1\2").replace("\0", "\1\1") if isinstance(value, str) else value
