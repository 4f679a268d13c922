"""OpenTelemetry spans. Unless an endpoint is set, none is made and the SDK is not imported."""

import asyncio
import importlib
import logging
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Literal, Protocol

log = logging.getLogger("locum")

Attributes = dict[str, str | int | float]
Kind = Literal["SERVER", "CLIENT", "INTERNAL"]

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


class Span(Protocol):
    def end(self, name: str, attributes: Attributes, error: str | None) -> None:
        """`error` is a kind of failure. Its text could quote a prompt."""


class Tracer(Protocol):
    def begin(self, kind: Kind, headers: Iterable[tuple[bytes, bytes]] | None = None) -> Span:
        """The span is the task's current one until it ends. Its parent is in the `headers`, if given."""

    def trace_id(self) -> str | None: ...

    def close(self) -> None: ...


tracer: Tracer | None = None


@asynccontextmanager
async def exporting() -> AsyncIterator[None]:
    global tracer
    if any(os.environ.get(name) for name in _ENDPOINT_VARIABLES):
        try:
            tracer = importlib.import_module("locum.telemetry.otlp").OtlpTracer()
        except ImportError:
            # Platforms set these variables for every program that they run, so this must not stop a start.
            log.warning("No traces are sent: an OTLP endpoint is set, but the extra 'otel' is not installed.")
    try:
        yield
    finally:
        if tracer:
            await asyncio.to_thread(tracer.close)
            tracer = None
