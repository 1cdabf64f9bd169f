"""The metrics of each stream and sensor, under a bounded number of labels."""

import math
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamfilter.base.verdicts import Status
from streamfilter.config.settings.service import MetricsSettings
from streamfilter.pipeline.streams import Stream, Streams
from streamfilter.pipeline.tally import Tally
from streamfilter.service.metrics.values import FAMILIES as VALUES
from streamfilter.service.metrics.values import LatestValues

OTHER = "(other)"
KINDS = "fault", "event", "doubt", "outage"
LONGEST_LABEL = 200
PASSED = ("streams", "sensors", "late", "no_time", "tombstone", "no_readings", "no_birth")
FAMILIES = {  # name: labels, and help
    "streams": ("", "Streams in this replica's memory."),
    "streams_evicted_total": ("", "Idle streams that gave way to new ones."),
    "passed_through_total": ("reason", "Records passed on unjudged."),
    "records_total": ("stream status", "Records judged."),
    "anomalies_total": ("stream", "Records that were unusual as they came in."),
    "flags_total": ("stream sensor flag cause", "Readings flagged."),
    "refits_total": ("stream outcome", "Refits of the model."),
    "model_age_records": ("stream", "Records since the model in use was fitted."),
    "model_frozen": ("stream", "1 while refits are frozen."),
    "last_record_timestamp_seconds": ("stream", "When the last record came, to within a scrape."),
    "open_incidents": ("stream kind sensor cause", "Incidents that are open."),
    "maintenance_share": ("stream", "The share of its sensors that are in maintenance."),
    **{name: ("stream sensor", text) for name, text in VALUES.items()},
    "sensor_readings_total": ("stream sensor", "Readings judged, gaps included."),
    "sensor_bad_readings_total": ("stream sensor", "Readings that were faulty or absent."),
    "sensor_incidents_total": ("stream sensor", "Runs of bad readings."),
    "sensor_failures_total": ("stream sensor", "Runs of bad readings that lasted."),
    "sensor_down_records": ("stream sensor", "The length of the open run of bad readings."),
    "sensor_mttr_records": ("stream sensor", "The mean length of a failure."),
    "sensor_mtbf_records": ("stream sensor", "The mean number of records between failures."),
}
HEALTH = {  # each family's field in a stream's health indicators
    "sensor_readings_total": "records",
    "sensor_bad_readings_total": "downtime",
    "sensor_incidents_total": "incidents",
    "sensor_failures_total": "failures",
    "sensor_down_records": "down_for",
    "sensor_mttr_records": "mttr",
    "sensor_mtbf_records": "mtbf",
}
Samples = Counter[tuple[str, ...]]  # by a family's name and its labels' values


def _label(name: str) -> str:
    raw = name.encode(errors="backslashreplace")
    text = raw.decode()
    return text if len(text) <= LONGEST_LABEL else f"{text[:LONGEST_LABEL]}~{zlib.crc32(raw):x}"


def _stream_of(key: tuple[str, ...]) -> str | None:
    return key[1] if FAMILIES[key[0]][0].startswith("stream") else None


def _counts(tally: Tally, stream: str, sensors: dict[str, str]) -> Samples:
    samples: Samples = Counter({("anomalies_total", stream): tally.anomalies})
    for status in Status:
        samples["records_total", stream, status.name.lower()] = tally.rows[status.name.lower()]
    for (sensor, flag, cause), count in tally.flags.items():
        samples["flags_total", stream, sensors.get(sensor, OTHER), flag, cause] += count
    return samples


@dataclass
class _Labelled:
    """A stream with series of its own. They stay as they were if it gives way."""

    label: str
    sensors: dict[str, str] = field(default_factory=dict)  # their labels by name
    seen: int = -1
    seen_at: float = 0.0
    samples: Samples = field(default_factory=Counter)
    as_other: Samples = field(default_factory=Counter)  # its share of the partition's totals
    earlier: Samples = field(default_factory=Counter)  # the part of that from before `tally`
    tally: Tally | None = None

    def update(self, stream: Stream, heard_at: float) -> None:
        label, model, width = self.label, stream.filter, len(stream.columns) or 1
        if stream.seen != self.seen:
            self.seen, self.seen_at = stream.seen, heard_at
        if stream.tally is not self.tally:  # it gave way, and has come back
            self.tally, self.earlier = stream.tally, self.as_other
        self.as_other = self.earlier + _counts(stream.tally, OTHER, {})
        values: dict[tuple[str, ...], float] = {
            **_counts(stream.tally, label, self.sensors),
            **{("refits_total", label, outcome): n for outcome, n in model.refits.items()},
            ("model_age_records", label): model.model_age,
            ("model_frozen", label): model.frozen,
            ("last_record_timestamp_seconds", label): self.seen_at,
            ("maintenance_share", label): stream.maintenance.now(model.sensors) / width,
        }
        for family, indicator in HEALTH.items() if self.sensors else ():
            column = getattr(stream.health, indicator).tolist()
            for sensor, value in zip(model.sensors, column, strict=False):
                if sensor in self.sensors and not math.isnan(value):
                    values[family, label, self.sensors[sensor]] = value
        self.samples = Counter(values)


@dataclass
class Watched:
    streams: Streams
    values: LatestValues
    heard_at: float = field(default_factory=time.time)  # when the partition last had input
    labelled: dict[str, _Labelled] = field(default_factory=dict)
    counts: Samples = field(default_factory=Counter)  # as last published

    def samples(self) -> Samples:
        total = self.streams.tally
        samples: Samples = Counter(
            {("passed_through_total", r): n for r, n in total.passed.items()}
        )
        samples["streams",] = len(self.streams.by_name)
        samples["streams_evicted_total",] = total.evicted
        samples.update(_counts(total, OTHER, {}))
        for name, labelled in self.labelled.items():
            if stream := self.streams.by_name.get(name):
                labelled.update(stream, self.heard_at)
            samples.update(labelled.samples)
            samples.subtract(labelled.as_other)
        self.values.keep(self.streams.by_name)
        samples.update(self._incidents())
        samples.update(self._values())
        return samples

    def _incidents(self) -> Samples:
        labels = [each.label for each in self.labelled.values()]
        samples: Samples = Counter()
        samples.update({("open_incidents", s, kind, "", ""): 0 for s in labels for kind in KINDS})
        trackers = (stream.tracker for stream in self.streams.by_name.values())
        causes = dict(each for tracker in trackers for each in tracker.causes().items())
        for found in self.streams.open_incidents():
            labelled = self.labelled.get(found.stream) or _Labelled(OTHER)
            cause = causes.get(found.id, "")
            sensor = labelled.sensors.get(found.sensors[0], OTHER) if cause else ""
            samples["open_incidents", labelled.label, found.kind, sensor, cause] += 1
        return samples

    def _values(self) -> dict[tuple[str, ...], float]:
        return {
            (family, labelled.label, labelled.sensors[sensor]): value
            for name, labelled in self.labelled.items()
            for family, sensor, value in self.values.of(name)
            if sensor in labelled.sensors
        }


class StreamMetrics(Collector):
    """A scrape asks the loop for the counts, and the loop hands them over between two batches.

    Labels go to the busiest streams at first sight, and come free only with their partition.
    """

    def __init__(self, settings: MetricsSettings) -> None:
        self._settings = settings
        self._partitions: dict[int, Watched] = {}
        self._counters: Samples = Counter({("passed_through_total", why): 0 for why in PASSED})
        self._counters["streams_evicted_total",] = 0
        self._samples: Samples = Counter()
        self._published = threading.Event()
        self._published.set()

    @contextmanager
    def watching(self, partition: int, streams: Streams) -> Iterator[Watched]:
        self._partitions[partition] = watched = Watched(
            streams, LatestValues(self._settings.values)
        )
        streams.observer = watched.values if self._settings.values else None
        try:
            yield watched
        finally:
            del self._partitions[partition]
            labels = {labelled.label for labelled in watched.labelled.values()}
            for key in [key for key in self._counters if _stream_of(key) in labels]:
                del self._counters[key]

    def publish(self) -> None:
        """Serve a waiting scrape, if there is one. Call it from the thread that cleans."""
        if self._published.is_set():
            return
        for watched in self._partitions.values():
            watched.streams.settle()
        self._give_labels()
        gauges: Samples = Counter({("streams",): 0})
        for watched in self._partitions.values():
            before, watched.counts = watched.counts, watched.samples()
            for key, value in watched.counts.items():
                if not key[0].endswith("_total"):
                    gauges[key] += value
                elif value > 0 or _stream_of(key) != OTHER:
                    # Only rises count: a fall, as partitions and labels move, reads as a restart.
                    self._counters[key] += max(value - before[key], 0)
        gauges.update(self._counters)
        self._samples = gauges
        self._published.set()

    def _give_labels(self) -> None:
        given = [each for p in self._partitions.values() for each in p.labelled.values()]
        taken = {OTHER, *(each.label for each in given)}
        room = self._settings.max_sensors - sum(len(each.sensors) for each in given)
        streams = [
            (stream, name, partition, watched.labelled)
            for partition, watched in self._partitions.items()
            for name, stream in watched.streams.by_name.items()
        ]
        for stream, name, partition, labelled in sorted(
            streams, key=lambda s: -s[0].filter.records
        ):
            if name not in labelled and len(taken) <= self._settings.max_streams:
                label = _label(name)
                while not label or label in taken:
                    label = f"{label} (partition {partition})".lstrip()
                taken.add(label)
                labelled[name] = _Labelled(label)
            if name in labelled and room > 0:
                sensors = labelled[name].sensors
                new = [sensor for sensor in stream.filter.sensors if sensor not in sensors]
                new = sorted(new, key=self._partitions[partition].values.chooses, reverse=True)[
                    :room
                ]
                sensors.update({sensor: _label(sensor) for sensor in new})
                room -= len(new)

    def collect(self) -> Iterator[Metric]:
        self._published.clear()
        self._published.wait(2)  # a loop that is busy for longer leaves us the last counts
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for name, (labels, text) in FAMILIES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = kind(f"streamfilter_{name}", text, labels=labels.split())
        for (name, *values), value in self._samples.items():
            families[name].add_metric(values, float(value))
        return iter(families.values())
