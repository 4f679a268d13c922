"""file_search: finds passages in a run's vector stores, and words them for the model."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from msgspec import Struct

from locum.domain.errors import RequestError, RunFailed
from locum.domain.runs import Claim, SearchCall, SearchOutcome, SearchRanking, SearchResult
from locum.domain.search import Hit
from locum.domain.threads import PlainText
from locum.domain.tools import FileSearchOptions, FileSearchTool, Function, FunctionTool
from locum.retrieval.library import Library
from locum.store import threads
from locum.store.database import Database, patiently

MAX_TOKENS = 16_000
INDEXING_WAIT_SECONDS = 60

# A small model copies labels and markers into its answer, so its passages are `bare`.
Manner = Literal["cited", "uncited", "bare"]

_DEFAULT_RESULTS = 20
_FEW = 3
_NEARLY_AS_GOOD = 0.85
_QUERY_CHARACTERS = 2000
# Passages are sized without a tokenizer; the prompt as a whole is counted later if it is near a limit.
_BYTES_A_TOKEN = 3.5


class Passage(Struct):
    """A hit, numbered through the whole run so that the model can cite it."""

    number: int
    search: int
    rank: int
    hit: Hit

    @property
    def marker(self) -> str:
        name = " ".join(self.hit.filename.replace("】", "]").replace("【", "[").split())
        return f"【{self.search}:{self.rank}†{name}】"


class FileSearch:
    def __init__(self, library: Library, claim: Claim, thread_stores: list[str]) -> None:
        tools = claim.run.tools
        self._library = library
        self._project = claim.project
        self._thread_stores = thread_stores
        self._stores = [*dict.fromkeys([*thread_stores, *claim.resources.store_ids])]
        self._options = next(
            (tool.file_search for tool in tools if isinstance(tool, FileSearchTool)), FileSearchOptions()
        )
        names = {tool.function.name for tool in tools if isinstance(tool, FunctionTool)}
        name = "file_search"
        while name in names:
            name += "_"
        self.function = Function(
            name=name,
            description="Search the user's uploaded files and documents for passages that answer a question.",
            parameters={
                "type": "object",
                "properties": {"query": {"type": "string", "description": "A complete, specific question."}},
                "required": ["query"],
            },
        )

    @classmethod
    async def open(cls, db: Database, library: Library, claim: Claim) -> "FileSearch":
        try:
            thread = await patiently(partial(threads.table.get, db, claim.project, claim.run.thread_id))
        except RequestError as gone:
            raise RunFailed(str(gone)) from None
        return cls(library, claim, thread.tool_resources.store_ids)

    @property
    def has_files(self) -> bool:
        return bool(self._stores)

    async def find(self, queries: Sequence[str], tokens: int) -> list[Hit]:
        """The best passages that fit into `tokens`."""
        wanted = [*dict.fromkeys(query.strip()[:_QUERY_CHARACTERS] for query in queries if query.strip())]
        if not wanted or not self._stores:
            return []
        search = partial(
            self._library.search,
            self._project,
            self._stores,
            wanted,
            limit=self._options.max_num_results or _DEFAULT_RESULTS,
            ranking=self._options.ranking_options,
        )
        try:
            await self._settled(self._thread_stores)
            hits = await patiently(search)
            if not hits:
                # An assistant's store may load for hours, so it is waited for only when it gave nothing.
                await self._settled(self._stores)
                hits = await patiently(search)
        except RequestError as error:
            raise RunFailed(f"file_search failed. {error}") from None
        return hits[: _fitting([hit.text for hit in hits], tokens)]

    def call(self, call_id: str, passages: Sequence[Passage]) -> SearchCall:
        """As a run step shows it."""
        ranking = self._options.ranking_options
        results = [
            SearchResult(hit.file_id, hit.filename, hit.score, dict(hit.attributes), [PlainText(hit.text)])
            for hit in (passage.hit for passage in passages)
        ]
        return SearchCall(
            call_id, SearchOutcome(SearchRanking(ranking.ranker, ranking.score_threshold), results)
        )

    async def _settled(self, stores: list[str]) -> None:
        if stores:
            await patiently(partial(self._library.settled, self._project, stores, INDEXING_WAIT_SECONDS))


def clearly_best(hits: list[Hit]) -> list[Hit]:
    """A small model answers from whichever passage it read last, so it gets no also-rans."""
    return [hit for hit in hits[:_FEW] if hit.score >= hits[0].score * _NEARLY_AS_GOOD]


def for_the_model(passages: Sequence[Passage], tokens: int, manner: Manner) -> str:
    """As many of the passages as fit; if not even the first does, its beginning."""
    if not passages:
        return "No passage in the files matches. Say so if the question depends on them."
    shown = passages[: _fitting([passage.hit.text for passage in passages], tokens)]
    most = int(tokens * _BYTES_A_TOKEN)
    texts = [passage.hit.text.encode()[:most].decode(errors="ignore") for passage in shown]
    if manner == "bare":
        return "\n\n".join(["Text:", *reversed(texts), "Using the text above, reply concisely to this:"])
    blocks = [f"【{p.number}】 {p.hit.filename}\n{text}" for p, text in zip(shown, texts, strict=True)]
    advice = "Answer from these passages."
    if manner == "cited":
        advice += f" After a statement, cite its passage like this: 【{shown[0].number}】"
    return "\n\n".join([*blocks, advice])


def _fitting(texts: Sequence[str], tokens: int) -> int:
    room = tokens * _BYTES_A_TOKEN
    for count, text in enumerate(texts):
        room -= len(text.encode())
        if room < 0:
            return max(count, 1)
    return len(texts)
