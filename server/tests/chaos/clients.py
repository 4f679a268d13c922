"""Programs that use the fleet as SDKs do, and write down everything that it acknowledges."""

import asyncio
import itertools
import json
from contextlib import suppress

import aiohttp

from tests.support.conversation import ENDED, WEATHER

_LOST = (aiohttp.ClientError, TimeoutError)


class Unknown(Exception):
    """No answer said whether the write happened."""


class Refused(Exception):
    """A 400 or a 404."""


async def events(response):
    name = None
    async for line in response.content:
        if line.startswith(b"event: "):
            name = line[7:].strip().decode()
        elif line.startswith(b"data: {"):
            yield name, json.loads(line[6:])


class Clients:
    def __init__(self, session, fleet, ledger):
        self._session = session
        self._fleet = fleet
        self._ledger = ledger
        self._numbers = itertools.count()

    async def prepare(self):
        self._plain, self._calling = [
            (await self._insist("POST", "/assistants", {"model": "gpt-4o", "tools": tools}))["id"]
            for tools in ([], [WEATHER])
        ]

    async def converse(self, chance):
        ledger = self._ledger
        thread = (await self._insist("POST", "/threads", {}))["id"]
        ledger.threads.add(thread)
        for _ in range(chance.randint(1, 3)):
            await self._say(thread, chance)
            await self._run(thread, chance)
            if chance.random() < 0.03:
                with suppress(Refused):
                    await self._insist("DELETE", f"/threads/{thread}")
                ledger.deleted_threads.add(thread)
                return
            await self.settle(thread, chance)

    async def index(self):
        word = f"marker{next(self._numbers)}x"
        text = f"The secret word is {word}. " + "Some filler follows it. " * 180
        file = await self._insist("POST", "/files", upload=text.encode())
        store = await self._insist("POST", "/vector_stores", {"file_ids": [file["id"]]})
        self._ledger.files[store["id"], file["id"]] = word

    async def read(self, path, body=None):
        return await self._insist("POST" if body else "GET", path, body)

    async def settle(self, thread, chance):
        """Polls until the thread is idle, and answers what its run asks."""
        while True:
            runs = (await self.read(f"/threads/{thread}/runs"))["data"]
            for run in runs:
                self._saw(run)
            if not (active := [run for run in runs if run["status"] not in ENDED]):
                return
            if active[0]["status"] == "requires_action":
                await self._submit(active[0], chance)
            else:
                await asyncio.sleep(0.2)

    async def _say(self, thread, chance):
        while True:
            text = f"question {next(self._numbers)}"
            body = {"role": "user", "content": text}
            try:
                added = await self._call("POST", f"/threads/{thread}/messages", body)
            except Unknown:
                continue
            except Refused:
                # A run whose creation had no known outcome may have committed late.
                await self.settle(thread, chance)
            else:
                self._ledger.messages[added["id"]] = thread, text
                return

    async def _run(self, thread, chance):
        is_streamed, is_calling = chance.random() < 0.5, chance.random() < 0.3
        body = {"assistant_id": self._calling if is_calling else self._plain, "stream": is_streamed}
        try:
            run = await self._call("POST", f"/threads/{thread}/runs", body)
        except (Unknown, Refused):
            return
        self._saw(run)
        self._ledger.counts["streamed runs" if is_streamed else "polled runs"] += 1
        if chance.random() < 0.1:
            await asyncio.sleep(chance.uniform(0, 0.6))
            with suppress(Unknown, Refused):
                await self._call("POST", f"/threads/{thread}/runs/{run['id']}/cancel", {})
                self._ledger.cancelled.add(run["id"])

    async def _submit(self, run, chance):
        (call,) = run["required_action"]["submit_tool_outputs"]["tool_calls"]
        output = f"output {next(self._numbers)}"
        body = {
            "tool_outputs": [{"tool_call_id": call["id"], "output": output}],
            "stream": chance.random() < 0.5,
        }
        with suppress(Unknown, Refused):
            await self._call(
                "POST", f"/threads/{run['thread_id']}/runs/{run['id']}/submit_tool_outputs", body
            )
            if self._ledger.outputs.setdefault(run["id"], output) != output:
                self._ledger.surprises.append(f"{run['id']} accepted outputs twice")

    def _saw(self, run):
        self._ledger.runs[run["id"]] = run["thread_id"]
        if run["status"] in ENDED:
            self._ledger.endings.setdefault(run["id"], set()).add(run["status"])

    async def _insist(self, method, path, body=None, upload=None):
        while True:
            with suppress(Unknown):
                return await self._call(method, path, body, upload)

    async def _call(self, method, path, body=None, upload=None):
        """Repeats a request for as long as the answer says that this is safe."""
        while True:
            servers = self._fleet.serving
            url = servers[next(self._numbers) % len(servers)].url + path
            try:
                async with self._session.request(method, url, json=body, data=_form(upload)) as response:
                    if response.status == 200:
                        return await (
                            self._follow(response) if body and body.get("stream") else response.json()
                        )
                    await self._judge(response)
            except aiohttp.ClientConnectorError:
                self._ledger.counts["refused connections"] += 1
            except _LOST:
                self._ledger.counts["unknown outcomes"] += 1
                raise Unknown from None
            await asyncio.sleep(0.2)

    async def _judge(self, response):
        text = await response.text()
        if response.status in (400, 404):
            raise Refused(text)
        if response.status != 503 or "retry-after" not in response.headers:
            self._ledger.surprises.append(f"{response.method} {response.url.path}: {response.status} {text}")
        if response.headers.get("x-should-retry") == "false":
            self._ledger.counts["unknown outcomes"] += 1
            raise Unknown
        self._ledger.counts["retried 503s"] += 1

    async def _follow(self, response):
        """The run as the stream last showed it."""
        run, heard = None, ""
        with suppress(*_LOST):
            async for name, data in events(response):
                if data.get("object") == "thread.run":
                    self._saw(run := data)
                elif name == "thread.message.delta":
                    heard += data["delta"]["content"][0]["text"]["value"]
                elif name == "thread.message.completed":
                    self._ledger.messages[data["id"]] = data["thread_id"], heard
        if run is None:
            raise Unknown
        self._ledger.counts["broken streams"] += run["status"] in ("queued", "in_progress")
        return run


def _form(upload):
    if upload is None:
        return None
    form = aiohttp.FormData({"purpose": "assistants"})
    form.add_field("file", upload, filename="notes.txt")
    return form
