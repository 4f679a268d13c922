"""One chaos round. The seed fixes the choice of faults and of work, but not how they interleave."""

import asyncio
import logging
import random
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

import locum
from locum.embedded.postgres import embedded_postgres
from locum.store.database import Database
from locum.store.migrate import MIGRATIONS, migrate
from tests.chaos.checker import violations
from tests.chaos.clients import Clients
from tests.chaos.fleet import FAULTS, Fleet
from tests.chaos.ledger import Ledger
from tests.chaos.model import forget_requests, unreliable
from tests.support.model import scripted_model
from tests.support.server import KEY

log = logging.getLogger("chaos")

_USERS = 24
_FAULT_SECONDS = 100
_QUIET_SECONDS = 60
_WAITING = "SELECT thread_id FROM runs WHERE status = 'requires_action'"
_ENDINGS = """
    SELECT status || ' runs', count(*) FROM runs GROUP BY 1
    UNION ALL SELECT 'runs that saw a crash', count(*) FROM runs WHERE crashes > 0
"""


@asynccontextmanager
async def stage(folder):
    """A migrated database, a scripted model and an HTTP session."""
    async with embedded_postgres(folder) as url:
        await migrate(url)
        session = aiohttp.ClientSession(
            headers={"authorization": f"Bearer {KEY}"}, connector=aiohttp.TCPConnector(limit=0)
        )
        async with session, Database.open(url) as db:
            with scripted_model() as model:
                forget_requests(model)
                yield db, model, session


async def chaos_round(folder, *, seed, runs, faults, lease, kinds=FAULTS, **server_options):
    """Goes on until there have been so many runs and so many faults. Returns counts, and violations."""
    ledger = Ledger()
    async with stage(folder) as (db, model, session):
        model.behaviour = unreliable(random.Random(seed))
        fleet = Fleet(db, folder, random.Random(seed), lease, model_url=model.url, **server_options)
        clients = Clients(session, fleet, ledger)
        try:
            await fleet.start()
            await clients.prepare()
            enough = asyncio.Event()
            async with asyncio.TaskGroup() as group:
                users = [group.create_task(_use(clients, f"{seed} {n}", enough)) for n in range(_USERS)]
                await _strike(fleet.faults(kinds), ledger, runs, faults, random.Random(seed))
                enough.set()
                await _wait_for_quiet(users, db, clients)
            found = await violations(db, ledger, clients, [server.output for server in fleet.started])
        finally:
            await fleet.close()
        ledger.counts.update(dict(await db.fetch(_ENDINGS)))
    sizes = {"runs": ledger.runs, "tool outputs": ledger.outputs, "indexed files": ledger.files}
    ledger.counts.update({name: len(entries) for name, entries in sizes.items()})
    return ledger.counts, found


async def _use(clients, seed, enough):
    chance = random.Random(seed)
    while not enough.is_set():
        await (clients.index() if chance.random() < 0.08 else clients.converse(chance))


async def _strike(faults, ledger, least_runs, least_faults, chance):
    for done, fault in enumerate(faults):
        await asyncio.sleep(chance.uniform(0.5, 1.5))
        if done >= least_faults and len(ledger.runs) >= least_runs:
            return
        log.info("%s, after %d runs", fault.__name__, len(ledger.runs))
        await asyncio.wait_for(fault(), _FAULT_SECONDS)
        ledger.counts[f"fault: {fault.__name__}"] += 1


async def _wait_for_quiet(users, db, clients):
    """What is still unfinished at the deadline is for the checker to report."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_QUIET_SECONDS):
            await asyncio.wait(users)
            while await db.fetch("SELECT FROM pgqueuer"):
                for (thread,) in await db.fetch(_WAITING):
                    await clients.settle(thread, random.Random(0))
                await asyncio.sleep(0.1)
    for user in users:
        user.cancel()


def without_epoch_guard(folder):
    """Options for servers that run from a copy of the source, in which a write ignores the run's epoch."""
    package = shutil.copytree(Path(locum.__file__).parent, folder / "locum")
    shutil.copytree(MIGRATIONS, package / "migrations", dirs_exist_ok=True)
    writes = package / "store/writes.py"
    before, guard, after = writes.read_text().partition("AND epoch = $epoch ")
    assert guard, "the guard has moved"
    writes.write_text(f"{before}AND $epoch::integer IS NOT NULL {after}")
    # `-m` looks in the working folder first.
    return {"cwd": folder}
