"""One server under load: its memory with many streams and over many turns, and the database's share."""

import asyncio
import time
from contextlib import asynccontextmanager

import psutil

from tests.chaos.driver import stage
from tests.chaos.model import Pause
from tests.chaos.postgres import postmaster
from tests.support.model import Script, chunk, says
from tests.support.server import running_server

MB = 10**6
_TOKEN = chunk({"content": " word"})
_TURNS_A_THREAD = 10
_USERS = 16
_GAP_SECONDS = 0.05
_RAMP_SECONDS = 90
_TOGETHER_SECONDS = 15
_DATABASE_TOTALS = """
    SELECT xact_commit, pg_current_wal_lsn() - '0/0', pg_database_size(datname)
    FROM pg_stat_database WHERE datname = current_database()
"""


class _Talker:
    def __init__(self, session, server):
        self.process = psutil.Process(server.process.pid)
        self.open_streams = 0
        self._session = session
        self._url = server.url
        self._assistant = server.client.beta.assistants.create(model="gpt-4o").id

    async def thread(self):
        return (await self._post("/threads", {}))["id"]

    async def turn(self, thread):
        """Returns how many tokens it heard."""
        await self._post(f"/threads/{thread}/messages", {"role": "user", "content": "Tell me more."})
        body = {"assistant_id": self._assistant, "stream": True}
        async with self._session.post(f"{self._url}/threads/{thread}/runs", json=body) as response:
            heard = b""
            while b"thread.message.delta" not in heard and not response.content.at_eof():
                heard += await response.content.readany()
            self.open_streams += 1
            heard += await response.read()
            self.open_streams -= 1
        assert b"event: thread.run.completed" in heard, heard[-2000:]
        return heard.count(b"event: thread.message.delta")

    async def _post(self, path, body):
        async with self._session.post(self._url + path, json=body, raise_for_status=True) as response:
            return await response.json()


@asynccontextmanager
async def _serving(folder, behaviour, **settings):
    async with stage(folder) as (db, model, session):
        model.behaviour = behaviour
        with running_server(database_url=db.url, model_url=model.url, **settings) as server:
            yield db, _Talker(session, server)


async def many_streams(folder, count):
    """Returns the most streams that were delivering text at once, the server's peak memory, and the tokens
    that went into an average write. No stream ends until all have run together for a while."""
    sent = writes = most = peak = 0
    ends_at = time.monotonic() + _RAMP_SECONDS

    def tokens():
        """A model that is short of CPU catches up, so the rate holds."""
        nonlocal sent, writes
        next_at = time.monotonic()
        while (at := time.monotonic()) < ends_at:
            due = 1 + max(int((at - next_at) / _GAP_SECONDS), 0)
            sent, writes, next_at = sent + due, writes + 1, next_at + due * _GAP_SECONDS
            yield from (_TOKEN * due, Pause(next_at - at))

    async with _serving(folder, lambda request: Script(tokens()), model_concurrency=count) as (_, talker):
        threads = [await talker.thread() for _ in range(count)]
        turns = asyncio.gather(*map(talker.turn, threads))
        while not (await asyncio.wait([turns], timeout=0.1))[0]:
            most, peak = max(most, talker.open_streams), max(peak, talker.process.memory_info().rss)
            if most == count:
                ends_at = min(ends_at, time.monotonic() + _TOGETHER_SECONDS)
        assert sum(await turns) == sent
    return most, peak, sent / writes


async def many_turns(folder, count, tokens=100):
    """Yields figures after each tenth of the turns. A turn is a message and a streamed run."""
    async with _serving(folder, lambda request: says(_TOKEN * tokens)) as (db, talker):

        async def converse(threads):
            for _ in threads:
                thread = await talker.thread()
                for _ in range(_TURNS_A_THREAD):
                    assert await talker.turn(thread) == tokens

        threads_a_part = count // 10 // _TURNS_A_THREAD
        turns = threads_a_part * _TURNS_A_THREAD
        for part in range(1, 11):
            before, threads = await _totals(db, talker, folder), iter(range(threads_a_part))
            await asyncio.gather(*(converse(threads) for _ in range(_USERS)))
            after = await _totals(db, talker, folder)
            costs = {name: (after[name] - before[name]) / turns for name in after}
            yield part * turns, talker.process.memory_info().rss, costs


async def _totals(db, talker, folder):
    parent = postmaster(folder)
    # A process's times include those of its children that have ended.
    seconds = sum(sum(process.cpu_times()[:4]) for process in [parent, *parent.children()])
    ((transactions, log, size),) = await db.fetch(_DATABASE_TOTALS)
    return {
        "wall ms": time.monotonic() * 1000,
        "Locum CPU ms": sum(talker.process.cpu_times()[:2]) * 1000,
        "Postgres CPU ms": seconds * 1000,
        "transactions": transactions,
        "WAL kB": float(log) / 1000,
        "disk kB": size / 1000,
    }
