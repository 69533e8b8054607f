"""The text of /metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from streamlearn.serving.counters import BOUNDS, DROPPED, ERRORS, HISTOGRAM, PORTS, ROWS, SECONDS, Counters
from streamlearn.serving.served import Current

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics(Collector):
    """The counts of every worker, and the supervisor's."""

    def __init__(self, current: Current, counters: Counters) -> None:
        self._current = current
        self._counters = counters
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def text(self) -> bytes:
        """Every metric, in Prometheus's format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_requests()
        status = self._current.status
        yield CounterMetricFamily("streamlearn_swaps", "New models that took over.", status.swaps)
        yield CounterMetricFamily("streamlearn_failed_swaps", "Reloads that kept the old model.", status.failed_swaps)
        yield CounterMetricFamily("streamlearn_worker_restarts", "Workers that were replaced.", status.restarts)
        yield GaugeMetricFamily("streamlearn_model_stale", "1 if the latest reload failed.", int(status.is_stale))
        model = GaugeMetricFamily("streamlearn_model_info", "The model in use.", labels=["checksum"])
        model.add_metric([self._current.served.checksum], 1)
        yield model

    def _of_requests(self) -> Iterator[Metric]:
        totals = self._counters.totals()
        cumulative = totals[:, HISTOGRAM:].cumsum(axis=1)
        for name, meaning, counts in (
            ("requests", "Requests to /predict, or runs of lines that arrived together.", cumulative[:, -1]),
            ("rows", "Rows that were answered.", totals[:, ROWS]),
            ("errors", "Requests that were refused, or lines that got nan.", totals[:, ERRORS]),
            ("dropped_connections", "Connections that were closed at a limit.", totals[:, DROPPED]),
        ):
            counter = CounterMetricFamily(f"streamlearn_{name}", meaning, labels=["port"])
            for port, count in zip(PORTS, counts, strict=True):
                counter.add_metric([port], count)
            yield counter
        latency = HistogramMetricFamily("streamlearn_request_seconds", "The time to answer.", labels=["port"])
        bounds = [*map(str, BOUNDS), "+Inf"]
        for port, counts, seconds in zip(PORTS, cumulative, totals[:, SECONDS], strict=True):
            latency.add_metric([port], list(zip(bounds, counts, strict=True)), seconds)
        yield latency
