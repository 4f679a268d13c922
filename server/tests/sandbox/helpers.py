"""Threads with a run under way, and ways to run code in them, without a server."""

from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent

import psutil

from locum.domain.files import File
from locum.domain.ids import new_hex_id, new_id, now
from locum.domain.runs import Claim, Run, Truncation
from locum.domain.threads import Thread
from locum.domain.tools import CodeResources, ToolResources
from locum.sandbox.logs import Logs
from locum.store import blobs, files, runs, threads
from locum.store.database import Database
from tests.embedded.processes import descendants


async def printed(kernel, code):
    logs = Logs()
    await kernel.run(dedent(code), logs)
    return logs.text


async def run(interpreter, claim, code):
    session, pieces = await interpreter.open(claim), []
    cell = await session.run(dedent(code), pieces.append)
    assert "".join(pieces) == cell.logs
    return cell


def sandboxes(pid=None):
    """The bubblewrap of each kernel that the process has."""
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):
            if child.name() == "bwrap" and descendants(child.pid):
                found.append(child)
    return found


@dataclass
class Project:
    db: Database
    id: int

    @classmethod
    async def create(cls, db):
        return cls(db, await db.fetchval("INSERT INTO projects (name) VALUES ($1) RETURNING id", new_id("p")))

    async def claim(self, *, run_files=(), thread_files=()):
        thread = Thread(new_id("thread_"), now(), {}, ToolResources(CodeResources(list(thread_files))))
        await threads.insert(self.db, self.id, thread)
        run = Run(
            id=new_id("run_"),
            created_at=now(),
            assistant_id="asst_1",
            thread_id=thread.id,
            status="in_progress",
            model="scripted",
            instructions="",
            tools=[],
            tool_resources=ToolResources(),
            temperature=1,
            top_p=1,
            reasoning_effort=None,
            max_completion_tokens=None,
            max_prompt_tokens=None,
            truncation_strategy=Truncation(),
            response_format="auto",
            tool_choice="auto",
            parallel_tool_calls=True,
        )
        claim = Claim(self.id, run, 1, ToolResources(CodeResources(list(run_files))))
        await runs.insert_if_idle(self.db, claim, 600)
        return claim

    async def upload(self, name, data):
        blob = new_hex_id("part_")
        for start in range(0, len(data) or 1, blobs.PIECE_BYTES):
            await blobs.append(self.db, self.id, blob, start, data[start : start + blobs.PIECE_BYTES])
        file = File(
            id=new_id("file-"), purpose="assistants", filename=name, bytes=len(data), created_at=now()
        )
        await files.insert(self.db, self.id, file)
        await blobs.give_to_file(self.db, self.id, [blob], file.id)
        return file.id

    async def file(self, id):
        return await files.table.get(self.db, self.id, id)

    async def download(self, id):
        sizes = await blobs.of_file(self.db, self.id, id)
        return b"".join([piece async for piece in blobs.read(self.db, self.id, sizes)])

    async def delete(self, id):
        await files.with_expired.delete(self.db, self.id, id)
