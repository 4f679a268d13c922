"""The files and vector stores that assistants, threads and messages name."""

from locum.domain.errors import RequestError
from locum.domain.threads import ImageFilePart, NewMessage
from locum.domain.tools import ToolResources


def check_resources(resources: ToolResources) -> None:
    code, search = resources.code_interpreter, resources.file_search
    if (code and code.file_ids) or (search and (search.vector_store_ids or search.vector_stores)):
        raise _no_files("tool_resources")


def check_files(message: NewMessage) -> None:
    if message.attachments:
        raise _no_files("attachments")
    if any(isinstance(part, ImageFilePart) for part in message.content):
        raise _no_files("content")


def _no_files(param: str) -> RequestError:
    return RequestError(
        "This server does not store files or vector stores.", param=param, code="invalid_value"
    )
