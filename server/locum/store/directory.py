"""This process's copy of all projects and keys, which spares each request a query."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from locum.domain.common import Caller
from locum.domain.errors import RequestError, Unavailable
from locum.domain.projects import Profile, upstream_purpose
from locum.embedded.supervisor import cancel
from locum.store.database import Database, load
from locum.store.projects import SETTINGS
from locum.vault import Vault

log = logging.getLogger("locum")

_WATCH_SECONDS = 1
_TRUSTED_SECONDS = 5
# However many wrong keys arrive, they cause no more queries than this allows.
_PAUSE_SECONDS = 0.05


class Directory:
    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault
        self._by_id: dict[int, Profile] = {}
        self._by_name: dict[str, Profile] = {}
        # By a secret's hash: who it stands for, and until when.
        self._holders: dict[bytes, tuple[Caller, float]] = {}
        self._revision = None
        self._tried_at = self._current_at = -math.inf
        self._looking = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def open(cls, db: Database, vault: Vault) -> AsyncIterator["Directory"]:
        directory = cls(db, vault)
        await directory.catch_up()
        watch = asyncio.create_task(directory._watch())
        try:
            yield directory
        finally:
            await cancel(watch)

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._current_at > _TRUSTED_SECONDS

    def project(self, id: int) -> Profile:
        """For the project of a caller or of a run in this process. For any other, `include` it first."""
        return self._by_id[id]

    async def include(self, id: int) -> None:
        if id not in self._by_id:
            await self.catch_up()

    def named(self, name: str) -> Profile | None:
        return self._by_name.get(name)

    def holder(self, digest: bytes) -> Caller | None:
        caller, until = self._holders.get(digest, (None, 0))
        return caller if time.time() < until else None

    async def catch_up(self) -> None:
        """Returns once the copy has whatever was committed before the call. Callers share their queries."""
        asked_at = time.monotonic()
        async with self._looking:
            if self._tried_at < asked_at:
                await asyncio.sleep(self._tried_at + _PAUSE_SECONDS - time.monotonic())
                self._tried_at = time.monotonic()
                await self._refresh()
                self._current_at = self._tried_at
        if self._current_at < asked_at:
            raise Unavailable("The database is not reachable. Try again shortly.")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                with suppress(Unavailable):
                    await self.catch_up()
            except Exception:
                log.exception("Could not read the projects and keys")

    async def _refresh(self) -> None:
        # On the reserved connection, so that a flood from a key cannot delay its own revocation.
        db = self._db.reserved
        revision = await db.fetchval("SELECT sum(revision) FROM projects")
        if revision == self._revision:
            return
        # In this order, every key that is read finds its project.
        keys = await db.fetch(
            "SELECT project_id, may_inspect, role, hash, former_hash, former_until FROM keys"
        )
        upstream = await db.fetch("SELECT project_id, backend, sealed FROM upstream_keys")
        profiles = [
            load(row, Profile) for row in await db.fetch(f"SELECT id, name, {SETTINGS} FROM projects")
        ]
        self._by_id = {profile.id: profile for profile in profiles}
        self._by_name = {profile.name: profile for profile in profiles}
        for project, backend, sealed in upstream:
            self._by_id[project].upstream_keys[backend] = self._opened(project, backend, sealed)
        self._holders = {}
        for project, may_inspect, role, current, former, until in keys:
            caller = Caller(project, may_inspect, role)
            self._holders[current] = caller, math.inf
            if until:
                self._holders[former] = caller, until
        self._revision = revision

    def _opened(self, project: int, backend: str, sealed: bytes) -> str | None:
        try:
            return self._vault.open(sealed, upstream_purpose(project, backend))
        except RequestError:
            return None
