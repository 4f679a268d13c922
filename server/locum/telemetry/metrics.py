"""Every Prometheus metric. docs/monitoring.md describes them."""

import os
from functools import cache, lru_cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from locum.domain.runs import ENDED
from locum.telemetry.sharing import FOLDER_VARIABLE

MAX_MODELS = 100
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

_registry = CollectorRegistry()
disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, help: str, *labels: str) -> Counter:
    return Counter(f"locum_{name}", help, labels, registry=_registry)


def _gauge(name: str, help: str) -> Gauge:
    return Gauge(f"locum_{name}", help, registry=_registry, multiprocess_mode="livesum")


def _seconds(name: str, help: str, *labels: str) -> Histogram:
    return Histogram(f"locum_{name}_seconds", help, labels, registry=_registry, buckets=_SECONDS)


_responses = _seconds("http_response", "Time until a response begins.", "method", "route", "status")
_runs = _counter("runs", "Runs that ended here.", "status")
_queue_wait = _seconds("queue_wait", "Time that a model call waited for a free place.", "model")
_first_token = _seconds("first_token", "Time from a run's start or resumption to its first text.", "model")
_calls = _seconds("model_call", "Duration of a model call, without its wait.", "model", "outcome")
_tokens = _counter("tokens", "Tokens of model calls.", "model", "kind")
_files = _counter("indexed_files", "Files whose indexing ended here.", "status")

active_runs = _gauge("active_runs", "Runs that are being worked on here.")
waiting_calls = _gauge("waiting_model_calls", "Model calls that wait for a free place.")
indexing_seconds = _seconds("indexing", "Time to extract, embed and store one file.")
# Looking a series up by its labels costs more than counting in it, so that is done once.
responses = cache(_responses.labels)
ended_runs = {status: _runs.labels(status) for status in sorted(ENDED)}
indexed_files = {status: _files.labels(status) for status in ("completed", "failed")}


class ModelSeries:
    def __init__(self, model: str) -> None:
        self.queue_wait = _queue_wait.labels(model)
        self.first_token = _first_token.labels(model)
        self.completed = _calls.labels(model, "completed")
        self.failed = _calls.labels(model, "failed")
        self.cancelled = _calls.labels(model, "cancelled")
        self.prompt_tokens = _tokens.labels(model, "prompt")
        self.completion_tokens = _tokens.labels(model, "completion")


_labelled: set[str] = set()


@lru_cache(2 * MAX_MODELS)
def of_model(name: str) -> ModelSeries:
    """While a back end is away, any name that a client sends is taken for one of its models."""
    if len(_labelled) < MAX_MODELS:
        _labelled.add(name)
    return ModelSeries(name if name in _labelled else "(other)")


def forget_worker(pid: int) -> None:
    """What a dead worker counted stays in the totals, but it has no runs any more."""
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


class _Backlog(Collector):
    """A fact of the database, so no process counts it."""

    def __init__(self, files: int) -> None:
        self._files = files

    def collect(self) -> list[GaugeMetricFamily]:
        help = "Files that are not yet indexed, on all replicas together."
        return [GaugeMetricFamily("locum_indexing_backlog_files", help, self._files)]


def exposition(indexing_backlog: int | None) -> bytes:
    """The metrics of all workers, in Prometheus's text format."""
    scraped = CollectorRegistry()
    if FOLDER_VARIABLE in os.environ:
        multiprocess.MultiProcessCollector(scraped)  # type: ignore[no-untyped-call]
    else:
        scraped.register(_registry)
    if indexing_backlog is not None:
        scraped.register(_Backlog(indexing_backlog))
    return generate_latest(scraped)
