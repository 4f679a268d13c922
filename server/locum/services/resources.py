"""The files and vector stores that assistants, threads, runs and messages name."""

from collections.abc import Sequence
from contextlib import suppress

import asyncpg
from msgspec.structs import asdict, replace

from locum.domain.errors import NotFound, RequestError
from locum.domain.threads import ImageFilePart, Message
from locum.domain.tools import (
    MAX_CODE_FILES,
    CodeResources,
    NamedCodeInterpreter,
    NamedFileSearch,
    SearchResources,
    ToolResources,
)
from locum.domain.vector_stores import NewStore, NewStoreFile, StoreExpiry
from locum.retrieval.library import image_type
from locum.services.store_files import StoreFiles
from locum.services.vector_stores import VectorStores
from locum.store import files, threads, vector_stores

# What the hosted API gave every store that it made for a thread.
THREAD_STORE_EXPIRY = StoreExpiry("last_active_at", days=7)


class Resources:
    def __init__(self, stores: VectorStores, store_files: StoreFiles) -> None:
        self._stores = stores
        self._store_files = store_files

    async def settle(
        self, tx: asyncpg.Connection, project: int, given: ToolResources, *, for_thread: bool = False
    ) -> ToolResources:
        """Checks the ids and makes the inline store. Where nothing is named, it sends no statement."""
        if given.store_ids and given.inline_stores:
            raise RequestError(
                "Invalid 'tool_resources.file_search': give 'vector_store_ids' or 'vector_stores', not both.",
                param="tool_resources.file_search",
                code="invalid_value",
            )
        await files.hold(tx, project, given.code_file_ids)
        store_ids = [(await vector_stores.hold(tx, project, store_id)).id for store_id in given.store_ids]
        for inline in given.inline_stores:
            draft = NewStore(**asdict(inline))
            store_ids.append(await self._stores.insert(tx, project, draft, for_thread=for_thread))
        return replace(given, file_search=given.file_search and SearchResources(store_ids))

    async def attach(
        self, tx: asyncpg.Connection, project: int, thread_id: str, messages: Sequence[Message]
    ) -> None:
        """Checks the files that new messages name, and adds the attached ones to the thread's resources."""
        parts = [part for message in messages for part in message.content]
        images = [part.image_file.file_id for part in parts if isinstance(part, ImageFilePart)]
        for image in await files.hold(tx, project, images):
            await image_type(tx, project, image)
        attachments = [attachment for message in messages for attachment in message.attachments]
        await files.hold(tx, project, [attachment.file_id for attachment in attachments])
        for_code = [a.file_id for a in attachments if NamedCodeInterpreter() in a.tools]
        for_search = [NewStoreFile(a.file_id) for a in attachments if NamedFileSearch() in a.tools]
        if not for_code and not for_search:
            return
        resources = (await threads.table.get(tx, project, thread_id, lock=True)).tool_resources
        if for_code:
            resources = replace(resources, code_interpreter=_code_files(resources, for_code))
        if for_search:
            store_id = await self._store_of_thread(tx, project, resources)
            await self._store_files.insert(tx, project, store_id, for_search, for_thread=True)
            resources = replace(resources, file_search=SearchResources([store_id]))
        await threads.table.update(tx, project, thread_id, {"tool_resources": resources})

    async def release(self, tx: asyncpg.Connection, project: int, of_thread: ToolResources) -> None:
        """A deleted thread's own store lives on as the hosted API's did, since clients go on to delete it."""
        for store_id in of_thread.store_ids:
            await vector_stores.expire_if_abandoned(tx, project, store_id, THREAD_STORE_EXPIRY)

    async def _store_of_thread(self, tx: asyncpg.Connection, project: int, resources: ToolResources) -> str:
        for store_id in resources.store_ids:
            with suppress(NotFound):
                if not (await vector_stores.hold(tx, project, store_id)).is_expired:
                    return store_id
        return await self._stores.insert(tx, project, NewStore(), for_thread=True)


def _code_files(resources: ToolResources, added: Sequence[str]) -> CodeResources:
    ids = list(dict.fromkeys([*resources.code_file_ids, *added]))
    if len(ids) > MAX_CODE_FILES:
        raise RequestError(
            f"A thread may have at most {MAX_CODE_FILES} files for code_interpreter, and these attachments "
            f"would make it {len(ids)}. Take some out of the thread's tool_resources.",
            param="attachments",
            code="array_above_max_length",
        )
    return CodeResources(ids)
