"""Threads and their messages."""

from collections.abc import Sequence

import asyncpg

from locum.domain.common import Changes
from locum.domain.errors import RequestError
from locum.domain.ids import new_id, now
from locum.domain.threads import (
    AnnotatedText,
    Attachment,
    ImageUrlPart,
    Message,
    NewMessage,
    NewThread,
    Part,
    PlainText,
    TextPart,
    Thread,
    ThreadSettings,
)
from locum.domain.tools import NamedFileSearch
from locum.models.images import check_image_url
from locum.outbound.fetch import Fetcher
from locum.services.resources import Resources
from locum.store import messages, threads
from locum.store.database import Database


class Threads:
    def __init__(self, db: Database, fetcher: Fetcher, resources: Resources) -> None:
        self._db = db
        self._fetcher = fetcher
        self._resources = resources

    async def create(self, project: int, draft: NewThread) -> Thread:
        async with self._db.atomically(several=bool(draft.messages) or draft.tool_resources.names_any) as db:
            return await self.insert(db, project, draft)

    async def insert(self, transaction: asyncpg.Connection, project: int, draft: NewThread) -> Thread:
        resources = await self._resources.settle(transaction, project, draft.tool_resources, for_thread=True)
        thread = Thread(new_id("thread_"), now(), draft.metadata, resources)
        await threads.insert(transaction, project, thread)
        await self.append(transaction, project, thread.id, draft.messages)
        if any(message.names_files for message in draft.messages):
            return await threads.table.get(transaction, project, thread.id)
        return thread

    async def update(self, project: int, id: str, changes: Changes[ThreadSettings]) -> Thread:
        fields = changes.fields() | {"active_at": now()}
        async with self._db.transaction() as transaction:
            if "tool_resources" in changes.given:
                current = await threads.table.get(transaction, project, id, lock=True)
                given = await self._resources.settle(
                    transaction, project, changes.values.tool_resources, for_thread=True
                )
                fields["tool_resources"] = current.tool_resources.replacing(given)
            return await threads.table.update(transaction, project, id, fields)

    async def delete(self, project: int, id: str) -> None:
        async with self._db.transaction() as transaction:
            thread = await threads.table.get(transaction, project, id, lock=True)
            await threads.table.delete(transaction, project, id)
            await self._resources.release(transaction, project, thread.tool_resources)

    async def add_message(self, project: int, thread_id: str, draft: NewMessage) -> Message:
        async with self._db.atomically(several=draft.names_files) as db:
            (message,) = await self.append(db, project, thread_id, [draft])
        return message

    async def append(
        self,
        db: asyncpg.Connection,
        project: int,
        thread_id: str,
        drafts: Sequence[NewMessage],
        *,
        for_run: str | None = None,
    ) -> list[Message]:
        """Messages that name files need a transaction."""
        at = now()
        added = [self._message(thread_id, draft, at) for draft in drafts]
        if added and (active := await messages.append_if_idle(db, project, added, for_run=for_run)):
            raise RequestError(f"Can't add messages to {thread_id} while a run {active} is active.")
        if any(draft.names_files for draft in drafts):
            await self._resources.attach(db, project, thread_id, added)
        return added

    async def delete_message(self, project: int, thread_id: str, id: str) -> None:
        message = await messages.table.get(self._db, project, id, thread_id=thread_id)
        if message.status == "in_progress":
            raise RequestError(f"Can't delete {id} while the run {message.run_id} is writing it.")
        # Retention tells a thread's age by its newest message, which this may be.
        await threads.table.update(self._db, project, thread_id, {"active_at": now()})
        await messages.table.delete(self._db, project, id, thread_id=thread_id)

    def _message(self, thread_id: str, draft: NewMessage, at: int) -> Message:
        if not draft.content:
            raise RequestError("Message content must be non-empty.", param="content")
        content: list[Part] = []
        for part in [PlainText(draft.content)] if isinstance(draft.content, str) else draft.content:
            if isinstance(part, ImageUrlPart):
                check_image_url(self._fetcher, part.image_url.url, "content")
            content.append(TextPart(AnnotatedText(part.text)) if isinstance(part, PlainText) else part)
        return Message(
            id=new_id("msg_"),
            created_at=at,
            completed_at=at,
            thread_id=thread_id,
            status="completed",
            role=draft.role,
            content=content,
            attachments=[
                *draft.attachments,
                *(Attachment(file_id, [NamedFileSearch()]) for file_id in draft.file_ids),
            ],
            metadata=draft.metadata,
        )
