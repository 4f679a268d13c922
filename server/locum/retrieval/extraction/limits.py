"""What extraction accepts, and how it says no."""

from typing import Literal

from locum.domain.errors import LocumError

SEARCHABLE_TYPES = (
    *("c", "cpp", "cs", "css", "csv", "doc", "docx", "go", "html", "java", "js", "json"),
    *("md", "pdf", "php", "pptx", "py", "rb", "sh", "tex", "ts", "txt", "xlsx"),
)

MAX_TEXT_BYTES = 25_000_000  # as UTF-8: about 5 million tokens
MAX_TEXT_FILE_BYTES = 100_000_000  # leaves room for UTF-16 and for markup
MAX_DOCUMENT_XML_BYTES = 120_000_000  # parsing takes about 14 times this in memory
MAX_WORKBOOK_XML_BYTES = 400_000_000
MEMORY_BYTES = 2 << 30
TIMEOUT_SECONDS = 300.0  # long, because a busy machine leaves the workers little CPU

ErrorCode = Literal["unsupported_file", "invalid_file", "server_error"]


class ExtractionFailed(LocumError):
    """The text and the code become the file's `last_error`."""

    def __init__(self, message: str, code: ErrorCode = "invalid_file") -> None:
        super().__init__(message)
        self.code = code

    @classmethod
    def too_large(cls) -> "ExtractionFailed":
        return cls(
            f"The file is too large to search: the limit is {MAX_TEXT_BYTES // 1_000_000} MB of text, "
            "about 5 million tokens. Split it into smaller files."
        )

    @classmethod
    def encrypted(cls) -> "ExtractionFailed":
        return cls("The file is encrypted. Remove its password and upload it again.")
