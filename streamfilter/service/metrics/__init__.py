"""What the service tells Prometheus."""

import time
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from streamfilter.config.settings.service import MetricsSettings
from streamfilter.pipeline import messages
from streamfilter.service.interfaces import REASONS, DeadMessage
from streamfilter.service.metrics.per_stream import StreamMetrics

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 600.0)


class Latency(Collector):
    """A histogram that takes a batch at a time."""

    def __init__(self) -> None:
        self._counts, self._sum = np.zeros(len(SECONDS) + 1, np.int64), 0.0

    def observe(self, stamps: list[int]) -> None:
        """Count the time since each of these Kafka time stamps."""
        waited = (time.time() - np.array(stamps) / 1000).clip(0)
        added = np.bincount(np.searchsorted(SECONDS, waited), minlength=len(self._counts))
        self._counts, self._sum = self._counts + added, self._sum + float(waited.sum())

    def collect(self) -> Iterator[Metric]:
        buckets = zip([*map(str, SECONDS), "+Inf"], self._counts.cumsum().tolist(), strict=True)
        text = "From a message's Kafka time stamp to the commit of its output."
        yield HistogramMetricFamily("streamfilter_latency_seconds", text, list(buckets), self._sum)


class Metrics:
    def __init__(self, settings: MetricsSettings, client: str) -> None:
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "streamfilter", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "streamfilter", registry=registry)

        self.messages_in = counter("messages_in", "Messages read and committed.")
        self.messages_out = counter("messages_out", "Messages written to the output topic.")
        self.dead_letters = counter(
            "dead_letters", "Messages that could not be read or written.", "reason"
        )
        self.skipped = counter("skipped_offsets", "Input that was deleted before it was read.")
        self.sessions_lost = counter("sessions_lost", "Times that an MQTT broker forgot us.")
        self.input_bytes = counter("input_bytes", "Bytes read.")
        self.state_bytes = counter("state_bytes", "Bytes of state written.")
        self.commits = counter("commits", "Batches committed.")
        self.kafka_errors = counter("kafka_errors", "Failures of the broker that were retried.")
        self.ready = gauge("ready", "1 while connected, with every assigned partition restored.")
        self.partitions = gauge("partitions", "Partitions that this replica works on.")
        self.lag = gauge("consumer_lag_messages", "Messages yet to be read.", "topic", "partition")
        self.takeover = gauge("takeover_seconds", "How long the last takeover of partitions took.")
        self.last_commit = gauge("last_commit_timestamp_seconds", "The last commit, or the start.")
        self.batch_seconds = Histogram(
            "streamfilter_batch_seconds",
            "The time to clean and commit one batch.",
            buckets=SECONDS,
            registry=registry,
        )
        self.latency, self.streams = Latency(), StreamMetrics(settings)
        for collector in (self.latency, self.streams, ProcessCollector(registry=None)):
            registry.register(collector)
        build = Info("streamfilter_build", "The release and its client.", registry=registry)
        build.info({"version": version("streamfilter"), "client": client})
        self.last_commit.set_to_current_time()
        for reason in (*messages.REASONS, *REASONS):  # a series must start at 0 for a rise to show
            self.dead_letters.labels(reason)

    def count_dead(self, dead: Iterable[DeadMessage]) -> None:
        for each in dead:
            self.dead_letters.labels(each.objection[0]).inc()
