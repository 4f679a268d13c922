"""What an import has read, kept in temporary tables so that memory does not grow with it."""

from collections.abc import AsyncIterator, Collection
from typing import Any, NamedTuple

import asyncpg
import msgspec
from msgspec.json import encode

from locum.domain.chunking import StaticChunking
from locum.domain.vector_stores import StoreFile
from locum.moving import kinds, rows, shapes
from locum.moving.kinds import Extras, Kind
from locum.moving.ordering import OLDEST_FIRST, UNKNOWN
from locum.moving.reading import Event, Fault, Found, LastPage
from locum.moving.shapes import BadRecord, Record, Saved

BATCH_ROWS = 2000
BATCH_BYTES = 4 * 2**20
# Of several copies of an object, the best is imported.
IMPLIED, UNFINISHED, WHOLE = range(3)
IMPLIED_CHAIN = -2

_CREATE = """
    CREATE TEMPORARY TABLE arrivals (
        number bigint, chain bigint, second bigint, source integer, line bigint, direction integer,
        quality integer, kind text COLLATE "C", id text COLLATE "C", list text COLLATE "C",
        scope text COLLATE "C", link text COLLATE "C", named text[], body bytea
    );
    CREATE TEMPORARY TABLE last_pages (chain bigint);
    CREATE TEMPORARY TABLE faults (source integer, line bigint, message text);
"""


class Arrival(NamedTuple):
    number: int
    chain: int
    second: int
    source: int
    line: int
    # Which way its chain runs, where the times do not tell.
    direction: int
    quality: int
    kind: str
    id: str
    list: str
    # The objects of one scope are put in order together: a thread's messages with its steps.
    scope: str
    # A step's message, or the owner of an implied store file.
    link: str | None
    named: Collection[str]
    body: bytes


class Staging:
    def __init__(self, connection: asyncpg.Connection) -> None:
        self.connection = connection
        self.sources: list[str] = []
        self.sources_with_objects: set[int] = set()
        self.files: dict[str, Any] = {}
        self.incidental = 0
        self._count = 0
        self._bytes = 0
        self._waiting: dict[str, list[tuple[Any, ...]]] = {"arrivals": [], "last_pages": [], "faults": []}

    async def create(self) -> None:
        await self.connection.execute(_CREATE)

    def new_source(self, name: str) -> int:
        self.sources.append(_printable(name))
        return len(self.sources) - 1

    async def take(self, source: int, event: Event, direction: int = UNKNOWN) -> None:
        match event:
            case LastPage(chain):
                self._waiting["last_pages"].append((chain,))
            case Fault(line, message):
                self._waiting["faults"].append((source, line, _printable(message)))
            case Found() if shapes.is_incidental(event.value):
                self.incidental += 1
            case Found():
                try:
                    self._add(source, event, direction)
                except BadRecord as error:
                    await self.take(source, Fault(event.line, str(error)))
        if self._bytes > BATCH_BYTES or sum(map(len, self._waiting.values())) >= BATCH_ROWS:
            await self.flush()

    async def flush(self) -> None:
        for table, records in self._waiting.items():
            if records:
                await self.connection.copy_records_to_table(table, records=records)
                records.clear()
        self._bytes = 0

    async def forget(self, sources: Collection[int]) -> None:
        await self.flush()
        for table in ("arrivals", "faults") if sources else ():
            query = f"DELETE FROM {table} WHERE source = ANY($1)"
            await self.connection.execute(query, list(sources))

    def place(self, source: int, line: int) -> str:
        return f"{self.sources[source]}:{line}" if line else self.sources[source]

    async def faults(self) -> AsyncIterator[str]:
        await self.flush()
        async with self.connection.transaction():
            query = "SELECT * FROM faults ORDER BY source, line"
            async for source, line, message in self.connection.cursor(query):
                yield f"{self.place(source, line)}: {message}"

    def _add(self, source: int, found: Found, direction: int) -> None:
        at = Arrival(0, found.chain, 0, source, found.line, direction, WHOLE, "", "", "", "", None, (), b"")
        if found.value.get("object") == rows.OBJECT:
            table, values = rows.understand(found.value)
            self._keep(at._replace(kind=table, body=_encoded(values)))
        else:
            record = shapes.understand(found.value)
            self._keep(_arrival(at, record))
            if record.kind is kinds.FILE:
                self.files[record.saved.value.id] = record.saved.value
            for implied in _implied_store_files(at, record):
                self._keep(implied)
        self.sources_with_objects.add(source)

    def _keep(self, arrival: Arrival) -> None:
        self._count += 1
        self._bytes += len(arrival.body)
        self._waiting["arrivals"].append((self._count, *arrival[1:]))


def _arrival(at: Arrival, record: Record) -> Arrival:
    kind, saved = record.kind, record.saved
    value, listed_at = saved.value, saved.extras.listed_at
    parent = getattr(value, kind.parent_field) if kind.parent else ""
    return at._replace(
        second=value.created_at if listed_at is None else listed_at,
        direction=OLDEST_FIRST if saved.extras.is_exported else at.direction,
        quality=UNFINISHED if saved.was_cut_short or saved.extras.is_stand_in else WHOLE,
        kind=kind.name,
        id=value.id,
        list=parent,
        scope=value.thread_id if kind is kinds.STEP else parent,
        link=record.message_id,
        named=record.named_ids,
        body=_encoded(saved),
    )


def _implied_store_files(at: Arrival, record: Record) -> list[Arrival]:
    value = record.saved.value
    owner = getattr(value, "thread_id", value.id)
    arrivals = []
    for file_id in record.to_search:
        chunking = msgspec.convert(shapes.DEFAULT_CHUNKING, StaticChunking)
        file = StoreFile(
            file_id, 0, value.created_at, shapes.store_id_for(owner), "completed", None, chunking, {}
        )
        arrival = _arrival(at, Record(kinds.STORE_FILE, Saved(file, Extras())))
        arrivals.append(arrival._replace(chain=IMPLIED_CHAIN, quality=IMPLIED, link=owner))
    return arrivals


def decoded(kind: Kind, body: bytes) -> Saved:
    saved = msgspec.json.decode(body, type=Saved)
    saved.value = msgspec.convert(saved.value, kind.table.kind)
    return saved


def _encoded(value: object) -> bytes:
    try:
        return encode(value)
    except UnicodeError:
        raise BadRecord(
            "Its text is not valid Unicode: save the file as UTF-8, and look for half of a surrogate pair."
        ) from None
    except (RecursionError, OverflowError):
        raise BadRecord("It is nested too deep, or has a number that is too large.") from None


def _printable(text: str) -> str:
    """Saved data must not be able to steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
