"""How a client asks for a file to be cut."""

from typing import Annotated

from msgspec import Meta, Struct

from locum.domain.search import Chunking


class ChunkSizes(Struct, frozen=True):
    max_chunk_size_tokens: Annotated[int, Meta(ge=100, le=4096)]
    chunk_overlap_tokens: Annotated[int, Meta(ge=0)]

    def __post_init__(self) -> None:
        Chunking(self.max_chunk_size_tokens, self.chunk_overlap_tokens)


class AutoChunking(Struct, frozen=True, tag="auto"):
    def sizes(self) -> Chunking:
        return Chunking()


class StaticChunking(Struct, frozen=True, tag="static"):
    static: ChunkSizes

    def sizes(self) -> Chunking:
        return Chunking(self.static.max_chunk_size_tokens, self.static.chunk_overlap_tokens)


ChunkingStrategy = AutoChunking | StaticChunking
