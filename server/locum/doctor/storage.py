"""Trials of the database and the embedder."""

from locum.doctor.findings import Outcome
from locum.retrieval.opening import open_embedder
from locum.retrieval.workers import Workers
from locum.settings import Settings
from locum.store.migrate import connect
from locum.store.reaching import reached_url

_FACTS = """
SELECT current_setting('server_version'),
       (SELECT default_version FROM pg_available_extensions WHERE name = 'vector'),
       has_schema_privilege('public', 'CREATE')
"""


async def try_database(settings: Settings) -> Outcome:
    async with reached_url(settings) as url:
        connection = await connect(url)
        try:
            ((version, vector, may_create),) = await connection.fetch(_FACTS)
        finally:
            await connection.close()
    if vector is None:
        return "failed", "It has no pgvector. Install that extension on the Postgres server."
    if not may_create:
        return "failed", "Its user may not create tables. Grant it CREATE on the schema public."
    return "ok", f"Postgres {version}, pgvector {vector}"


async def try_embedder(settings: Settings) -> Outcome:
    # A query is embedded in this process, so no worker starts.
    async with open_embedder(settings, Workers(1)) as embedder:
        (vector,) = await embedder.embed_now(["A short trial."])
        return "ok", f"{await embedder.identity()}, {len(vector)} dimensions"
