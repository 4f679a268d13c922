"""Carries out the plan: stores the new objects, and renumbers those that they come after."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import asyncpg
from msgspec.structs import replace

from locum.domain.errors import NotFound
from locum.domain.ids import now
from locum.domain.tools import (
    MAX_CODE_FILES,
    CodeResources,
    NamedCodeInterpreter,
    SearchResources,
    ToolResources,
)
from locum.domain.vector_stores import StoreSettings
from locum.moving import kinds
from locum.moving.kinds import Kind, Row
from locum.moving.shapes import Saved
from locum.moving.staging import BATCH_BYTES, BATCH_ROWS, IMPLIED, decoded
from locum.retrieval.extraction import is_searchable
from locum.store import documents, files, lanes, store_files, threads, vector_stores

_NEW = """
    SELECT seq, c.quality, c.link, source, line, body
    FROM chosen c JOIN arrivals USING (number)
    LEFT JOIN places p ON (p.kind, p.id, p.list) = (c.kind, c.id, c.list)
    WHERE c.kind = $1 AND is_new ORDER BY c.list, seq
"""
_TOUCH_THREADS = """
    UPDATE threads SET active_at = $2 WHERE project_id = $1 AND coalesce(active_at, 0) < $2
        AND id IN (SELECT coalesce(nullif(scope, ''), id) FROM chosen WHERE is_new)
"""
_DAY = 86_400


@dataclass
class New:
    saved: Saved
    seq: int | None
    is_implied: bool
    link: str | None
    source: int
    line: int


@dataclass
class Tally:
    added: Counter[str] = field(default_factory=Counter)
    stand_ins: int = 0
    cut_short: int = 0
    revived_stores: int = 0
    expired_files: int = 0
    to_index: int = 0
    unused_paths: list[Path] = field(default_factory=list)
    models: set[str] = field(default_factory=set)


async def new_objects(db: asyncpg.Connection, kind: Kind) -> AsyncIterator[list[New]]:
    """Needs a transaction."""
    batch: list[New] = []
    size = 0
    async for seq, quality, link, source, line, body in db.cursor(_NEW, kind.name, prefetch=100):
        batch.append(New(decoded(kind, body), seq, quality == IMPLIED, link, source, line))
        size += len(body)
        if len(batch) == BATCH_ROWS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


async def renumber(tx: asyncpg.Connection, project: int, kind: Kind) -> None:
    query = f"""UPDATE {kind.table.name} t SET seq = p.seq FROM places p
        WHERE p.kind = $2 AND {kind.same_as("p")} AND t.seq <> p.seq"""
    await tx.execute(query, project, kind.name)


def _with_code_files(resources: ToolResources, added: Sequence[str]) -> ToolResources:
    """Of too many, the last ones stay."""
    ids = list(dict.fromkeys([*resources.code_file_ids, *added]))[-MAX_CODE_FILES:]
    return replace(resources, code_interpreter=CodeResources(ids)) if ids else resources


class Writer:
    """Everything but files, inside one transaction."""

    def __init__(self, tx: asyncpg.Connection, project: int, tally: Tally) -> None:
        self._tx = tx
        self._project = project
        self._tally = tally
        self._began = now()
        self._threads_given_files: set[str] = set()

    async def write(self, kind: Kind, advance: Callable[[int], None]) -> None:
        await self._refuse_orphans(kind)
        if kind.is_listed:
            await renumber(self._tx, self._project, kind)
        store = {
            kinds.STORE.name: self._stores,
            kinds.THREAD.name: self._threads,
            kinds.STORE_FILE.name: self._store_files,
            kinds.MESSAGE.name: self._messages,
        }.get(kind.name)
        async for batch in new_objects(self._tx, kind):
            if store:
                await store(batch)
            else:
                await self._insert(kind, batch)
            advance(len(batch))

    async def touch_threads(self) -> None:
        """Or else retention could take at once what was added to a thread that had long been idle."""
        await self._tx.execute(_TOUCH_THREADS, self._project, self._began)

    async def _refuse_orphans(self, kind: Kind) -> None:
        if kind.parent:
            usable = "index_id IS NOT NULL" if kind is kinds.STORE_FILE else "true"
            # The store of an implied file is made with it.
            await self._refuse(kind, kind.parent, "c.list", f"c.quality <> {IMPLIED}", usable)
        if kind is kinds.STORE_FILE:
            await self._refuse(kind, kinds.FILE, "c.id", "true", "true")

    async def _refuse(self, kind: Kind, needed: Kind, named_by: str, applies: str, usable: str) -> None:
        query = f"""
            WITH refused AS (
                DELETE FROM chosen c WHERE kind = $2 AND is_new AND {applies} AND NOT EXISTS (
                    SELECT FROM {needed.table.name} WHERE project_id = $1 AND id = {named_by} AND {usable}
                )
                RETURNING number, {named_by} AS missing
            )
            INSERT INTO faults SELECT source, line, format($3, missing)
            FROM refused JOIN arrivals USING (number) WHERE quality <> {IMPLIED}
        """
        expired = "" if usable == "true" else ", or has expired"
        message = f"Its {needed.table.noun} %s has not been imported{expired}."
        await self._tx.execute(query, self._project, kind.name, message)

    async def _insert(self, kind: Kind, batch: Sequence[New], more: Sequence[Row] = ()) -> None:
        """`more` has further columns for each object."""
        rows = []
        for new, further in zip(batch, more or [{}] * len(batch), strict=True):
            value, extras = new.saved.value, new.saved.extras
            row = kind.row(value) | {name: getattr(extras, name) for name in kind.extras} | further
            rows.append(row | {"project_id": self._project} | ({"seq": new.seq} if kind.is_listed else {}))
            self._tally.cut_short += kind is kinds.RUN and new.saved.was_cut_short
            if kind is kinds.ASSISTANT:
                self._tally.models.add(value.model)
        if rows:
            records = [tuple(row.values()) for row in rows]
            await self._tx.copy_records_to_table(kind.table.name, columns=list(rows[0]), records=records)
            self._tally.added[kind.name] += len(rows)

    async def _stores(self, batch: list[New]) -> None:
        more: list[Row] = []
        for store in (new.saved.value for new in batch):
            is_live = store.status != "expired"
            # The time that it spent in a file must not empty it.
            if (
                is_live
                and store.expires_after
                and store.last_active_at + store.expires_after.days * _DAY <= now()
            ):
                store.last_active_at = now()
                self._tally.revived_stores += 1
            more.append(
                {"index_id": await documents.create_index(self._tx, self._project) if is_live else None}
            )
        await self._insert(kinds.STORE, batch, more)

    async def _threads(self, batch: list[New]) -> None:
        query = "SELECT id FROM threads WHERE project_id = $1 AND id = ANY($2)"
        ids = [new.saved.value.id for new in batch]
        stand_ins = {row["id"] for row in await self._tx.fetch(query, self._project, ids)}
        fresh = [new for new in batch if new.saved.value.id not in stand_ins]
        # Or else retention would take an old thread as soon as it arrives.
        await self._insert(kinds.THREAD, fresh, [{"active_at": self._began}] * len(fresh))
        self._tally.stand_ins += sum(new.is_implied for new in fresh)
        for saved in (new.saved.value for new in batch if new.saved.value.id in stand_ins):
            current = await threads.table.get(self._tx, self._project, saved.id, lock=True)
            resources = saved.tool_resources.replacing(current.tool_resources)
            values = {
                "is_stand_in": False,
                "created_at": saved.created_at,
                "metadata": saved.metadata | current.metadata,
                "tool_resources": _with_code_files(resources, saved.tool_resources.code_file_ids),
            }
            await threads.table.update(self._tx, self._project, saved.id, values)
            self._tally.added[kinds.THREAD.name] += 1

    async def _messages(self, batch: list[New]) -> None:
        """A thread that was saved without files for its code gets those that the user attached."""
        await self._insert(kinds.MESSAGE, batch)
        attached = defaultdict(list)
        for message in (new.saved.value for new in batch if not new.saved.extras.is_exported):
            for each in message.attachments if message.role == "user" else ():
                if NamedCodeInterpreter() in each.tools:
                    attached[message.thread_id].append(each.file_id)
        tx, project = self._tx, self._project
        for thread_id, ids in attached.items():
            resources = (await threads.table.get(tx, project, thread_id, lock=True)).tool_resources
            if not resources.code_file_ids or thread_id in self._threads_given_files:
                self._threads_given_files.add(thread_id)
                values = {"tool_resources": _with_code_files(resources, ids)}
                await threads.table.update(tx, project, thread_id, values)

    async def _store_files(self, batch: list[New]) -> None:
        by_store = defaultdict(list)
        for new in batch:
            file = new.saved.value
            if not new.is_implied or await self._imply_store(file.vector_store_id, file.id, str(new.link)):
                by_store[file.vector_store_id].append(new)
        for store_id, members in by_store.items():
            await self._insert(kinds.STORE_FILE, members)
            entries = [
                store_files.Entry(file.id, file.attributes, file.chunking_strategy.sizes())
                for file in (new.saved.value for new in members)
                if file.status in ("completed", "in_progress")
            ]
            ahead = await vector_stores.count_in_progress(self._tx, self._project, [store_id])
            await store_files.enqueue(self._tx, self._project, store_id, entries, store_files.BULK_JOB, ahead)
            self._tally.to_index += len(entries)
        await lanes.wake(self._tx)

    async def _imply_store(self, store_id: str, file_id: str, owner_id: str) -> bool:
        """Says whether the file needs the store: a thread may have one of its own."""
        tx, project = self._tx, self._project
        if not is_searchable((await files.with_expired.get(tx, project, file_id)).filename):
            return False
        if is_of_thread := owner_id.startswith(kinds.THREAD.prefix):
            resources = (await threads.table.get(tx, project, owner_id, lock=True)).tool_resources
            if resources.store_ids not in ([], [store_id]):
                return False
            resources = replace(resources, file_search=SearchResources([store_id]))
            await threads.table.update(tx, project, owner_id, {"tool_resources": resources})
        try:
            return (await vector_stores.hold(tx, project, store_id)).index_id is not None
        except NotFound:
            index = await documents.create_index(tx, project)
            await vector_stores.insert(
                tx, project, store_id, index, StoreSettings(), is_automatic=is_of_thread
            )
            self._tally.added[kinds.STORE.name] += 1
            return True
