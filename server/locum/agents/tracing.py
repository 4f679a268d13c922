"""A run's trace as its owner uses it: a record for people, and the memo of what need not run again."""

import asyncio
from functools import partial

from locum.domain.errors import Superseded
from locum.domain.runs import Claim
from locum.domain.trace import Entry
from locum.store import trace
from locum.store.database import Database, patiently


class Trace:
    def __init__(self, db: Database, claim: Claim) -> None:
        self._db = db
        self._claim = claim
        self._entries: dict[str, Entry] | None = None
        # Writes wait for each other in Postgres anyway. Here they wait without a connection.
        self._turn = asyncio.Lock()

    async def entries(self, *, afresh: bool = False) -> dict[str, Entry]:
        """By id. They are read once, and `put` keeps them current."""
        async with self._turn:
            if self._entries is None or afresh:
                claim = self._claim
                self._entries = await patiently(partial(trace.whole, self._db, claim.project, claim.run.id))
            return self._entries

    async def put(self, entry: Entry, *, durable: bool = True, is_remembered: bool = False) -> Entry:
        """Adds or replaces an entry. One that `is_remembered` is a call that later runs are shown."""
        put = partial(
            trace.put_if_owned, self._db, self._claim, entry, durable=durable, is_remembered=is_remembered
        )
        async with self._turn:
            revision = await patiently(put)
            if revision is None:
                raise Superseded
            entry.revision = revision
            if self._entries is not None:
                self._entries[entry.id] = entry
        return entry

    async def close(self) -> None:
        """For a run that is ending: nothing of it is running any more."""
        await patiently(partial(trace.cancel_running_if_owned, self._db, self._claim))
