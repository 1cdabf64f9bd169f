"""The simulated reactor as messages: once through the service, or fed to a topic for good."""

import secrets
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count, islice
from typing import Any

import msgspec
import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.quality import parse
from streamfilter.config.loading import load_settings
from streamfilter.config.settings import Settings
from streamfilter.service.in_memory import InMemory
from streamfilter.service.interfaces import Message, Unavailable
from streamfilter.service.kafka import kafka_settings, topics
from streamfilter.service.kafka.client import Cluster, TopicPartition, read_to_end
from streamfilter.service.kafka.transport import KafkaTransport
from streamfilter.service.loop import Service
from streamfilter.service.metrics import Metrics
from streamfilter.simulation.reactor import SENSORS, SHIFT, Reactor, run_reactor

START = datetime(2026, 3, 1, 6, tzinfo=UTC).timestamp()
PERIOD = 5  # seconds between the recording's rows
HEAD_START = 600  # rows that a feed sends at once, so that the first fault comes soon
FAILS_AT = HEAD_START + 60


def times(rows: int) -> list[str]:
    return [_stamp(START + PERIOD * row, "seconds") for row in range(rows)]


def as_csv(plant: Reactor) -> bytes:
    cells = np.where(np.isnan(plant.readings), "", plant.readings.astype(str))
    lines = [("time", *SENSORS), *np.column_stack([times(len(cells)), cells])]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def settings_for(servers: str | None, topic: str | None = None) -> Settings:
    """Without a `topic`, the names are new, so that no run meets another's records."""
    name = f"streamfilter-demo-{secrets.token_hex(4)}"
    kafka = {"bootstrap_servers": servers or "memory:0", "input": topic or f"{name}.raw"}
    return load_settings(kafka=kafka | {"output": f"{name}.clean"})


def clean(plant: Reactor, settings: Settings, cluster: Cluster | None) -> Verdicts:
    """What the service made of the readings, on Kafka or else in memory."""
    rows = zip(times(len(plant.readings)), plant.readings, strict=True)
    sent = [_message("R-101", stamp, row) for stamp, row in rows]
    done = round_trip(settings, cluster, sent) if cluster else InMemory(settings, sent).run()
    return _verdicts([msgspec.json.decode(value or b"") for _, value, _, _ in done])


def round_trip(settings: Settings, cluster: Cluster, messages: Sequence[Message]) -> list[Message]:
    """Send rows to a new input topic, run the service until they are through, and read them."""
    kafka, metrics = kafka_settings(settings), Metrics(settings.metrics, "")
    service = Service(settings, KafkaTransport(settings, cluster, metrics), metrics)
    source = TopicPartition(kafka.inputs[0], 0)
    _ensure_topic(cluster, source.topic)
    with closing(cluster.producer()) as producer:
        producer.send(source, messages)
        producer.flush()
    with closing(cluster.consumer()) as consumer, ThreadPoolExecutor(1) as pool:
        end, running, reached = consumer.offset_range(source).stop, pool.submit(service.run), 0
        try:
            while not running.done() and reached < end:
                time.sleep(0.05)
                with suppress(Unavailable):  # a new broker has no group coordinator yet
                    reached = (consumer.committed(source) or [0])[0]
        finally:
            service.stop()
        running.result()
        return list(read_to_end(consumer, TopicPartition(kafka.output, 0)))


def feed(
    cluster: Cluster, topic: str, units: int, rate: float, failing: str | None = None
) -> Iterator[None]:
    """Send `rate` rows a second from each reactor, for as long as this is iterated."""
    partitions = _ensure_topic(cluster, topic)
    reactors = [_endless(unit, failing) for unit in range(units)]
    started, sent = time.time(), -HEAD_START
    with closing(cluster.producer()) as producer:
        while True:
            due = range(sent, min(int((time.time() - started) * rate) + 1, sent + SHIFT))
            stamps = [_stamp(started + row / rate, "milliseconds") for row in due]
            for unit, reactor in enumerate(reactors):
                rows = zip(stamps, islice(reactor, len(due)), strict=True)
                messages = [_message(f"R-{101 + unit}", stamp, row) for stamp, row in rows]
                producer.send(TopicPartition(topic, unit % partitions), messages)
            producer.flush()
            sent = due.stop
            yield
            time.sleep(0.1)


def _ensure_topic(cluster: Cluster, topic: str) -> int:
    if not cluster.partitions(topic):
        cluster.create(topic, 1, {})
    return topics.await_partitions(cluster, topic, 1).partitions


def _endless(unit: int, failing: str | None) -> Iterator[Floats]:
    """A `failing` sensor reads high from soon after the start, and the others have no faults."""
    for turn in count():
        plant = run_reactor(13 * SHIFT, seed=unit + 1000 * turn)
        if failing:
            column = plant.truth[:, SENSORS.index(failing)]
            column[0 if turn else FAILS_AT :] += round(5 * column[:SHIFT].std(), 1)
        yield from plant.truth if failing else plant.readings


def _stamp(seconds: float, precision: str) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _message(unit: str, stamp: str, row: Floats) -> Message:
    record = {"time": stamp, **dict(zip(SENSORS, row.tolist(), strict=True))}
    return unit.encode(), msgspec.json.encode(record), int(time.time() * 1000), None


def _verdicts(records: list[dict[str, Any]]) -> Verdicts:
    columns = {sensor: column for column, sensor in enumerate(SENSORS)}
    verdicts = parse([record["quality"] for record in records], columns, len(SENSORS))
    verdicts.value[:] = [[record[sensor] for sensor in SENSORS] for record in records]
    return verdicts
