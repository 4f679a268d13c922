"""What happens in a run, as its watcher learns of it. `api` turns these into a protocol's events."""

import asyncio

from msgspec import Struct

from locum.domain.runs import CodeImage, CodeLogs, Run, Step, StepCall
from locum.domain.threads import Annotation, ImageFilePart, Message, Thread


class Created(Struct):
    subject: Thread | Run | Step | Message


class Changed(Struct):
    """The subject has a new status."""

    subject: Run | Step | Message


class TextAdded(Struct):
    message_id: str
    pieces: list[str]
    is_first: bool


class AnnotationAdded(Struct):
    """Adds the annotated text as well."""

    message_id: str
    index: int
    annotation: Annotation


class ImageAdded(Struct):
    message_id: str
    index: int
    image: ImageFilePart


class CallsAdded(Struct):
    step_id: str
    calls: list[StepCall]


class CodeOutputAdded(Struct):
    step_id: str
    call_index: int
    index: int
    output: CodeLogs | CodeImage


class Interrupted(Struct):
    """This process can tell no more about the run."""

    reason: str


Event = (
    Created | Changed | TextAdded | AnnotationAdded | ImageAdded | CallsAdded | CodeOutputAdded | Interrupted
)


class Feed:
    """Carries a run's events to its one watcher. The run never waits for the watcher.

    For a watcher that has stopped reading, text is merged, so the backlog is no larger than the answer.
    """

    _LOOSE_PIECES = 512

    def __init__(self) -> None:
        self.is_closed = False
        self._events: list[Event] = []
        self._waiter: asyncio.Future[None] | None = None

    def publish(self, *events: Event) -> None:
        self._events += events
        self.wake()

    def publish_text(self, message_id: str, pieces: list[str], *, is_first: bool) -> None:
        last = self._events[-1] if self._events else None
        if not isinstance(last, TextAdded):
            self.publish(TextAdded(message_id, [*pieces], is_first))
            return
        if len(last.pieces) > self._LOOSE_PIECES:
            last.pieces = ["".join(last.pieces)]
        last.pieces += pieces

    def close(self) -> None:
        self.is_closed = True
        self.wake()

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def take(self) -> list[Event]:
        """Everything since the last call. Empty once the feed is closed, or after a `wake`."""
        if not self._events and not self.is_closed:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        events, self._events = self._events, []
        return events
