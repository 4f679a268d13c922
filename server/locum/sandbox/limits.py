from typing import Self

from msgspec import Struct

from locum.settings import Settings

MOST_ENTRIES = 50_000
MOST_PRINTED_BYTES = 8 * 2**20
MOST_VALUE_BYTES = 8 * 2**20


class Limits(Struct, frozen=True):
    """What one kernel may use, with all its processes. Its files are in memory, and count towards that."""

    seconds: float
    memory: int
    disk: int
    processes: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            seconds=settings.code_seconds,
            memory=settings.code_memory_mb * 2**20,
            disk=settings.code_disk_mb * 2**20,
            processes=settings.code_processes,
        )
