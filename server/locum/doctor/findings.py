from collections.abc import Awaitable
from typing import Literal, NamedTuple

from locum.domain.errors import LocumError

# With a "note", things work, though less well than they could.
Verdict = Literal["ok", "note", "failed"]
Outcome = tuple[Verdict, str]


class Finding(NamedTuple):
    subject: str
    check: str
    verdict: Verdict
    detail: str

    @classmethod
    def of_failure(cls, subject: str, check: str, error: LocumError) -> "Finding":
        """Locum's errors already say what to do."""
        return cls(subject, check, "failed", str(error).replace(", then create the run again", ""))


async def finding(subject: str, check: str, trial: Awaitable[Outcome]) -> Finding:
    try:
        return Finding(subject, check, *await trial)
    except LocumError as error:
        return Finding.of_failure(subject, check, error)
