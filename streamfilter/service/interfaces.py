"""What the service asks of a transport. Any call may raise `Unavailable`.

A step is committed by `Sink.send`, `StateStore.write` and `Source.commit`, in that order. Each
must be durable before the next, unless the last makes all three take effect together.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

import msgspec

from streamfilter.base.errors import Unavailable as Unavailable

Headers = list[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None, int | None, Headers | None]  # key, value, ms, headers
Objection = tuple[str, str]  # a dead letter's reason and detail
Role = Literal["output", "incidents"]  # of a topic that can be followed
REASONS = "too_large_to_write", "rejected", "bad_header"  # that a transport may give


class Restart(Unavailable):
    """No outage, but the work must start again from the last commit."""


class Position(msgspec.Struct, frozen=True):
    """Where a source stands. It is stored with the state, and only the source reads it."""

    names: dict[str, str]  # what the offsets refer to
    offsets: dict[str, int]


class DeadMessage(NamedTuple):
    message: Message
    partition: int  # of the input
    offset: int | None
    objection: Objection


class Input(NamedTuple):
    messages: list[Message]
    partitions: list[int]  # of the input, from which each message first came
    offsets: Sequence[int]  # there
    unreadable: list[DeadMessage]
    commands: list[Message]
    drained: bool = False  # nothing more waits to be read


class Output(msgspec.Struct):
    messages: dict[int, list[Message]] = {}  # by the input's partition
    dead: list[DeadMessage] = []
    incidents: list[Message] = []
    replies: list[Message] = []  # to commands


class Sample(NamedTuple):
    """What `check` finds at a broker."""

    lines: list[str]
    problems: list[str]
    messages: list[Message]


class Source(Protocol):
    @property
    def position(self) -> Position:
        """Just past all that was taken."""

    def is_committed(self, position: Position) -> bool:
        """Whether the broker has this position for the last commit."""

    def resume(self, position: Position | None) -> None:
        """Go on from the stored state's position, or as near as is possible."""

    def take(self) -> Input:
        """What the transport's last poll brought."""

    def commit(self) -> None: ...


class Sink(Protocol):
    incident_limit: int  # bytes in the value of one

    def objections(self, messages: Sequence[Message]) -> dict[int, Objection]:
        """Why it cannot write some of these, by their index."""

    def send(self, output: Output) -> None: ...


class StateStore(Protocol):
    name: str  # for an error message
    limit: int  # bytes in one value

    def read(self) -> dict[bytes, bytes]: ...

    def write(self, changes: Iterable[tuple[bytes, bytes | None]]) -> int:
        """Apply them in order, where None deletes a key. Returns the bytes written."""


class Transport(Protocol):
    name: str
    address: str

    def assignment(self) -> Collection[int] | None:
        """This replica's partitions, or None while they are shared out."""

    def open(self, partition: int) -> AbstractContextManager[tuple[Source, Sink, StateStore]]:
        """Fence the partition's last owner. Partitions open and commit in threads, side by side."""

    def poll(self, enough: int) -> None:
        """Wait briefly for input to the open sources, or until there are enough messages."""

    def close(self) -> None: ...
