"""One stream's messages, which wait in order until all their readings are judged."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from streamfilter.codecs.gateways.mapping import Reading

Message = tuple[Any, Any, Any]  # a key, a body and a ticket

MOST_MESSAGES, MOST_BYTES = 200_000, 32 << 20


class Parcel(msgspec.Struct, gc=False):
    message: Message
    readings: list[Reading]
    judged: int = 0  # the readings before this one are known to have their verdicts


class Queue:
    """`write` gives a judged message its new body. Without it, only added messages come out."""

    def __init__(self, write: Callable[[Any, list[Reading]], Any] | None) -> None:
        self.write = write
        self.parcels: deque[Parcel] = deque()
        self.released = 0  # messages so far, and so the number of the first that waits
        self.keys: dict[Any, int] = {}  # the number of each waiting key's last message
        self._added: dict[int, list[Message]] = {}  # by the number of the message that they follow
        self._size = 0

    def __len__(self) -> int:
        return len(self.parcels)

    def append(self, message: Message, readings: list[Reading]) -> int:
        """Returns the message's number."""
        key, body, _ = message
        number = self.keys[key] = self.released + len(self.parcels)
        self.parcels.append(Parcel(message, readings))
        self._size += len(body or b"")
        return number

    def insert(self, message: Message, after: int) -> None:
        """Queue an added message behind that of this number, and behind earlier added ones."""
        self._added.setdefault(max(after, next(reversed(self._added), 0)), []).append(message)

    def ticket(self, number: int) -> Any:
        return self.parcels[number - self.released].message[2]

    def is_overfull(self) -> bool:
        return len(self.parcels) > MOST_MESSAGES or self._size > MOST_BYTES

    def release(self) -> list[Message]:
        """The messages at the front that wait no longer."""
        ready: list[Message] = []
        while self.parcels:
            parcel = self.parcels[0]
            while parcel.judged < len(parcel.readings):
                if parcel.readings[parcel.judged].quality is None:
                    return ready
                parcel.judged += 1
            key, body, ticket = self.parcels.popleft().message
            self._size -= len(body or b"")
            if self.keys[key] == self.released:
                del self.keys[key]
            if not parcel.readings:
                ready.append(parcel.message)
            elif self.write:
                ready.append((key, self.write(body, parcel.readings), ticket))
            if self._added:
                ready += self._added.pop(self.released, ())
            self.released += 1
        return ready

    def unjudged(self) -> Iterator[Reading]:
        return (r for parcel in self.parcels for r in parcel.readings if r.quality is None)

    def state(self) -> dict[str, Any]:
        """Readings are kept as JSON, which holds any cell that a message can."""
        waiting = [(p.message, msgspec.json.encode(p.readings)) for p in self.parcels]
        return {"queue": waiting, "released": self.released, "added": self._added}

    def restore(self, state: dict[str, Any]) -> None:
        self.released = state["released"]
        self._added = {after: list(map(tuple, added)) for after, added in state["added"].items()}
        for message, readings in state["queue"]:
            self.append(tuple(message), msgspec.json.decode(readings, type=list[Reading]))
