"""The transport in memory, for the demo: one replica, and no broker."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from streamfilter.service.kafka.transport import (
    USUAL_LIMIT,
    Batch,
    Bookmark,
    Cluster,
    Description,
    Message,
    Place,
)


class MemoryCluster(Cluster):
    def __init__(self, input_topic: str) -> None:
        self.input_topic = input_topic
        self.logs: dict[Place, list[Message]] = {}
        self.bookmarks: dict[Place, Bookmark] = {}
        self.changed = threading.Condition()
        self._configurations: dict[str, dict[str, str]] = {}

    def describe(self, topics: Collection[str]) -> dict[str, Description]:
        counts = Counter(place.topic for place in list(self.logs))
        return {topic: Description("", counts[topic], 1) for topic in topics if topic in counts}

    def configuration(self, topic: str) -> dict[str, str]:
        return self._configurations[topic]

    def create(
        self, topic: str, partitions: int, configuration: Mapping[str, str], replicas: int = -1
    ) -> None:
        self._configurations.setdefault(topic, dict(configuration))
        self.grow(topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        for partition in range(partitions):
            self.logs.setdefault(Place(topic, partition), [])

    def reader(self) -> "MemoryReader":
        return MemoryReader(self)

    def writer(
        self, transactional_id: str | None = None, limit: int = USUAL_LIMIT
    ) -> "MemoryWriter":
        return MemoryWriter(self)

    def member(self) -> "MemoryMember":
        return MemoryMember(self)

    def close(self) -> None:
        pass


class _Client:
    def __init__(self, cluster: MemoryCluster) -> None:
        self._cluster = cluster

    def close(self) -> None:
        pass


class MemoryReader(_Client):
    def span(self, place: Place) -> range:
        return range(len(self._cluster.logs[place]))

    def bookmark(self, place: Place) -> Bookmark | None:
        return self._cluster.bookmarks.get(place)

    def follow(self, offsets: Mapping[Place, int]) -> None:
        self._positions = dict(offsets)
        self._active = set(offsets)

    def pause(self, places: Collection[Place], paused: bool) -> None:
        self._active = self._active.difference(places) if paused else self._active.union(places)

    def read(self, limit: int, wait: float) -> dict[Place, Batch]:
        batches = {}
        with self._cluster.changed:
            self._cluster.changed.wait_for(lambda: any(map(self.lag, self._active)), wait)
            for place in sorted(self._active):
                start = self._positions[place]
                if messages := self._cluster.logs[place][start : start + limit]:
                    self._positions[place] = end = start + len(messages)
                    batches[place] = Batch(messages, list(range(start, end)), [])
                    limit -= len(messages)
        return batches

    def position(self, place: Place) -> int:
        return self._positions[place]

    def lag(self, place: Place) -> int:
        return len(self._cluster.logs[place]) - self._positions[place]


class MemoryWriter(_Client):
    def __init__(self, cluster: MemoryCluster) -> None:
        super().__init__(cluster)
        self._sent: list[tuple[Place, Sequence[Message]]] = []

    def begin(self) -> None:
        pass

    def send(self, place: Place, messages: Sequence[Message]) -> None:
        self._sent.append((place, messages))

    def flush(self) -> None:
        self.commit({})

    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None:
        with self._cluster.changed:
            for place, messages in self._sent:
                self._cluster.logs[place] += messages
            self._sent.clear()
            self._cluster.bookmarks.update(bookmarks)
            self._cluster.changed.notify_all()


class MemoryMember(_Client):
    def poll(self, wait: float) -> set[int]:
        time.sleep(wait)
        return set(range(self._cluster.partitions(self._cluster.input_topic)))

    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None:
        self._cluster.bookmarks.update(bookmarks)
