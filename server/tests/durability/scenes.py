"""Situations that several tests start from."""

import asyncio
import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import asyncpg
import openai
from anyio.from_thread import start_blocking_portal

from tests.support.conversation import eventually, until
from tests.support.model import Gate, says

LEASE = 2


class HalfAnswered:
    """A streamed run whose model has said "Half", and says " done" once the gate opens."""

    def __init__(self, talk, model, start=None):
        self.talk, self.gate = talk, Gate()
        model.will(says("Half", self.gate, " done"))
        self.stream = (start or talk.start)(stream=True)
        events = until(self.stream, "thread.message.delta")
        self.run = next(event.data for event in events if event.event == "thread.run.in_progress")
        self.gate.wait_until_reached()

    def finish(self):
        """The run as the stream's last event shows it."""
        self.gate.open()
        return list(self.stream)[-1].data


def seen_from(server, talk):
    """The same conversation, held through another replica."""
    other = copy.copy(talk)
    other.client, other.runs = server.client, server.client.beta.threads.runs
    return other


def at_once(*actions):
    """Each action's result, or its refusal."""
    start = threading.Barrier(len(actions))

    def attempt(action):
        start.wait()
        try:
            return action()
        except openai.APIStatusError as refusal:
            return refusal

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(attempt, actions))


def readiness(server):
    return server.http.get(server.url.removesuffix("/v1") + "/readyz").status_code


@contextmanager
def holding_threads(cluster, url):
    """Locks every thread's row. Yields a function that waits until so many statements are stuck on them."""

    def stuck(count):
        query = (
            "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        return eventually(
            lambda: len(rows := cluster.fetch(url, query)) >= count and [pid for (pid,) in rows]
        )

    with start_blocking_portal(backend_options={"loop_factory": asyncio.new_event_loop}) as portal:
        connection = portal.call(asyncpg.connect, url)
        try:
            portal.call(connection.execute, "BEGIN; SELECT FROM threads FOR UPDATE")
            yield stuck
        finally:
            portal.call(connection.close)
