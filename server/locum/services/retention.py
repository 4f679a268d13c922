"""Deletes the conversations that have been idle for longer than their project keeps them."""

from locum.domain.ids import now
from locum.services.vector_stores import VectorStores
from locum.store import threads, vector_stores
from locum.store.database import Database

_DAY = 86_400
_BATCH = 50
# A sweep ends, so that other projects and other upkeep get their turn. The next is a minute later.
_BATCHES = 200


class Retention:
    def __init__(self, db: Database, stores: VectorStores) -> None:
        self._db = db
        self._stores = stores

    async def sweep(self) -> None:
        query = "SELECT id, retention_days FROM projects WHERE retention_days IS NOT NULL"
        for project, days in await self._db.fetch(query):
            cutoff = now() - days * _DAY
            await self._delete_threads(project, cutoff)
            for store_id in await vector_stores.abandoned(self._db, project, cutoff, _BATCH * _BATCHES):
                await self._stores.delete_if_abandoned(project, store_id, cutoff)

    async def _delete_threads(self, project: int, cutoff: int) -> None:
        for _ in range(_BATCHES):
            async with self._db.transaction() as tx:
                if not (suspects := await threads.lock_seemingly_idle(tx, project, cutoff, _BATCH)):
                    return
                for thread_id in await threads.catch_up_on_activity(tx, project, suspects, cutoff):
                    await threads.table.delete(tx, project, thread_id)
