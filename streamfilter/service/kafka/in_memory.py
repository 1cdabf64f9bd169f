"""The transport in memory, for the demo: one replica, and no broker."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from streamfilter.service.kafka.client import (
    DEFAULT_LIMIT,
    Cluster,
    CommittedOffset,
    Message,
    MessageBatch,
    TopicDescription,
    TopicPartition,
)


class MemoryCluster(Cluster):
    def __init__(self, input_topic: str) -> None:
        self.input_topic = input_topic
        self.logs: dict[TopicPartition, list[Message]] = {}
        self.offsets: dict[TopicPartition, CommittedOffset] = {}
        self.changed = threading.Condition()
        self._configurations: dict[str, dict[str, str]] = {}

    def describe(self, topics: Collection[str]) -> dict[str, TopicDescription]:
        counts = Counter(tp.topic for tp in list(self.logs))
        return {
            topic: TopicDescription("", counts[topic], 1) for topic in topics if topic in counts
        }

    def configuration(self, topic: str) -> dict[str, str]:
        return self._configurations[topic]

    def create(
        self, topic: str, partitions: int, configuration: Mapping[str, str], replicas: int = -1
    ) -> None:
        self._configurations.setdefault(topic, dict(configuration))
        self.grow(topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        for partition in range(partitions):
            self.logs.setdefault(TopicPartition(topic, partition), [])

    def consumer(self) -> "MemoryConsumer":
        return MemoryConsumer(self)

    def producer(
        self, transactional_id: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> "MemoryProducer":
        return MemoryProducer(self)

    def member(self) -> "MemoryGroupMember":
        return MemoryGroupMember(self)

    def close(self) -> None:
        pass


class _Client:
    def __init__(self, cluster: MemoryCluster) -> None:
        self._cluster = cluster

    def close(self) -> None:
        pass


class MemoryConsumer(_Client):
    def offset_range(self, tp: TopicPartition) -> range:
        return range(len(self._cluster.logs[tp]))

    def committed(self, tp: TopicPartition) -> CommittedOffset | None:
        return self._cluster.offsets.get(tp)

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._positions = dict(offsets)
        self._active = set(offsets)

    def pause(self, partitions: Collection[TopicPartition], paused: bool) -> None:
        self._active = (
            self._active.difference(partitions) if paused else self._active.union(partitions)
        )

    def read(self, limit: int, wait: float) -> dict[TopicPartition, MessageBatch]:
        batches = {}
        with self._cluster.changed:
            self._cluster.changed.wait_for(lambda: any(map(self.lag, self._active)), wait)
            for tp in sorted(self._active):
                start = self._positions[tp]
                if messages := self._cluster.logs[tp][start : start + limit]:
                    self._positions[tp] = end = start + len(messages)
                    batches[tp] = MessageBatch(messages, list(range(start, end)), [])
                    limit -= len(messages)
        return batches

    def position(self, tp: TopicPartition) -> int:
        return self._positions[tp]

    def lag(self, tp: TopicPartition) -> int:
        return len(self._cluster.logs[tp]) - self._positions[tp]


class MemoryProducer(_Client):
    def __init__(self, cluster: MemoryCluster) -> None:
        super().__init__(cluster)
        self._sent: list[tuple[TopicPartition, Sequence[Message]]] = []

    def begin(self) -> None:
        pass

    def send(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        self._sent.append((tp, messages))

    def flush(self) -> None:
        self.commit({})

    def commit(self, offsets: Mapping[TopicPartition, CommittedOffset]) -> None:
        with self._cluster.changed:
            for tp, messages in self._sent:
                self._cluster.logs[tp] += messages
            self._sent.clear()
            self._cluster.offsets.update(offsets)
            self._cluster.changed.notify_all()


class MemoryGroupMember(_Client):
    def poll(self, wait: float) -> set[int]:
        time.sleep(wait)
        return set(range(self._cluster.partitions(self._cluster.input_topic)))

    def commit(self, offsets: Mapping[TopicPartition, CommittedOffset]) -> None:
        self._cluster.offsets.update(offsets)
