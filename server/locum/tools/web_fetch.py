"""The readable text of a page or a document on the web."""

from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from yarl import URL

from locum.domain.server_tools import WebFetchConfig
from locum.domain.tools import Function
from locum.outbound.fetch import Fetched, Fetcher, FetchFailed, FetchRefused, Outgoing
from locum.retrieval.extraction.limits import MEMORY_BYTES, ExtractionFailed
from locum.retrieval.workers import WorkerCrashed, Workers
from locum.tools.server_tool import ServerTool, ToolFailed, ToolResult, text_argument

MAX_BYTES = 25_000_000
READING_SECONDS = 60
PART_CHARACTERS = 12_000
_OFFICE = "application/vnd.openxmlformats-officedocument."
_EXTENSIONS = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/msword": "doc",
    f"{_OFFICE}wordprocessingml.document": "docx",
    f"{_OFFICE}presentationml.presentation": "pptx",
    f"{_OFFICE}spreadsheetml.sheet": "xlsx",
}
_FUNCTION = Function(
    name="web_fetch",
    description="Read the text of a web page or a PDF.",
    parameters={
        "type": "object",
        "properties": {
            "url": {"type": "string"},
            "part": {"type": "integer", "description": "Which part of a long text to read. The first is 1."},
        },
        "required": ["url"],
    },
)


class WebFetch:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._workers = Workers(2, memory_bytes=MEMORY_BYTES, is_urgent=True)

    def tool(self, config: WebFetchConfig) -> ServerTool:
        return ServerTool(_FUNCTION, partial(self._call, config))

    async def close(self) -> None:
        await self._workers.close()

    async def _call(self, config: WebFetchConfig, arguments: dict[str, Any]) -> ToolResult:
        url, part = text_argument(arguments, "url"), arguments.get("part") or 1
        request = Outgoing(url if "://" in url else f"https://{url}", domains=config.allowed_domains)
        try:
            page = await self._fetcher.get(request, max_bytes=MAX_BYTES)
            title, text = await self._read(page)
        except (FetchFailed, FetchRefused, ExtractionFailed) as error:
            raise ToolFailed(str(error)) from None
        count = -(-len(text) // PART_CHARACTERS)
        if not isinstance(part, int) or not 1 <= part <= count:
            raise ToolFailed(f"The argument 'part' must be a whole number from 1 to {count}.")
        title = title or URL(page.url).name or page.url
        heading = f"{title}\n{page.url}" + (f"\nPart {part} of {count}" if count > 1 else "")
        shown = text[(part - 1) * PART_CHARACTERS : part * PART_CHARACTERS]
        return ToolResult(f"{heading}\n\n{shown}", {"title": title, "url": page.url, "text": text})

    async def _read(self, page: Fetched) -> tuple[str, str]:
        try:
            with NamedTemporaryFile(prefix="locum-page-") as scratch:
                job = (page, _extension(page), Path(scratch.name))
                return await self._workers.run(_in_worker, *job, timeout=READING_SECONDS)
        except (WorkerCrashed, MemoryError, TimeoutError):
            raise ToolFailed("Reading the page took too much time or memory.") from None


def _in_worker(page: Fetched, extension: str, scratch: Path) -> tuple[str, str]:
    # Imported here to keep the parsers out of the serving process.
    from locum.tools.pages import title_and_text

    return title_and_text(page, extension, scratch)


def _extension(page: Fetched) -> str:
    if page.body.startswith(b"%PDF-"):
        return "pdf"
    if page.content_type in _EXTENSIONS:
        return _EXTENSIONS[page.content_type]
    if page.content_type.startswith(("image/", "audio/", "video/")):
        raise ToolFailed(f"The URL leads to {page.content_type}, which has no text.")
    return "txt"
