"""Operators' commands and the replies to them, as messages with these keys:

order/ID/N/TOTAL    piece N of a command, which may carry a model
reply/ID            the partition's answer, committed together with the new state
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from math import inf
from typing import Annotated, Literal

import msgspec

from streamfilter.base.errors import UserError
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.maintenance import WHOLE_STREAM
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.service.interfaces import Message
from streamfilter.service.state_log import split_bytes

Action = Literal[
    "freeze", "unfreeze", "pin", "rollback", "trust", "confirm", "retire", "maintenance", "resume"
]
DONE = {
    "freeze": "Refits were stopped.",
    "unfreeze": "Refits go on.",
    "pin": "A stored model was put in, and frozen.",
    "rollback": "A stored model was put in.",
    "trust": "Its new level was accepted.",
    "confirm": "Its fault was confirmed, and is repaired until it ends.",
    "retire": "It was retired, and is no longer judged.",
    "resume": "It is judged again.",
}
PIECE = re.compile(rb"order/(\w+)/(\d{1,6})/(\d{1,6})")


class Command(msgspec.Struct, frozen=True):
    action: Action
    stream: str | None = None  # None: every stream
    sensor: str = ""  # a name or a pattern; empty for the whole stream
    model: dict[str, bytes] = {}
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0  # of maintenance,
    field: str = ""  # or the field on which it depends
    note: str = ""

    def messages(self, identity: bytes, limit: int) -> Iterator[Message]:
        pieces = split_bytes(msgspec.msgpack.encode(self), limit)
        for n, piece in enumerate(pieces, 1):
            yield b"order/%b/%d/%d" % (identity, n, len(pieces)), piece, None, None

    def apply(self, streams: Streams, now: float) -> list[Incident]:
        """Returns a record for each stream that it touched."""
        if self.action in ("freeze", "unfreeze"):
            touched = streams.freeze(self.action == "freeze", self.stream)
        elif self.action in ("pin", "rollback"):
            for name in (touched := streams.adopt(self.model, self.stream)):
                streams.freeze(self.action == "pin", name)
        else:
            chosen = [s for s in streams.by_name.values() if self.stream in (None, s.name)]
            changed = {each.name: self._change(streams, each, now) for each in chosen}
            return [self.record(name, found, now) for name, found in changed.items() if found]
        return [self.record(name, [], now) for name in touched]

    def _change(self, streams: Streams, stream: Stream, now: float) -> list[str]:
        """Returns the sensors that it touched."""
        fields, maintenance = stream.fields, stream.maintenance
        if self.action == "resume":
            waiting = [*maintenance.until, *maintenance.while_true]
            found = maintenance.end(self._among(waiting) if self.sensor else waiting)
            found += fields.readmit(self._among(sorted(fields.retired)))
        elif self.action == "maintenance":
            found = self._among(stream.columns) if self.sensor else [WHOLE_STREAM]
            maintenance.start(found, self.field or now + self.seconds)
        elif self.action == "confirm":
            found = []
            for sensor in self._among(stream.columns):
                with suppress(UserError):  # no fault of it is suspected
                    stream.filter.confirm(sensor)
                    found.append(sensor)
        else:
            found = self._among(fields.sensors if self.action == "retire" else stream.columns)
            maintenance.end(found)
            if self.action == "trust":
                for sensor in found:
                    streams.trust(sensor, stream.name)
            elif found:
                streams.retire(stream, found)
                fields.exclude(found)
        stream.changed |= bool(found)
        return found

    def _among(self, names: Collection[str]) -> list[str]:
        """A sensor's own name is never read as a pattern."""
        if self.sensor and self.sensor in names:
            return [self.sensor]
        return [name for name in names if name and fnmatchcase(name, self.sensor)]

    def record(self, stream: str, sensors: list[str], now: float) -> Incident:
        if self.action != "maintenance":
            done = DONE[self.action]
        elif self.field:
            done = f"It is in maintenance whenever {self.field!r} is true."
        else:
            done = f"It is in maintenance for {timedelta(seconds=round(self.seconds))}."
        reason, named = f"{done} {self.note}".strip(), [*filter(None, sensors)]
        return Incident.of_command(self.action, stream, named, reason, now)


def next_end(streams: Streams) -> float:
    """The time at which some maintenance is first over."""
    ends = (end for each in streams.by_name.values() for end in each.maintenance.until.values())
    return min(ends, default=inf)


def end_maintenance(streams: Streams, now: float) -> Iterator[Incident]:
    """End that whose time is up."""
    for stream in streams.by_name.values():
        if over := [name for name, end in stream.maintenance.until.items() if end <= now]:
            stream.maintenance.end(over)
            stream.changed = True
            yield Command("resume", note="Its time was up.").record(stream.name, over, now)


class Reply(msgspec.Struct, frozen=True):
    action: str = ""
    streams: list[str] = []
    error: str | None = None

    def message(self, identity: bytes) -> Message:
        return reply_key(identity), msgspec.json.encode(self), None, None


def reply_key(identity: bytes) -> bytes:
    return b"reply/" + identity


class CommandAssembler:
    """Joins the pieces of commands. A command's pieces lie in sequence, perhaps among another's."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, list[bytes]] = {}

    def complete(self, messages: list[Message]) -> Iterator[tuple[bytes, bytes | None]]:
        """The commands that these messages complete, by id. None for one that lacks a piece."""
        for key, value, _, _ in messages:
            if match := PIECE.fullmatch(key or b""):
                identity, n, total = match.groups()
                self._pieces.setdefault(identity, []).append(value or b"")
                if n == total:
                    pieces = self._pieces.pop(identity)
                    yield identity, b"".join(pieces) if len(pieces) == int(total) else None


def run(packed: bytes | None, streams: Streams, now: float) -> tuple[Reply, list[Incident]]:
    if packed is None:
        return Reply(error="a restart cut the command in two. Give it again."), []
    try:
        command = msgspec.msgpack.decode(packed, type=Command)
        records = command.apply(streams, now)
    except (msgspec.MsgspecError, UserError) as error:
        return Reply(error=str(error)), []
    return Reply(command.action, [each.stream for each in records]), records
