"""Every metric. docs/monitoring.md describes them.

prometheus_client only writes them out: counting with its classes cost a turn 50 to 65 µs.
"""

from bisect import bisect_left
from functools import cache, lru_cache
from typing import Literal

from locum.telemetry.sharing import allocate

MAX_MODELS = 100
BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)

Kind = Literal["counter", "gauge", "histogram"]


class Series:
    """One number; or for a histogram each bucket's own count, the count beyond them, and the sum.

    Only the event loop's thread may count.
    """

    __slots__ = ("_numbers",)

    def __init__(self, metric: "Metric", labels: tuple[object, ...]) -> None:
        size = len(BUCKETS) + 2 if metric.kind == "histogram" else 1
        self._numbers = allocate((metric.name, *map(str, labels)), size)

    def add(self, amount: float) -> None:
        self._numbers[0] += amount

    def observe(self, seconds: float) -> None:
        self._numbers[bisect_left(BUCKETS, seconds)] += 1
        self._numbers[-1] += seconds


class Metric:
    def __init__(self, kind: Kind, name: str, meaning: str, *labels: str) -> None:
        self.kind = kind
        self.name = f"locum_{name}"
        self.meaning = meaning
        self.labels = labels
        self.of = cache(lambda *values: Series(self, values))
        ALL[self.name] = self


ALL: dict[str, Metric] = {}

runs = Metric("counter", "runs", "Runs that ended here.", "status")
active_runs = Metric("gauge", "active_runs", "Runs that are being worked on here.")
first_token = Metric(
    "histogram", "first_token_seconds", "Time from a run's start or resumption to its first text.", "model"
)
queue_wait = Metric("histogram", "queue_wait_seconds", "Time that a model call waited for a place.", "model")
waiting_calls = Metric("gauge", "waiting_model_calls", "Model calls that wait for a place.")
model_calls = Metric(
    "histogram", "model_call_seconds", "Duration of a model call, without its wait.", "model", "outcome"
)
tokens = Metric("counter", "tokens", "Tokens of model calls.", "model", "kind")
indexed_files = Metric("counter", "indexed_files", "Files whose indexing ended here.", "status")
indexing = Metric("histogram", "indexing_seconds", "Time to extract, embed and store one file.")
responses = Metric(
    "histogram", "http_response_seconds", "Time until a response begins.", "method", "route", "status"
)

_labelled: set[str] = set()


@lru_cache(2 * MAX_MODELS)
def model_label(name: str) -> str:
    """While a back end is away, any name that a client sends is taken for one of its models."""
    if len(_labelled) < MAX_MODELS:
        _labelled.add(name[:256])
    return name if name in _labelled else "(other)"
