"""Files that arrive in parts. Completing an upload copies nothing: the file takes over the parts."""

import hashlib
from collections.abc import AsyncIterator

from msgspec.structs import replace

from locum.domain.errors import RequestError
from locum.domain.files import MAX_PART_BYTES, Completion, NewUpload, Upload, UploadPart
from locum.domain.ids import now
from locum.services.files import Files, incomplete
from locum.store import blobs, files, uploads
from locum.store.database import Database, Executor


class Uploads:
    def __init__(self, db: Database, files: Files) -> None:
        self._db = db
        self._files = files

    async def create(self, project: int, draft: NewUpload) -> Upload:
        draft.check()
        return await uploads.insert(self._db, project, draft)

    async def add_part(self, project: int, id: str, chunks: AsyncIterator[bytes]) -> UploadPart:
        await _pending(self._db, project, id)
        async with (
            self._files.receiving(project, chunks, MAX_PART_BYTES) as blob,
            self._db.transaction() as tx,
        ):
            upload = await _pending(tx, project, id)
            await files.check_room(tx, project)
            if await blobs.give_to_upload(tx, project, blob.id, id, upload.expires_at) != blob.size:
                raise incomplete()
        return UploadPart(blob.id, now(), id)

    async def complete(self, project: int, id: str, completion: Completion) -> Upload:
        upload = await _pending(self._db, project, id)
        sizes = _chosen(upload, await blobs.of_upload(self._db, project, id), completion.part_ids)
        if completion.md5:
            await self._check_md5(project, sizes, completion.md5)
        async with self._db.transaction() as tx:
            await _pending(tx, project, id)
            file = await self._files.insert(tx, project, await uploads.draft(tx, project, id), sizes)
            return replace(await _close(tx, project, id, "completed"), file=file)

    async def cancel(self, project: int, id: str) -> Upload:
        async with self._db.transaction() as tx:
            await _pending(tx, project, id)
            return await _close(tx, project, id, "cancelled")

    async def delete_expired(self) -> None:
        await blobs.delete_expired(self._db)
        await uploads.forget_old(self._db)

    async def _check_md5(self, project: int, sizes: dict[str, int], expected: str) -> None:
        digest = hashlib.md5(usedforsecurity=False)
        async for piece in blobs.read(self._db, project, sizes):
            digest.update(piece)
        if digest.hexdigest() != expected.lower():
            raise RequestError(
                f"Invalid 'md5': the parts have the checksum {digest.hexdigest()}.",
                param="md5",
                code="invalid_value",
            )


async def _pending(db: Executor, project: int, id: str) -> Upload:
    upload = await uploads.table.get(db, project, id, lock=True)
    if upload.status != "pending":
        raise RequestError(f"Upload {id} is already {upload.status}.")
    return upload


async def _close(tx: Executor, project: int, id: str, status: str) -> Upload:
    await blobs.delete_of_upload(tx, project, id)
    return await uploads.table.update(tx, project, id, {"status": status})


def _chosen(upload: Upload, parts: dict[str, int], ids: list[str]) -> dict[str, int]:
    if unknown := [part_id for part_id in ids if part_id not in parts]:
        problem = f"the upload has no part '{unknown[0]}'"
    elif not ids or len(set(ids)) < len(ids):
        problem = "name at least one part, and each only once"
    elif (size := sum(parts[part_id] for part_id in ids)) != upload.bytes:
        problem = f"the parts have {size} bytes, but the upload was created for {upload.bytes}"
    else:
        return {part_id: parts[part_id] for part_id in ids}
    raise RequestError(f"Invalid 'part_ids': {problem}.", param="part_ids", code="invalid_value")
