"""Sends spans to an OTLP collector over HTTP. The SDK reads its own OTEL_* variables."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from threading import Thread

from opentelemetry import context, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from locum.telemetry.traces import Attributes, Kind

_PARENT_HEADERS = (b"traceparent", b"tracestate")
_LAST_SPANS_SECONDS = 2


class OtlpSpan:
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        self._token = context.attach(trace.set_span_in_context(span))

    def end(self, name: str, attributes: Attributes, error: str | None) -> None:
        context.detach(self._token)
        self._span.update_name(name)
        self._span.set_attributes(attributes)
        if error:
            self._span.set_attribute("error.type", error)
            self._span.set_status(trace.StatusCode.ERROR)
        self._span.end()


class OtlpTracer:
    """Not the global provider, since libraries that trace themselves would put prompts into that."""

    def __init__(self) -> None:
        service = {"service.version": version("locum")}
        if not os.environ.get("OTEL_SERVICE_NAME"):
            service["service.name"] = "locum"
        self._provider = TracerProvider(resource=Resource.create(service), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("locum")

    def begin(self, kind: Kind, headers: Iterable[tuple[bytes, bytes]] | None = None) -> OtlpSpan:
        parent = None
        if headers is not None:
            carrier = {n.decode(): value.decode("latin-1") for n, value in headers if n in _PARENT_HEADERS}
            parent = TraceContextTextMapPropagator().extract(carrier)
        return OtlpSpan(self._tracer.start_span("", parent, trace.SpanKind[kind]))

    def trace_id(self) -> str | None:
        current = trace.get_current_span().get_span_context()
        return trace.format_trace_id(current.trace_id) if current.is_valid else None

    def close(self) -> None:
        """The SDK would go on trying a collector that is away for 10 seconds."""
        closing = Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(_LAST_SPANS_SECONDS)
