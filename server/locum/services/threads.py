"""Threads and their messages."""

from collections.abc import Sequence

from locum.domain.common import Changes
from locum.domain.errors import RequestError
from locum.domain.ids import new_id, now
from locum.domain.threads import (
    AnnotatedText,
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
from locum.models.images import check_image_url
from locum.outbound.fetch import Fetcher
from locum.services.resources import check_files, check_resources
from locum.store import messages, threads
from locum.store.database import Database, Executor


class Threads:
    def __init__(self, db: Database, fetcher: Fetcher) -> None:
        self._db = db
        self._fetcher = fetcher

    async def create(self, project: int, draft: NewThread) -> Thread:
        async with self._db.atomically(several=bool(draft.messages)) as db:
            return await self.insert(db, project, draft)

    async def insert(self, transaction: Executor, project: int, draft: NewThread) -> Thread:
        check_resources(draft.tool_resources)
        thread = Thread(new_id("thread_"), now(), draft.metadata, draft.tool_resources)
        await threads.insert(transaction, project, thread)
        await self.append(transaction, project, thread.id, draft.messages)
        return thread

    async def update(self, project: int, id: str, changes: Changes[ThreadSettings]) -> Thread:
        check_resources(changes.values.tool_resources)
        fields = changes.fields()
        async with self._db.transaction() as transaction:
            if "tool_resources" in changes.given:
                current = await threads.table.get(transaction, project, id, lock=True)
                fields["tool_resources"] = current.tool_resources.replacing(changes.values.tool_resources)
            return await threads.table.update(transaction, project, id, fields)

    async def add_message(self, project: int, thread_id: str, draft: NewMessage) -> Message:
        (message,) = await self.append(self._db, project, thread_id, [draft])
        return message

    async def append(
        self,
        db: Executor,
        project: int,
        thread_id: str,
        drafts: Sequence[NewMessage],
        *,
        for_run: str | None = None,
    ) -> list[Message]:
        at = now()
        added = [self._message(thread_id, draft, at) for draft in drafts]
        if added and (active := await messages.append_if_idle(db, project, added, for_run=for_run)):
            raise RequestError(f"Can't add messages to {thread_id} while a run {active} is active.")
        return added

    async def delete_message(self, project: int, thread_id: str, id: str) -> None:
        message = await messages.table.get(self._db, project, id, thread_id=thread_id)
        if message.status == "in_progress":
            raise RequestError(f"Can't delete {id} while the run {message.run_id} is writing it.")
        await messages.table.delete(self._db, project, id, thread_id=thread_id)

    def _message(self, thread_id: str, draft: NewMessage, at: int) -> Message:
        if not draft.content:
            raise RequestError("Message content must be non-empty.", param="content")
        check_files(draft)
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
            attachments=draft.attachments,
            metadata=draft.metadata,
        )
