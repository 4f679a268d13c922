"""PgQueuer's own tables."""

from locum.store.database import Executor

_FORGET_LOG = """
    WITH statistics AS (DELETE FROM pgqueuer_statistics WHERE created < now() - interval '1 hour')
    DELETE FROM pgqueuer_log WHERE created < now() - interval '1 hour'
"""


async def forget_log(db: Executor) -> None:
    await db.execute(_FORGET_LOG)
