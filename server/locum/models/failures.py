"""Turns what a back end says when it fails into a `last_error` that says what to do."""

import re
from typing import Any

from locum.domain.errors import RunErrorCode, RunFailed
from locum.models.chat import PromptTooLong
from locum.settings_file import ENVIRONMENT_BACKEND

_QUOTED_LENGTH = 500
_TOO_LONG = re.compile(
    r"context.{0,3}(length|size|window)|(prompt|input) is too long|maximum model length|input token count",
    re.I,
)
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|model length|tokens >|tokens allowed)"
    r"(?: is| of| of only)? \(?(\d{3,})",
    re.I,
)
_NO_IMAGES = re.compile(r"image|multi-?modal|\bvision", re.I)
_LACKS = r"(?:n[o']t (?:currently |yet )?(?:support|enabled|available|allowed)|unsupported|unavailable)"
_TOOLS = r"(?:tools|tool[ -](?:use|call(?:s|ing))|function[ _-]call(?:s|ing))\b"
_NO_TOOLS = re.compile(
    rf"{_LACKS}(?: param\w*)?\W+{_TOOLS}|\b{_TOOLS}\W+(?:is |are )?{_LACKS}|support tool use"
    r"|--enable-auto-tool-choice|--tool-call-parser|--jinja|(?:supplied|unknown field)\W+tools\b",
    re.I,
)
_SCHEMA = re.compile(r"response.format|json.(?:schema|object|mode)|structured.output|grammar", re.I)
_NO_SCHEMAS = re.compile(rf"^(?!.*invalid schema).*(?:{_LACKS}|unrecogni|must be)", re.I | re.S)
_KEYS = {
    "LOCUM_MODEL_URL": "url",
    "LOCUM_MODEL_API_KEY": "api_key_env",
    "LOCUM_MODEL_TIMEOUT": "timeout",
    "LOCUM_MODEL_CONCURRENCY": "concurrency",
}
_VARIABLE = re.compile("|".join(_KEYS))


class Refused(RunFailed):
    """`said` is the back end's own account."""

    def __init__(self, message: str, code: RunErrorCode = "server_error", *, said: str = "") -> None:
        super().__init__(message, code)
        self.said = said


class ToolsRefused(Refused):
    pass


class SchemaRefused(Refused):
    @property
    def is_lasting(self) -> bool:
        """Whether it takes no schemas at all, as opposed to this one."""
        return bool(_NO_SCHEMAS.match(self.said))


class Transient(Refused):
    """Worth another try, as long as no text has gone out."""

    def __init__(
        self, message: str, code: RunErrorCode = "server_error", *, said: str = "", wait: float | None = None
    ) -> None:
        super().__init__(message, code, said=said)
        self.wait = wait


class Silent(RunFailed):
    pass


def reworded(message: str, backend: str) -> str:
    """The advice here names variables. For a back end of locum.toml, it must name that file's keys."""
    if backend == ENVIRONMENT_BACKEND:
        return message
    return _VARIABLE.sub(lambda found: f"{_KEYS[found[0]]} under [backends.{backend}] in locum.toml", message)


def unreachable(cause: object) -> Transient:
    return Transient(
        f"The model back end cannot be reached ({cause}). Check that it is running and that "
        "LOCUM_MODEL_URL points at it, then create the run again."
    )


def broke_off() -> Transient:
    return Transient(
        "The model back end closed the connection before its answer was finished. "
        "Check its log, then create the run again."
    )


def silent(seconds: float) -> Silent:
    return Silent(
        f"The model back end sent no token for {seconds:g} seconds. Check its load, or raise "
        "LOCUM_MODEL_TIMEOUT, then create the run again."
    )


def not_chat_completions() -> RunFailed:
    return RunFailed(
        "The model back end's answer is not a Chat Completions stream. "
        "Check that LOCUM_MODEL_URL is its OpenAI-compatible address, which usually ends in /v1."
    )


def refused(status: int, body: Any, retry_after: str | None = None) -> RunFailed:
    """`status` is 200 for an error inside a stream."""
    said = _text_of(body)
    if status in (401, 403):
        # Its own words may repeat the key.
        return RunFailed(
            f"The model back end refused Locum's key (HTTP {status}). Check LOCUM_MODEL_API_KEY."
        )
    wait = float(retry_after) if retry_after and retry_after.isdecimal() else None
    if status == 429:
        return Transient(
            f"The model back end's rate limit was reached. Please try again in {wait or 10:.0f} seconds, "
            f"or lower LOCUM_MODEL_CONCURRENCY. It said: {said}",
            "rate_limit_exceeded",
            wait=wait,
        )
    rejection = (
        f"The model back end refused the request (HTTP {status}). Check that the model supports the "
        f"run's tools and settings. It said: {said}"
    )
    if _TOO_LONG.search(said):
        window = _WINDOW.search(said)
        return PromptTooLong(said, int(window[1]) if window else None)
    if _NO_TOOLS.search(said):
        return ToolsRefused(rejection, said=said)
    if _SCHEMA.search(said):
        return SchemaRefused(rejection, said=said)
    if _NO_IMAGES.search(said):
        return RunFailed(
            f"The model did not accept the images. Use a vision model. It said: {said}", "invalid_prompt"
        )
    if status in (200, 408) or status >= 500:
        return Transient(
            f"The model back end failed (HTTP {status}). Check its log, then create the run again. "
            f"It said: {said}",
            said=said,
            wait=wait,
        )
    if status == 404:
        return RunFailed(
            "The model back end answered 404. Check that LOCUM_MODEL_URL ends in /v1 and that it serves "
            f"the model. It said: {said}"
        )
    return Refused(rejection, said=said)


def _text_of(body: Any) -> str:
    while isinstance(body, dict) and (
        inner := body.get("error") or body.get("message") or body.get("detail")
    ):
        body = inner
    return str(body).encode(errors="replace").decode()[:_QUOTED_LENGTH]
