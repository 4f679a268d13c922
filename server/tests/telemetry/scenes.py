"""What an operator reads: usage, metrics, spans and log lines."""

import json
from contextlib import contextmanager

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.model import web_server

HELLO = [{"role": "user", "content": "Hello"}]


class Team:
    def __init__(self, server, name):
        self.name = name
        self._server = server
        server.http.post("/locum/projects", json={"name": name}).raise_for_status()
        self.key = server.http.post("/locum/keys", json={"project": name}).json()["secret"]
        self.client = server.sdk(api_key=self.key)

    def get(self, url, **query):
        return self._server.http.get(url, params=query, headers={"authorization": f"Bearer {self.key}"})

    def usage(self):
        return counts(self.get("/locum/usage"))


def counts(response):
    """Runs, chat completions, prompt tokens and completion tokens by model, over all days and projects."""
    totals = {}
    for row in response.raise_for_status().json()["data"]:
        figures = row["runs"], row["chat_completions"], row["prompt_tokens"], row["completion_tokens"]
        totals[row["model"]] = tuple(map(sum, zip(totals.get(row["model"], (0,) * 4), figures, strict=True)))
    return totals


def metrics_url(server):
    return server.url.removesuffix("/v1") + "/metrics"


class Scrape:
    def __init__(self, server):
        # On a new connection each time, which any worker may take.
        self.text = (
            server.http.get(metrics_url(server), headers={"connection": "close"}).raise_for_status().text
        )
        self._samples = [s for family in text_string_to_metric_families(self.text) for s in family.samples]

    def __call__(self, name, **labels):
        return sum(
            sample.value
            for sample in self._samples
            if sample.name == f"locum_{name}" and labels.items() <= sample.labels.items()
        )


def log_lines(server):
    return [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]


class Collector:
    """Takes OTLP over HTTP."""

    def __init__(self):
        self.url = None
        self.received = b""
        self._spans = []

    @classmethod
    @contextmanager
    def serving(cls):
        collector = cls()
        with web_server([web.post("/v1/traces", collector._take)]) as collector.url:
            yield collector

    async def _take(self, request):
        body = await request.read()
        self.received += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self._spans += [span for scope in resource.scope_spans for span in scope.spans]
        return web.Response(content_type="application/x-protobuf")

    def spans(self, trace_id=None):
        return {span.name: span for span in self._spans if trace_id in (None, span.trace_id.hex())}


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}
