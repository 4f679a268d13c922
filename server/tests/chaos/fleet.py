"""Three replicas on one Postgres, and the things that befall them."""

import asyncio
import signal
from contextlib import suppress

import psutil

from locum.store.database import patiently
from tests.chaos.postgres import paused, postmaster
from tests.embedded.processes import alive, eventually
from tests.support.server import Server

REPLICAS = 3
FAULTS = ("kill", "pause", "drain", "stop_postgres", "kill_postgres", "hang_postgres")
_ACTIVE = "SELECT id, epoch FROM runs WHERE status = 'in_progress'"


class Fleet:
    def __init__(self, db, data_dir, chance, lease, **options):
        self.serving = []
        self.started = []
        self._db = db
        self._data_dir = data_dir
        self._chance = chance
        self._lease = lease
        self._options = {"database_url": db.url, "lease_seconds": lease, "drain_seconds": 0.3, **options}

    async def start(self):
        await asyncio.gather(*(self._add() for _ in range(REPLICAS)))

    async def close(self):
        await asyncio.gather(*(asyncio.to_thread(server.close) for server in self.started))

    def faults(self, names):
        """Each once in a shuffled order, over and over."""
        while True:
            yield from (getattr(self, name) for name in self._chance.sample(names, len(names)))

    async def kill(self):
        await self._replace(signal.SIGKILL)

    async def drain(self):
        await self._replace(signal.SIGTERM)

    async def pause(self):
        """It wakes while others are in the middle of its runs, which is when it could do most harm."""
        server = self._chance.choice(self.serving)
        self.serving.remove(server)
        server.process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(self._lease / 2)
            before = dict(await self._db.fetch(_ACTIVE))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._lease + 6):
                    await self._until_taken(before)
        finally:
            server.process.send_signal(signal.SIGCONT)
            self.serving.append(server)

    async def stop_postgres(self):
        await self._restart_postgres(signal.SIGINT)

    async def kill_postgres(self):
        await self._restart_postgres(signal.SIGKILL)

    async def hang_postgres(self):
        with paused(self._data_dir):
            await asyncio.sleep(self._chance.uniform(1, 7))
        await self._until_postgres_answers()

    async def _add(self):
        self.started.append(server := Server(**self._options))
        self.serving.append(await asyncio.to_thread(server.wait_until_ready))

    async def _replace(self, number):
        """Clients go on using it until it is gone, as they would behind a slow load balancer."""
        server = self._chance.choice(self.serving)
        await asyncio.to_thread(server.stop, number)
        self.serving.remove(server)
        await self._add()

    async def _until_taken(self, epochs):
        while True:
            if any(
                epoch > epochs.get(run, epoch)
                for run, epoch in await self._db.fetch(_ACTIVE + " AND crashes > 0")
            ):
                return
            await asyncio.sleep(0.05)

    async def _restart_postgres(self, number):
        """Its supervisor starts it again."""
        dying = postmaster(self._data_dir)
        family = [dying, *dying.children()]
        for process in family if number == signal.SIGKILL else [dying]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        await eventually(lambda: not alive([dying]))
        await self._until_postgres_answers()

    async def _until_postgres_answers(self):
        await patiently(lambda: self._db.execute("SELECT"))
