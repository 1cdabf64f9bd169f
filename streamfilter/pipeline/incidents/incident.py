"""An incident, and the message that tells of it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from msgspec import Struct

FIELDS = ("id", "stream", "kind", "sensors", "cause", "start", "end", "readings", "reason")
MOST = 1000  # sensors that a message names
DATES = 1e8, 1e11  # seconds since 1970. A time outside these is a count, in an unknown unit


class Incident(Struct):
    id: str
    stream: str
    kind: str  # fault, event, doubt, outage or command
    sensors: list[str]  # the foremost first; none for an outage, which is the whole stream's
    cause: str | None  # of a fault; or a command's action
    rows: tuple[int, int]  # the first and the last of its stream's, from 0
    times: tuple[float, float]  # of those rows, or NaN
    readings: int
    reason: str
    open: bool
    weight: float = 0.0  # its size, to rank it by

    def message(self) -> dict[str, Any]:
        start, end = map(_moment, self.times, self.rows)
        own = {"start": start, "end": None if self.open else end, "sensors": self.sensors[:MOST]}
        return {name: own[name] if name in own else getattr(self, name) for name in FIELDS}

    @classmethod
    def of_command(
        cls, action: str, stream: str, sensors: Sequence[str], reason: str, time: float
    ) -> "Incident":
        """An operator's command, to be written among the incidents. It is over at once."""
        identity, times = identify(stream, action, *sensors, time), (time, time)
        return cls(identity, stream, "command", [*sensors], action, (0, 0), times, 0, reason, False)


def identify(*facts: str | float) -> str:
    return sha256(ascii(facts).encode()).hexdigest()[:16]


def _moment(time: float, row: int) -> str | float:
    """ISO 8601 in UTC; or the stream's own count; or, without a time, the row's number from 1."""
    if DATES[0] < time < DATES[1]:
        return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")
    return row + 1 if time != time else int(time) if time.is_integer() else time
