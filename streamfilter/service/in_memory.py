"""A transport in memory, for the demo: one partition, no broker, and no state that lasts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from streamfilter.config.settings import Settings
from streamfilter.service.interfaces import Input, Message, Objection, Output, Position
from streamfilter.service.loop import Service
from streamfilter.service.metrics import Metrics


class InMemory:
    """It is its own source, sink and state store."""

    name, address = "memory", ""
    limit = incident_limit = 1 << 20

    def __init__(self, settings: Settings, messages: list[Message]) -> None:
        self._input, self._polled = messages, range(0)
        self._output: list[Message] = []
        self._service = Service(settings, self, Metrics(settings.metrics, self.name))

    def run(self) -> list[Message]:
        """Run the service until it has read all the messages, and return its output."""
        self._service.run()
        return self._output

    def assignment(self) -> set[int]:
        return {0}

    @contextmanager
    def open(self, partition: int) -> Iterator[tuple[Self, Self, Self]]:
        yield self, self, self

    def poll(self, enough: int) -> None:
        self._polled = range(len(self._input))[self._polled.stop :][:enough]
        if self._polled.stop == len(self._input):
            self._service.stop()

    @property
    def position(self) -> Position:
        return Position({}, {"source": self._polled.stop})

    def is_committed(self, position: Position) -> bool:
        return False

    def take(self) -> Input:
        polled = self._polled
        return Input(self._input[polled.start : polled.stop], [0] * len(polled), polled, [], [])

    def objections(self, messages: Sequence[Message]) -> dict[int, Objection]:
        return {}

    def send(self, output: Output) -> None:
        self._output += output.messages.get(0, [])

    def read(self) -> dict[bytes, bytes]:
        return {}

    def write(self, changes: Iterable[tuple[bytes, bytes | None]]) -> int:
        return 0

    def _nothing(self, *given: object, **named: object) -> None:
        pass

    resume = commit = close = _nothing
