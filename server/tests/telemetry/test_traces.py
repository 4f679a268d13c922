import subprocess
import sys

from tests.support.conversation import Conversation, eventually
from tests.support.model import refuses, says
from tests.telemetry.scenes import attributes, log_lines

CALLER = "00f067aa0ba902b7"


def traced_run(client, collector, trace_id):
    talk = Conversation(client, "A private question")
    events = list(talk.start(stream=True, extra_headers={"traceparent": f"00-{trace_id}-{CALLER}-01"}))
    eventually(lambda: len(collector.spans(trace_id)) == 3)
    names = "POST /v1/threads/{thread_id}/runs", "run", "chat scripted"
    return events[-1].data, *(collector.spans(trace_id)[name] for name in names)


def test_a_run_joins_its_callers_trace(server, client, model, collector):
    model.will(says("A private answer", usage=(12, 3)))
    run, request, running, call = traced_run(client, collector, "1" * 32)
    parents = [span.parent_span_id for span in (request, running, call)]
    assert parents == [bytes.fromhex(CALLER), request.span_id, running.span_id]
    assert attributes(request)["http.response.status_code"] == 200
    assert attributes(running)["locum.run.id"] == run.id
    assert attributes(call) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "scripted",
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.usage.output_tokens": 3,
        "locum.queue_wait": 0,
    }
    eventually(lambda: any(line.get("trace_id") == "1" * 32 for line in log_lines(server)))
    for secret in ("private", run.thread_id, server.key):
        assert secret.encode() not in collector.received


def test_a_failure_is_marked_without_its_text(client, model, collector):
    model.will(refuses(400, "Cannot answer 'A private question'"))
    _, request, running, call = traced_run(client, collector, "2" * 32)
    errors = [attributes(span).get("error.type") for span in (request, running, call)]
    assert errors == [None, "server_error", "Refused"]
    assert b"private" not in collector.received


def test_an_endpoint_without_the_extra_gets_a_warning(collector):
    program = """
import asyncio, sys
sys.modules["opentelemetry"] = None
from locum.telemetry import traces

async def main():
    async with traces.exporting():
        assert traces.tracer is None

asyncio.run(main())
"""
    environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)
    assert b"the extra 'otel' is not installed" in done.stderr
