"""What the measures need from a server, whatever its protocol."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from benchmarks.client import Client, Json
from benchmarks.processes import BenchmarkError, Launch, Tree
from benchmarks.script import MODEL, Language, Question

RESULTS = 10


@dataclass(frozen=True)
class Site:
    """What a server is given. Without an `embedding_url` it uses its own embedder."""

    folder: Path
    port: int
    database_url: str
    model_url: str
    embedding_url: str | None


@dataclass(frozen=True)
class Reply:
    first_token_seconds: float
    messages_read: int


@dataclass
class Server(ABC):
    name: ClassVar[str]
    base_path: ClassVar[str] = "/v1"

    site: Site
    http: Client
    language: Language
    process: Tree
    database: Tree
    start_seconds: float

    @classmethod
    @abstractmethod
    async def launch(cls, site: Site) -> Launch:
        """Installs the server if need be, and says how to start it."""

    @abstractmethod
    async def new_thread(self, history: Sequence[Json] = ()) -> str: ...

    @abstractmethod
    def ask(self, thread: str, question: str) -> AsyncIterator[str]:
        """Adds the question and streams the answer. Raises unless the server says that it is complete."""

    async def turn(self, question: Question, thread: str | None = None) -> Reply:
        thread = thread or await self.new_thread()
        return await checked(self.ask(thread, str(question)), self.language.answer(question))


class ToolServer(Server):
    """A server with functions and vector stores."""

    # What a search request must add to be hybrid.
    hybrid_search: ClassVar[Json] = {}

    @abstractmethod
    def ask_with_function(self, thread: str, question: str) -> AsyncIterator[str]: ...

    @abstractmethod
    def ask_with_search(self, store: str, thread: str, question: str) -> AsyncIterator[str]: ...


async def ask_model(http: Client, history: Sequence[Json], question: str) -> AsyncIterator[str]:
    messages = [*history, {"role": "user", "content": question}]
    async for event in http.stream("/chat/completions", model=MODEL, messages=messages):
        for choice in event["choices"]:
            yield choice["delta"].get("content", "")


async def checked(answer: AsyncIterator[str], expected: list[str]) -> Reply:
    began = time.perf_counter()
    first = await anext(answer, "")
    seconds = time.perf_counter() - began
    text = first + "".join([piece async for piece in answer])
    count = text.partition(" ")[0]
    if not count.isdecimal() or text != count + "".join(expected):
        raise BenchmarkError(f"The answer is not what the model said: {text!r}")
    return Reply(seconds, int(count))
