"""What the transport asks of a Kafka client. Any call may raise `Unavailable` or `Refused`."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from streamfilter.base.errors import UserError
from streamfilter.service.interfaces import Message, Restart, Unavailable

QUERY_TIMEOUT = 5.0  # seconds for a question to the cluster
TIMEOUT = 15.0  # seconds for a write or a commit
DEFAULT_LIMIT = 1_048_588  # Kafka's default for max.message.bytes


class OutOfRange(Restart):
    """A partition no longer has the offset that was to be read next."""


class Rejected(Restart):
    """A topic does not take something that was sent."""


class Refused(UserError):
    """The cluster said no, and will until a setting or a permission changes."""


class TopicPartition(NamedTuple):
    topic: str
    partition: int


class CommittedOffset(NamedTuple):
    """A group's committed offset, with the text that Kafka keeps beside it."""

    offset: int
    metadata: str = ""


Offsets = Mapping[TopicPartition, CommittedOffset]


class MessageBatch(NamedTuple):
    messages: list[Message]
    offsets: list[int]
    unreadable: list[tuple[int, Message]]  # with their offsets: a header's name is not UTF-8

    @property
    def end(self) -> int:
        return max(self.offsets[-1:] + [offset for offset, _ in self.unreadable]) + 1


class TopicDescription(NamedTuple):
    id: str  # new when the topic is deleted and made again; all zeros before Kafka 2.8
    partitions: int
    replicas: int


class Consumer(Protocol):
    """Reads committed messages from chosen partitions, outside any group's assignment."""

    def offset_range(self, tp: TopicPartition) -> range:
        """The offsets that the partition holds now."""

    def offset_at(self, tp: TopicPartition, stamp: int) -> int | None:
        """Of the first message with this time stamp or a later one."""

    def committed(self, tp: TopicPartition) -> CommittedOffset | None:
        """What the group last committed."""

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Read from these offsets on, and nothing else."""

    def pause(self, partitions: Collection[TopicPartition], paused: bool) -> None:
        """Stop reading these for now, or go on."""

    def read(self, limit: int, wait: float) -> dict[TopicPartition, MessageBatch]:
        """All that comes within `wait` seconds, up to `limit` messages."""

    def position(self, tp: TopicPartition) -> int:
        """The next offset, past any transaction markers that were read."""

    def lag(self, tp: TopicPartition) -> int | None:
        """Offsets between the position and the end as last heard, without asking again."""

    def close(self) -> None: ...


class Producer(Protocol):
    """With a transactional id, all from `begin` to `commit` takes effect together or not at all.

    Opening one fences every earlier producer with that id, and settles its open transaction.
    """

    def begin(self) -> None: ...

    def send(self, tp: TopicPartition, messages: Sequence[Message]) -> None: ...

    def flush(self) -> None:
        """Return once the brokers have acknowledged all that was sent."""

    def commit(self, offsets: Offsets) -> None: ...

    def close(self) -> None: ...


class GroupMember(Protocol):
    """Membership of the consumer group. It shares out the partitions, and reads none."""

    def poll(self, wait: float) -> set[int] | None:
        """This replica's partitions, or None during a rebalance."""

    def commit(self, offsets: Offsets) -> None:
        """Commit outside any transaction."""

    def close(self) -> None: ...


class Cluster(Protocol):
    def describe(self, topics: Collection[str]) -> dict[str, TopicDescription]:
        """Those of the topics that exist."""

    def topics(self) -> list[str]:
        """The names of all that the service may see."""

    def partitions(self, topic: str) -> int:
        """How many the topic has: 0 if it does not exist."""
        return sum(found.partitions for found in self.describe([topic]).values())

    def configuration(self, topic: str) -> dict[str, str]:
        """The topic's settings, or none without the right to see them."""

    def create(
        self, topic: str, partitions: int, config: dict[str, str], replicas: int = -1
    ) -> None:
        """Create the topic, unless another replica just has."""

    def grow(self, topic: str, partitions: int) -> None: ...

    def consumer(self) -> Consumer: ...

    def producer(self, transactional_id: str | None = None, limit: int = DEFAULT_LIMIT) -> Producer:
        """`limit` is the least max.message.bytes of the topics that it will write to."""

    def member(self) -> GroupMember: ...

    def close(self) -> None: ...


def read_to_end(
    consumer: Consumer, tp: TopicPartition, start: int = 0, stop: int | None = None
) -> Iterator[Message]:
    """The committed messages before `stop`; else all that there are, and perhaps a few later."""
    span = consumer.offset_range(tp)
    at, moved = max(start, span.start), time.monotonic()
    consumer.assign({tp: at})
    while at < (span.stop if stop is None else stop):
        for batch in consumer.read(1000, 0.01).values():
            yield from batch.messages[: None if stop is None else bisect_left(batch.offsets, stop)]
        if (reached := consumer.position(tp)) > at:
            at, moved = reached, time.monotonic()
        elif time.monotonic() > moved + TIMEOUT:
            raise Unavailable(f"the brokers stopped sending {tp.topic!r}")
