"""What the service asks of Kafka. Any call may raise `Unavailable` or `Refused`."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from streamfilter.base.errors import StreamfilterError, UserError

Headers = list[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None, int | None, Headers | None]  # key, value, ms, headers
Causes = dict[tuple[str, bytes | None, bytes | None, int | None], str]  # by topic, key, value, ms
PROBE = 5.0  # seconds for a question to the cluster
PATIENCE = 15.0  # seconds for a write or a commit
USUAL_LIMIT = 1_048_588  # Kafka's default for max.message.bytes
LARGEST_PIECE = 480 << 10


class Unavailable(StreamfilterError):
    """A failure that may pass. The client that raised it is not used again."""


class OutOfRange(Unavailable):
    """A partition no longer has the offset that was to be read next."""


class Rejected(Unavailable):
    """A topic does not take what was sent. `causes` has the message, where that is known."""

    def __init__(self, detail: str, causes: "Causes | None" = None) -> None:
        super().__init__(detail)
        self.causes = causes or {}


class Refused(UserError):
    """The cluster said no, and will until a setting or a permission changes."""


class Place(NamedTuple):
    topic: str
    partition: int


class Bookmark(NamedTuple):
    """A group's committed offset, with the note that Kafka keeps beside it."""

    offset: int
    note: str = ""


class Batch(NamedTuple):
    messages: list[Message]
    offsets: list[int]
    unreadable: list[tuple[int, Message]]  # with their offsets: a header's name is not UTF-8

    @property
    def end(self) -> int:
        return max(self.offsets[-1:] + [offset for offset, _ in self.unreadable]) + 1


class Description(NamedTuple):
    id: str  # new when the topic is deleted and made again; all zeros before Kafka 2.8
    partitions: int
    replicas: int


class Reader(Protocol):
    """Reads committed messages from chosen partitions, outside any group's assignment."""

    def span(self, place: Place) -> range:
        """The offsets that the partition holds now."""

    def bookmark(self, place: Place) -> Bookmark | None:
        """What the group last committed."""

    def follow(self, offsets: Mapping[Place, int]) -> None:
        """Read from these offsets on, and nothing else."""

    def pause(self, places: Collection[Place], paused: bool) -> None:
        """Stop reading these for now, or go on."""

    def read(self, limit: int, wait: float) -> dict[Place, Batch]:
        """All that comes within `wait` seconds, up to `limit` messages."""

    def position(self, place: Place) -> int:
        """The next offset, past any transaction markers that were read."""

    def lag(self, place: Place) -> int | None:
        """Offsets between the position and the end as last heard, without asking again."""

    def close(self) -> None: ...


class Writer(Protocol):
    """With a transactional id, all from `begin` to `commit` takes effect together or not at all.

    Opening one fences every earlier writer with that id, and settles its open transaction.
    """

    def begin(self) -> None: ...

    def send(self, place: Place, messages: Sequence[Message]) -> None: ...

    def flush(self) -> None:
        """Return once the brokers have acknowledged all that was sent."""

    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None: ...

    def close(self) -> None: ...


class Member(Protocol):
    """Membership of the consumer group. It shares out the partitions, and reads none."""

    def poll(self, wait: float) -> set[int] | None:
        """This replica's partitions, or None during a rebalance."""

    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None:
        """Commit outside any transaction."""

    def close(self) -> None: ...


class Cluster(Protocol):
    def describe(self, topics: Collection[str]) -> dict[str, Description]:
        """Those of the topics that exist."""

    def partitions(self, topic: str) -> int:
        """How many the topic has: 0 if it does not exist."""
        return sum(found.partitions for found in self.describe([topic]).values())

    def configuration(self, topic: str) -> dict[str, str]:
        """The topic's settings, or none without the right to see them."""

    def create(
        self, topic: str, partitions: int, configuration: Mapping[str, str], replicas: int = -1
    ) -> None:
        """Create the topic, unless another replica just has."""

    def grow(self, topic: str, partitions: int) -> None: ...

    def reader(self) -> Reader: ...

    def writer(self, transactional_id: str | None = None, limit: int = USUAL_LIMIT) -> Writer:
        """`limit` is the least max.message.bytes of the topics that it will write to."""

    def member(self) -> Member: ...

    def close(self) -> None: ...


def cut(data: bytes, limit: int) -> list[bytes]:
    """Pieces that fit a topic whose messages may have `limit` bytes, with a key and headers."""
    size = min(limit // 2, LARGEST_PIECE)
    return [data[at : at + size] for at in range(0, len(data), size)]


def read_to_end(
    reader: Reader, place: Place, start: int = 0, stop: int | None = None
) -> Iterator[Message]:
    """The committed messages before `stop`; else all that there are, and perhaps a few later."""
    span = reader.span(place)
    at, moved = max(start, span.start), time.monotonic()
    reader.follow({place: at})
    while at < (span.stop if stop is None else stop):
        for batch in reader.read(1000, 0.01).values():
            yield from batch.messages[: None if stop is None else bisect_left(batch.offsets, stop)]
        if (reached := reader.position(place)) > at:
            at, moved = reached, time.monotonic()
        elif time.monotonic() > moved + PATIENCE:
            raise Unavailable(f"the brokers stopped sending {place.topic!r}")
