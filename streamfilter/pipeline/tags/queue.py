"""One stream's messages, which wait in order until all their readings are judged."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from streamfilter.codecs.gateways.mapping import Reading

Message = tuple[Any, Any, Any]  # a key, a body and a ticket

MOST_MESSAGES, MOST_BYTES = 200_000, 32 << 20


class Waiting(msgspec.Struct, gc=False):
    message: Message
    readings: list[Reading]
    closed: int = 0  # the readings before this one are known to be in closed rows


class Queue:
    """A message is released once its rows are closed, and taken out once they are judged.

    `write` gives it its new body. Without that, only added messages come out.
    """

    def __init__(self, write: Callable[[Any, list[Reading]], Any] | None) -> None:
        self.write = write
        self.messages: dict[int, Waiting] = {}  # by number
        self.taken = self.released = self.appended = 0  # messages so far
        self.keys: dict[Any, int] = {}  # the number of each waiting key's last message
        self._added: dict[int, list[Message]] = {}  # by the number of the message that they follow
        self._ahead: dict[int, list[Message]] = {}  # and of the one that they go before
        self._size = 0

    def __len__(self) -> int:
        return self.appended - self.released

    def append(self, message: Message, readings: list[Reading]) -> int:
        """Returns the message's number."""
        number = self.keys[message[0]] = self.appended
        self.messages[number] = Waiting(message, readings)
        self.appended += 1
        self._size += len(message[1] or b"")
        return number

    def insert(self, message: Message, after: int) -> None:
        """Queue an added message behind that of this number, and behind earlier added ones."""
        self._added.setdefault(max(after, next(reversed(self._added), 0)), []).append(message)

    def insert_before(self, message: Message, number: int) -> None:
        self._ahead.setdefault(number, []).append(message)

    def ticket(self, number: int) -> Any:
        return self.messages[number].message[2]

    def is_overfull(self) -> bool:
        return self.appended - self.released > MOST_MESSAGES or self._size > MOST_BYTES

    def release(self) -> None:
        while waiting := self.messages.get(self.released):
            while waiting.closed < len(waiting.readings):
                if waiting.readings[waiting.closed].quality is None:
                    return
                waiting.closed += 1
            key, body, _ = waiting.message
            self._size -= len(body or b"")
            if self.keys[key] == self.released:
                del self.keys[key]
            self.released += 1

    def take(self, stop: int) -> Iterator[Message]:
        """The released messages before this number."""
        for number in range(self.taken, stop):
            waiting = self.messages.pop(number)
            key, body, ticket = waiting.message
            if self._ahead:
                yield from self._ahead.pop(number, ())
            if not waiting.readings:
                yield waiting.message
            elif self.write:
                yield key, self.write(body, waiting.readings), ticket
            if self._added:
                yield from self._added.pop(number, ())
        self.taken = stop

    def unjudged(self) -> Iterator[Reading]:
        return (r for each in self.messages.values() for r in each.readings if r.quality is None)

    def state(self) -> dict[str, Any]:
        """Readings are kept as JSON, which holds any cell that a message can."""
        waiting = [(p.message, msgspec.json.encode(p.readings)) for p in self.messages.values()]
        return {
            "queue": waiting,
            "released": self.taken,
            "added": self._added,
            "ahead": self._ahead,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.taken = self.released = self.appended = state["released"]
        self._added, self._ahead = (
            {number: list(map(tuple, added)) for number, added in state.get(name, {}).items()}
            for name in ("added", "ahead")
        )
        for message, readings in state["queue"]:
            self.append(tuple(message), msgspec.json.decode(readings, type=list[Reading]))
        self.release()
