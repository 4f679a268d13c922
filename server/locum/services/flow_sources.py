"""Reads what a user adds to a flow's run."""

import asyncio

from locum.agents.facilities import Facilities
from locum.domain.errors import RequestError
from locum.domain.flows import NewSource, Source
from locum.domain.runs import Claim
from locum.domain.server_tools import WebFetchConfig
from locum.engine.indexing import text_of_file
from locum.retrieval.extraction import ExtractionFailed, Extractor
from locum.store import files
from locum.tools.server_tool import ToolFailed


class SourceReader:
    def __init__(self, facilities: Facilities, extractor: Extractor) -> None:
        self._facilities = facilities
        self._extractor = extractor

    async def read(self, claim: Claim, new: NewSource) -> Source:
        """With `text`, an address or a file is only what it is cited as."""
        if new.url and new.file_id:
            raise RequestError("A source has a 'url' or a 'file_id', not both.", param="url")
        if new.file_id:
            return await self._file(claim.project, new.file_id, new)
        if new.text and new.text.strip():
            return Source(new.text, new.title, new.url)
        if new.url:
            return await self._page(claim, new.url, new.title)
        raise RequestError("A source needs a 'url', a 'file_id' or 'text'.")

    async def close(self) -> None:
        await self._extractor.close()

    async def _file(self, project: int, file_id: str, new: NewSource) -> Source:
        db = self._facilities.db
        file = await files.table.get(db, project, file_id)
        try:
            text = new.text or await text_of_file(db, self._extractor, project, file)
        except ExtractionFailed as error:
            raise RequestError(f"The file cannot be read. {error}", param="file_id") from None
        return Source(text, new.title or file.filename, file_id=file.id)

    async def _page(self, claim: Claim, url: str, title: str | None) -> Source:
        toolbox = self._facilities.toolbox
        (fetch,) = await toolbox.tools(claim, [WebFetchConfig()])
        try:
            async with asyncio.timeout(toolbox.seconds):
                page = (await fetch.call({"url": url})).data
        except (ToolFailed, TimeoutError) as error:
            raise RequestError(
                f"The page cannot be read. {str(error) or 'It took too long.'}", param="url"
            ) from None
        return Source(page["text"], title or page["title"], page["url"])
