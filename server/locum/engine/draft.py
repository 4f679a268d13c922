"""A message while it is being written."""

from collections.abc import Sequence

from msgspec.structs import replace

from locum.domain.threads import (
    AnnotatedText,
    Annotation,
    Attachment,
    CitedFile,
    FilePath,
    ImageFile,
    ImageFilePart,
    Message,
    MessageCut,
    MessageIncomplete,
    TextPart,
)
from locum.domain.tools import NamedCodeInterpreter
from locum.engine.events import AnnotationAdded, ImageAdded


class Draft:
    def __init__(self) -> None:
        self.text: list[str] = []
        self._annotations: list[Annotation] = []
        self._images: list[ImageFilePart] = []
        self._files: list[str] = []

    def annotate(self, message_id: str, kind: type[Annotation], text: str, file_id: str) -> AnnotationAdded:
        before = "".join(self.text)
        self.text = [before, text]
        start = _utf16_length(before)
        self._annotations.append(kind(text, start, start + _utf16_length(text), CitedFile(file_id)))
        if kind is FilePath:
            self._files.append(file_id)
        return AnnotationAdded(message_id, len(self._annotations) - 1, self._annotations[-1])

    def attach(self, message_id: str, images: Sequence[str], files: Sequence[str]) -> list[ImageAdded]:
        self._files += files
        self._images = [ImageFilePart(ImageFile(file_id)) for file_id in images]
        return [ImageAdded(message_id, index, image) for index, image in enumerate(self._images, 1)]

    def ended(self, message: Message, cut: MessageCut | None, at: int) -> Message:
        message = replace(
            message,
            content=[TextPart(AnnotatedText("".join(self.text), self._annotations)), *self._images],
            attachments=[Attachment(file, [NamedCodeInterpreter()]) for file in dict.fromkeys(self._files)],
        )
        if cut:
            return replace(
                message, status="incomplete", incomplete_details=MessageIncomplete(cut), incomplete_at=at
            )
        return replace(message, status="completed", completed_at=at)


def _utf16_length(text: str) -> int:
    """The clients that cut text at an annotation's offsets are JavaScript and .NET programs."""
    return len(text.encode("utf-16-le")) // 2
