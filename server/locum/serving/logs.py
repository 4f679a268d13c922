"""Log lines, as text for people or JSON for machines, without prompts or secrets."""

import logging
import re
import sys
import traceback
from datetime import UTC, datetime

import asyncpg
import msgspec

from locum.domain.errors import SetupError, Unavailable
from locum.settings import Settings
from locum.store.database import is_outage
from locum.telemetry import traces
from locum.telemetry.watches import activity, current_run, request_id

_WITHHELD = "[withheld]"
# Messages bring in a back end's own words, which may repeat a prompt, with this word.
_QUOTATION = re.compile(r"(?<= said: ).*", re.S)
# asyncio goes on to print the task or callback, with its arguments and its exception's message.
_ASYNCIO_OBJECTS = re.compile(r"[(\n].*", re.S)
_SECRET = re.compile(r"\bsk-[\w-]{8,}|(?<=://)[^/\s@]+(?=@)|(?<=Bearer )\S{8,}")
# These speak of the program. Others may quote the values that it was working on.
_TELLING = (AttributeError, ImportError, IndexError, NameError, OSError, SetupError, TypeError, Unavailable)


class _Lines(logging.Handler):
    def __init__(self, *, as_json: bool, with_details: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._with_details = with_details

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up at each write, since a progress bar replaces it to keep lines above itself.
            sys.stderr.write(self._line(record) + "\n")
        except Exception:
            self.handleError(record)

    def _line(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if not self._with_details:
            message = _QUOTATION.sub(_WITHHELD, message)
            if record.name == "asyncio":
                message = _ASYNCIO_OBJECTS.sub(f" {_WITHHELD}", message)
        message, fields = _cleaned(message), _fields(record)
        error = record.exc_info and record.exc_info[1]
        trail = _cleaned(self._traceback(error)) if error else None
        if self._as_json:
            time = datetime.fromtimestamp(record.created, UTC)
            line = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            return msgspec.json.encode(line | fields | ({"traceback": trail} if trail else {})).decode()
        words = [f"{datetime.fromtimestamp(record.created):%H:%M:%S}", record.levelname, message]
        words += [f"{name}={value}" for name, value in fields.items()]
        return "\n".join(filter(None, (" ".join(words), trail)))

    def _traceback(self, error: BaseException) -> str:
        if self._with_details:
            return "".join(traceback.format_exception(error)).rstrip()
        return "\n".join(_without_values(error, set()))


def _without_values(error: BaseException, seen: set[int]) -> list[str]:
    """A traceback, after those of the errors that led to it."""
    seen.add(id(error))
    earlier = [error.__cause__ or (None if error.__suppress_context__ else error.__context__)]
    earlier += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    lines = [line for e in earlier if e and id(e) not in seen for line in _without_values(e, seen)]
    text = str(error) if isinstance(error, _TELLING) else _WITHHELD
    if isinstance(error, asyncpg.PostgresError):
        text = f"SQLSTATE {error.sqlstate}"
    frames = "".join(traceback.format_tb(error.__traceback__))
    return [*lines, f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {text}"]


def _cleaned(text: str) -> str:
    return _SECRET.sub(_WITHHELD, text).encode(errors="replace").decode()


def _fields(record: logging.LogRecord) -> dict[str, object]:
    run = current_run.get()
    fields = {
        **getattr(record, "fields", {}),
        "request_id": request_id.get() or None,
        "run_id": run and run.claim.run.id,
        "trace_id": traces.tracer and traces.tracer.trace_id(),
    }
    return {name: value for name, value in fields.items() if value is not None}


def configure(settings: Settings | None = None) -> None:
    """With a server's settings. Other commands talk to a person, and so write text."""
    settings = settings or Settings(log_format="text")
    as_json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    handler = _Lines(as_json=as_json, with_details=settings.log_details)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("locum").setLevel(logging.INFO)
    activity.setLevel(logging.DEBUG if settings.log_requests else logging.INFO)
    # An outage is reported once, by the database's watch, not by every statement of PgQueuer's that meets it.
    queue = logging.getLogger("pgqueuer")
    queue.setLevel(logging.ERROR)
    queue.addFilter(lambda record: not (record.exc_info and is_outage(record.exc_info[1])))
