"""One stream of tags: from messages into rows, through the filter, and back into messages."""

from collections.abc import Callable
from math import nan
from typing import Any

import msgspec

from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.codecs import quality as output
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.gateways.writer import TagWriter
from streamfilter.config.settings.input import seconds
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.assembler import Assembler, Progress, layers
from streamfilter.pipeline.tags.intervals import Intervals
from streamfilter.pipeline.tags.judging import judge
from streamfilter.pipeline.tags.queue import Message, Queue

AddedTicket = Callable[[Any, Any], Any]  # from the tickets of the tag's last message and the row's


class Joiner:
    def __init__(
        self, streams: Streams, stream: Stream, writer: TagWriter, added_ticket: AddedTicket
    ) -> None:
        settings = streams.settings
        self.streams, self.stream, self.writer = streams, stream, writer
        self.added_ticket = added_ticket
        self.whole_rows = settings.output.shape == "rows"
        self.assembler = Assembler(seconds(settings.input.period), seconds(settings.input.wait))
        self.schedule = Intervals()
        self.queue = Queue(None if self.whole_rows else writer.message)
        self.latest: dict[str, tuple[Message, Reading]] = {}  # the pattern for added messages
        self.lost: set[str] = set()  # tags last reported as missing
        self.values: dict[str, Any] = {}  # for whole rows: each tag's last cleaned value

    def add(self, message: Message, readings: list[Reading]) -> list[Message]:
        """Take a message, and return those that are now ready."""
        number = self.queue.append(message, readings)
        fields, assembler = self.stream.fields, self.assembler
        for reading in readings:
            reading.message = number
            if reading.tag not in fields.settled and not self._learn(reading):
                self._pass(reading, "sensors")
            elif reading.time is None:
                self._pass(reading, "no_time")
            elif not assembler.add(reading, reading.time):
                self._pass(reading, "late")
            elif reading.tag in fields.sensors:
                self.latest[reading.tag] = (message, reading)
        if assembler.look():
            for row in assembler.due():
                self._close(row)
            for reading in assembler.strays():
                self._pass(reading, "late")
        elif assembler.progress.overdue and assembler.set_back:
            return self._restart()
        ready = self.queue.release()
        while self.queue.is_overfull():
            self._close(assembler.cut())
            ready += self.queue.release()
        return ready

    def flush(self) -> list[Message]:
        self.stream.changed = True
        while self.assembler.instants:
            self._close(self.assembler.cut())
        return self.queue.release()

    def _restart(self) -> list[Message]:
        ready = self.flush()
        self.assembler.restart()
        self.schedule = Intervals()
        self.streams.note(
            "clock",
            "The time stamps went back and stayed there, so rows started afresh from that time. "
            "If this is a file sorted by tag, sort it by time: related tags then meet.",
        )
        return ready

    def _learn(self, reading: Reading) -> bool:
        """False if the tag is a sensor past the limit."""
        cell = None if reading.grade is Grade.BAD else reading.cell
        self.stream.learn([(reading.tag, cell)])
        self.stream.fields.growth = 0  # every tag comes alone, so that is no sign of trouble
        return not self.stream.fields.overflowed

    def _pass(self, reading: Reading, reason: str) -> None:
        """Let a reading through, marked."""
        streams = self.streams
        reading.quality = output.unjudged(reason, Status.DOUBTFUL)
        if reason == "sensors":
            streams.note_overflow()
        else:
            streams.tally.passed[reason] += 1
        if reason == "late":
            reading.finding = output.entry(
                Flag.SUSPECT, Cause.LATE, reading.cell, nan, nan, streams.settings.output.codes
            )
        if reason == "no_time":
            streams.note(
                reason,
                f"Readings without a readable time stamp (such as {str(reading.stamp)[:40]!r}) "
                "pass through unjudged. Name its field in input.time, and the order of a date's "
                "parts in file.dates.",
            )
        if self.whole_rows:
            self._add_row([reading], {})

    def _close(self, row: list[Reading]) -> None:
        earlier: dict[str, Reading] = {}
        for layer in layers(row):
            if earlier and all(_repeats(r, earlier[tag]) for tag, r in layer.items()):
                for tag, reading in layer.items():
                    first = earlier[tag]
                    reading.quality, reading.finding = first.quality, first.finding
                    reading.change = first.change
                continue
            self._judge(layer, None if earlier else self.schedule)
            earlier = layer

    def _judge(self, row: dict[str, Reading], schedule: Intervals | None) -> None:
        readings = list(row.values())
        estimates: list[Reading] = []
        resting: dict[str, Any] = {}
        if any(map(self.stream.fields.may_be_sensor, row)):
            on_change = self.writer.mapping.on_change
            estimates, resting = judge(self.streams, self.stream, row, schedule, on_change)
        else:
            self.streams.tally.passed["no_readings"] += 1
            for reading in readings:
                reading.quality = output.unjudged("no_readings")
        if self.lost:
            self.lost -= row.keys()
        if self.whole_rows:
            readings += estimates
            self._add_row(readings, self.values | resting)
            sensors = self.stream.fields.sensors
            self.values |= {r.tag: r.value for r in readings if r.tag in sensors}
        elif estimates and self.streams.settings.mode == "repair":
            after = max(reading.message for reading in readings)
            for estimate in estimates:
                if estimate.tag not in resting:
                    self._add_estimate(estimate, after)

    def _add_row(self, readings: list[Reading], resting: dict[str, Any]) -> None:
        after = max(reading.message for reading in readings)
        body = self.writer.row(self.stream.name, readings, resting)
        ticket = self.queue.ticket(after)
        self.queue.insert((self.stream.name.encode() or None, body, ticket), after)

    def _add_estimate(self, estimate: Reading, after: int) -> None:
        """A tag that has no estimate is reported as missing once, and not in every row."""
        tag = estimate.tag
        if tag not in self.latest or not self.schedule.is_regular(tag):
            return
        if estimate.value is None:
            if tag in self.lost:
                return
            self.lost.add(tag)
        (key, body, ticket), like = self.latest[tag]
        estimate.quality = {**(estimate.quality or {}), "added": True}
        ticket = self.added_ticket(ticket, self.queue.ticket(after))
        self.queue.insert((key, self.writer.added(body, like, estimate), ticket), after)
        self.streams.tally.added += 1

    def state(self) -> dict[str, Any]:
        messages = {id(message): message for message, _ in self.latest.values()}
        numbers = {identity: number for number, identity in enumerate(messages)}
        as_json = msgspec.json.encode
        return self.queue.state() | {
            "progress": self.assembler.progress,
            "schedule": self.schedule,
            "messages": list(messages.values()),
            "latest": as_json([(numbers[id(m)], reading) for m, reading in self.latest.values()]),
            "lost": sorted(self.lost),
            "values": as_json(self.values),
        }

    def restore(self, state: dict[str, Any]) -> None:
        from_json = msgspec.json.decode
        self.queue.restore(state)
        self.lost = set(state["lost"])
        self.assembler.progress = msgspec.convert(state["progress"], Progress)
        self.schedule = msgspec.convert(state["schedule"], Intervals)
        self.values = from_json(state["values"])
        messages = list(map(tuple, state["messages"]))
        for number, reading in from_json(state["latest"], type=list[tuple[int, Reading]]):
            self.latest[reading.tag] = (messages[number], reading)
        for reading in self.queue.unjudged():
            self.assembler.hold(reading, reading.time or 0.0)


def _repeats(reading: Reading, first: Reading) -> bool:
    return reading.cell == first.cell and reading.grade == first.grade
