from litestar import delete, get, post
from litestar.response.base import ASGIResponse

from locum.api import parsing
from locum.api.call import Call
from locum.api.transfer import Download, Form
from locum.domain.common import Deleted, Page
from locum.domain.files import MAX_FILE_BYTES, File, FileQuery, NewFile
from locum.store import files

ONE = "/files/{file_id:str}"


@post("/files", status_code=200, request_max_body_size=None)
async def create_file(request: Call) -> File:
    form = Form(request, "file", MAX_FILE_BYTES)
    async with request.services.files.receiving(request.project, form.chunks(), MAX_FILE_BYTES) as blob:
        draft = parsing.parse({**form.fields(), "filename": form.filename}, NewFile, strict=False)
        return await request.services.files.create(request.project, draft, blob)


@get("/files")
async def list_files(request: Call) -> Page[File]:
    query = request.options(FileQuery)
    only = {"purpose": query.purpose} if query.purpose else None
    return await files.table.page(request.db, request.project, query, only=only)


@get(ONE)
async def get_file(request: Call) -> File:
    return await files.table.get(request.db, request.project, request.file_id())


@get(ONE + "/content")
async def download_file(request: Call) -> ASGIResponse:
    return Download(*await request.services.files.download(request.auth, request.file_id()))


@delete(ONE, status_code=200)
async def delete_file(request: Call) -> Deleted:
    await request.services.files.delete(request.project, request.file_id())
    return Deleted(request.file_id(), "file")


ROUTES = [create_file, list_files, get_file, download_file, delete_file]
