from litestar import post

from locum.api.call import Call
from locum.api.transfer import Form
from locum.domain.files import MAX_PART_BYTES, Completion, NewUpload, Upload, UploadPart

ONE = "/uploads/{upload_id:str}"


@post("/uploads", status_code=200)
async def create_upload(request: Call) -> Upload:
    return await request.services.uploads.create(request.project, await request.parse(NewUpload))


@post(ONE + "/parts", status_code=200, request_max_body_size=None)
async def add_part(request: Call) -> UploadPart:
    chunks = Form(request, "data", MAX_PART_BYTES).chunks()
    return await request.services.uploads.add_part(request.project, request.id("upload_id"), chunks)


@post(ONE + "/complete", status_code=200)
async def complete_upload(request: Call) -> Upload:
    upload_id, completion = request.id("upload_id"), await request.parse(Completion)
    return await request.services.uploads.complete(request.project, upload_id, completion)


@post(ONE + "/cancel", status_code=200)
async def cancel_upload(request: Call) -> Upload:
    return await request.services.uploads.cancel(request.project, request.id("upload_id"))


ROUTES = [create_upload, add_part, complete_upload, cancel_upload]
