"""The metrics of all workers, in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from locum.domain.runs import ENDED
from locum.telemetry import metrics
from locum.telemetry.sharing import Key, every_series

_BOUNDS = [*map(str, metrics.BUCKETS), "+Inf"]
# Shown from the start, since Prometheus sees no rise in a series that first appears at 1.
_EXPECTED: list[Key] = [
    *((metrics.runs.name, status) for status in ENDED),
    *((metrics.indexed_files.name, status) for status in ("completed", "failed")),
    (metrics.active_runs.name,),
    (metrics.waiting_calls.name,),
]


def text(indexing_backlog: int | None) -> bytes:
    return prometheus_client.generate_latest(_Scrape(indexing_backlog))


@dataclass
class _Scrape(Collector):
    indexing_backlog: int | None

    def collect(self) -> Iterator[prometheus_client.Metric]:
        totals = sorted(_totals().items())
        for name, metric in metrics.ALL.items():
            yield _family(metric, [(key[1:], numbers) for key, numbers in totals if key[0] == name])
        if self.indexing_backlog is not None:
            meaning = "Files that are not yet indexed, on all replicas together."
            yield GaugeMetricFamily("locum_indexing_backlog_files", meaning, self.indexing_backlog)


def _totals() -> dict[Key, list[float]]:
    """What a dead worker counted stays in them, but it has no runs any more."""
    shares: dict[Key, list[Sequence[float]]] = defaultdict(list, {key: [[0.0]] for key in _EXPECTED})
    for key, numbers, is_alive in every_series():
        if is_alive or metrics.ALL[key[0]].kind != "gauge":
            shares[key].append(numbers)
    return {key: [*map(sum, zip(*each, strict=True))] for key, each in shares.items()}


def _family(metric: metrics.Metric, series: list[tuple[Key, list[float]]]) -> prometheus_client.Metric:
    if metric.kind == "histogram":
        histogram = HistogramMetricFamily(metric.name, metric.meaning, labels=metric.labels)
        for labels, (*counts, seconds) in series:
            histogram.add_metric(labels, [*zip(_BOUNDS, accumulate(counts), strict=True)], seconds)
        return histogram
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    family = kind(metric.name, metric.meaning, labels=metric.labels)
    for labels, (value,) in series:
        family.add_metric(labels, value)
    return family
