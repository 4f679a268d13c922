"""Reading, paging and deleting work alike for every kind of object."""

from collections.abc import Mapping
from typing import Generic, Protocol, TypeVar

from locum.domain.common import Page, PageQuery
from locum.domain.errors import NotFound
from locum.store.database import Executor, load


class Identified(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T", bound=Identified)

# Column names come from our code and only the values from clients. The first is always project_id.
Scope = Mapping[str, object]

# Always true. The index threads_in_order serves only queries that bound seq.
_ANY_POSITION = f"seq <= {2**63 - 1}"


class Table(Generic[T]):
    def __init__(
        self, name: str, kind: type[T], noun: str, columns: str, unique_in: str | None = None
    ) -> None:
        """`unique_in` names a column of the scope, for objects whose id other lists have too."""
        self.name = name
        self.kind = kind
        self.noun = noun
        self.columns = columns
        self._unique_in = unique_in

    def missing(self, id: str) -> NotFound:
        return NotFound.of(self.noun, id)

    async def get(self, db: Executor, project: int, id: str, *, lock: bool = False, **scope: object) -> T:
        where = _where({"project_id": project, "id": id, **scope})
        locking = "FOR NO KEY UPDATE" if lock else ""
        query = f"SELECT {self.columns} FROM {self.name} WHERE {where} {locking}"
        row = await db.fetchrow(query, project, id, *scope.values())
        if row is None:
            raise self.missing(id)
        return load(row, self.kind)

    async def update(
        self, db: Executor, project: int, id: str, values: Mapping[str, object], **scope: object
    ) -> T:
        if not values:
            return await self.get(db, project, id, lock=False, **scope)
        key = {"project_id": project, "id": id, **scope}
        assignments = ", ".join(f"{column} = ${at}" for at, column in enumerate(values, len(key) + 1))
        query = f"UPDATE {self.name} SET {assignments} WHERE {_where(key)} RETURNING {self.columns}"
        row = await db.fetchrow(query, *key.values(), *values.values())
        if row is None:
            raise self.missing(id)
        return load(row, self.kind)

    async def delete(self, db: Executor, project: int, id: str, **scope: object) -> None:
        key = {"project_id": project, "id": id, **scope}
        query = f"""
            WITH gone AS (DELETE FROM {self.name} WHERE {_where(key)} RETURNING project_id, seq)
            INSERT INTO deleted_cursors (project_id, id_hash, seq)
            SELECT project_id, {self._id_hash(key)}, seq FROM gone
            ON CONFLICT (project_id, id_hash) DO UPDATE SET seq = excluded.seq, deleted_at = now()
            RETURNING true
        """
        if not await db.fetchval(query, *key.values()):
            raise self.missing(id)

    async def page(
        self,
        db: Executor,
        project: int,
        query: PageQuery,
        *,
        only: Scope | None = None,
        **scope: object,
    ) -> Page[T]:
        """Lists `scope`, narrowed by `only`. A cursor may be any object of the scope."""
        key = {"project_id": project, **scope, **(only or {})}
        conditions, values = [_where(key), _ANY_POSITION], [*key.values()]
        ascending = query.order == "asc"
        for cursor, higher in ((query.after, ascending), (query.before, not ascending)):
            if cursor:
                values.append(await self._position(db, project, cursor, scope))
                conditions.append(f"seq {'>' if higher else '<'} ${len(values)}")
        # `before` alone asks for the objects next to the cursor, so they are read from that end.
        backwards = bool(query.before) and not query.after
        rows = await db.fetch(
            f"SELECT {self.columns} FROM {self.name} WHERE {' AND '.join(conditions)} "
            f"ORDER BY seq {'ASC' if ascending != backwards else 'DESC'} LIMIT ${len(values) + 1}",
            *values,
            query.limit + 1,
        )
        data = [load(row, self.kind) for row in rows[: query.limit]]
        if backwards:
            data.reverse()
        first, last = (data[0].id, data[-1].id) if data else (None, None)
        return Page(data, first, last, has_more=len(rows) > query.limit)

    async def _position(self, db: Executor, project: int, id: str, scope: Scope) -> int:
        key = {"project_id": project, "id": id, **scope}
        query = f"""
            SELECT seq FROM {self.name} WHERE {_where(key)}
            UNION ALL
            SELECT seq FROM deleted_cursors WHERE project_id = $1 AND id_hash = {self._id_hash(key)}
            LIMIT 1
        """
        position: int | None = await db.fetchval(query, *key.values())
        if position is None:
            raise self.missing(id)
        return position

    def _id_hash(self, key: Scope) -> str:
        name = f"$2 || ${[*key].index(self._unique_in) + 1}" if self._unique_in else "$2"
        return f"sha256(convert_to({name}, 'UTF8'))"


async def forget_old_cursors(db: Executor) -> None:
    await db.execute("DELETE FROM deleted_cursors WHERE deleted_at < now() - interval '1 day'")


def _where(key: Scope) -> str:
    return " AND ".join(f"{column} = ${at}" for at, column in enumerate(key, 1))
