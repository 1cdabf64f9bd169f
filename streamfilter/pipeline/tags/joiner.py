"""One stream of tags: from messages into rows, through the filter, and back into messages."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.gateways.writer import TagWriter, conform
from streamfilter.codecs.quality import Quality, entry, unjudged
from streamfilter.codecs.stamps import DAY
from streamfilter.config.settings.input import seconds
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.assembler import Assembler, Progress, layers
from streamfilter.pipeline.tags.intervals import Intervals
from streamfilter.pipeline.tags.outages import Outages
from streamfilter.pipeline.tags.queue import Message, Queue
from streamfilter.pipeline.tags.rows import Row, decode, give_verdicts
from streamfilter.pipeline.tags.unjudged import screen

AddedTicket = Callable[[Any, Any], Any]  # from the tickets of the tag's last message and the row's
GONE_ROWS = 100  # a tag that is silent for these and a day gets no more estimates
CLOSED: Quality = {}  # a reading's quality between the close of its row and its verdict


class Joiner:
    def __init__(
        self, streams: Streams, stream: Stream, writer: TagWriter, added_ticket: AddedTicket
    ) -> None:
        settings = streams.settings
        self.streams, self.stream, self.writer = streams, stream, writer
        self.added_ticket = added_ticket
        self.whole_rows = settings.output.shape == "rows"
        self.assembler = Assembler(
            seconds(settings.input.period), seconds(settings.input.wait), writer.mapping.on_change
        )
        self.intervals = Intervals()
        self.outages = Outages()
        fill = settings.output.fill and settings.modes != {"flag"}
        self._fills = fill and not writer.mapping.on_change
        self.queue = Queue(None if self.whole_rows else writer.message)
        self.closed: list[Row] = []  # and not yet decoded
        self.decoded: deque[Row] = deque()  # from the first whose verdict is awaited
        self.noted = 0  # the released messages that have their place in the output
        self.latest: dict[str, tuple[Message, Reading]] = {}  # the pattern for added messages
        self.lost: set[str] = set()  # tags last reported as missing
        self.values: dict[str, Any] = {}  # for whole rows: each tag's last cleaned value
        stream.on_retire = self._forget

    def add(self, message: Message, readings: list[Reading]) -> None:
        """Take a message, and close the rows that are due."""
        number, assembler = self.queue.append(message, readings), self.assembler
        for reading in readings:
            reading.message = number
            if reading.time is None:
                self._close_alone(reading, "no_time")
            elif not assembler.add(reading, reading.time):
                self._close_alone(reading, "late")
        if assembler.advance():
            for row in assembler.due():
                self._close(row)
            for reading in assembler.strays():
                self._close_alone(reading, "late")
        elif assembler.progress.overdue and assembler.set_back:
            self._restart()
        while assembler.is_complete():
            self._close(assembler.cut())
        self.queue.release()
        while self.queue.is_overfull():
            self._close(assembler.cut())
            self.queue.release()

    def flush(self) -> None:
        self.stream.changed = True
        while self.assembler.instants:
            self._close(self.assembler.cut())
        self.queue.release()

    def judge(self) -> None:
        """Put the closed rows through the filter."""
        rows, self.closed = self.closed, []
        self.streams.clean(self.stream, rows, self._decode)

    def _decode(self, stream: Stream, rows: list[Row]) -> Batch:
        self.decoded += rows
        return decode(stream, rows, self.streams, self.encode, self.writer.mapping.on_change)

    def encode(self, stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
        rows = islice((row for row in self.decoded if row.awaited), len(batch.raw))
        give_verdicts(rows, batch.sensors, verdicts, self.streams.settings)
        while self.decoded and not self.decoded[0].awaited:
            self._emit(self.decoded.popleft())

    def _forget(self, tags: list[str]) -> None:
        self.lost.difference_update(tags)
        for tag in tags:
            for known in (self.latest, self.values, self.intervals.habits):
                known.pop(tag, None)

    def _restart(self) -> None:
        self.flush()
        self.assembler.restart()
        self.outages.last = None
        self.intervals = Intervals()
        self.streams.note(
            "clock",
            "The time stamps went back and stayed there, so rows started afresh from that time. "
            "If this is a file sorted by tag, sort it by time: related tags then meet.",
        )

    def _close_alone(self, reading: Reading, reason: str) -> None:
        reading.quality = CLOSED
        self.closed.append(Row({}, self.streams.clock, passed=[(reading, reason)]))

    def _close(self, readings: list[Reading]) -> None:
        for reading in readings:
            reading.quality = CLOSED
        progress, period = self.assembler.progress, self.assembler.period
        if self._fills and period and (readings[0].time or 0) <= (progress.closed or 0):
            for filler in self.outages.before(readings, period, progress.width):
                self.closed.append(Row({}, self.streams.clock, self.intervals, filler=filler))
        row = None
        for layer in layers(readings):
            if row and all(_repeats(r, row.readings[tag]) for tag, r in layer.items()):
                row.duplicates += layer.values()
            else:
                row = Row(layer, self.streams.clock, None if row else self.intervals)
                self.closed.append(row)

    def _screen(self, reading: Reading) -> None:
        stream, tag = self.stream, reading.tag
        if tag not in stream.fields.retired and not stream.maintenance.now([tag]):
            screen(reading, self.streams.settings)

    def _emit(self, row: Row) -> None:
        """Queue what a judged row adds to the output."""
        messages, readings, latest = self.queue.messages, row.readings, self.latest
        for reading in (*map(readings.__getitem__, row.sensors), *row.estimates):
            if reading.change or type(reading.cell) is not float:
                conform(reading, latest[reading.tag][1] if reading.tag in latest else None)
            if reading.tag in readings:
                latest[reading.tag] = (messages[reading.message].message, reading)
        for tag in readings.keys() - row.sensors if len(readings) > len(row.sensors) else ():
            self._screen(readings[tag])
        for reading in row.duplicates:
            if first := readings.get(reading.tag):
                _share_verdict(reading, first)
            else:
                row.passed.append((reading, "sensors"))
        for reading, reason in row.passed:
            self._pass(reading, reason)
        if self.lost:
            self.lost -= readings.keys()
        if self.whole_rows and (readings or row.estimates):
            self._add_row([*readings.values(), *row.estimates], self.values | row.held)
            self.values |= {
                r.tag: r.value for r in (*map(readings.__getitem__, row.sensors), *row.estimates)
            }
        elif row.missed:
            for estimate in row.estimates:
                tag = estimate.tag
                if tag in row.missed and tag in latest and self.streams.settings.repairs(tag):
                    self._add_estimate(estimate, row)

    def _pass(self, reading: Reading, reason: str) -> None:
        """Let a reading through, marked."""
        streams = self.streams
        _, last = self.latest.get(reading.tag, (None, None))
        if reason == "late" and last and last.time == reading.time and _repeats(reading, last):
            return _share_verdict(reading, last)
        reading.quality = unjudged(reason, Status.DOUBTFUL)
        if reason == "sensors":
            streams.note_overflow()
        else:
            streams.tally.passed[reason] += 1
        if reason == "late":
            codes = streams.settings.output.codes
            reading.finding = entry(Flag.SUSPECT, Cause.LATE, reading.cell, codes)
        self._screen(reading)
        if reason == "no_time":
            streams.note(
                reason,
                f"Readings without a readable time stamp (such as {str(reading.stamp)[:40]!r}) "
                "pass through unjudged. Name its field in input.time, and the order of a date's "
                "parts in file.dates.",
            )
        if self.whole_rows:
            self._add_row([reading], {})

    def _add_row(self, readings: list[Reading], resting: dict[str, Any]) -> None:
        after = max(reading.message for reading in readings)
        body = self.writer.row(self.stream.name, readings, resting)
        ticket = self.queue.ticket(after)
        self.queue.insert((self.stream.name.encode() or None, body, ticket), after)

    def _add_estimate(self, estimate: Reading, row: Row) -> None:
        """A tag that has no estimate, or is gone, is reported as missing once."""
        tag, silent_rows = estimate.tag, row.missed[estimate.tag]
        (key, body, ticket), like = self.latest[tag]
        if silent_rows >= GONE_ROWS and (estimate.time or 0) - (like.time or 0) >= DAY:
            codes, estimate.change = self.streams.settings.output.codes, ()
            estimate.finding = entry(Flag.MISSING, Cause.GAP, None, codes)
        if estimate.value is None:
            if tag in self.lost:
                return
            self.lost.add(tag)
        estimate.quality = {**(estimate.quality or {}), "added": True}
        beside = max(reading.message for reading in row.readings.values() or [row.first])
        ticket = self.added_ticket(ticket, self.queue.ticket(beside))
        insert = self.queue.insert_before if row.filler else self.queue.insert
        insert((key, self.writer.added(body, like, estimate), ticket), beside)
        self.streams.tally.added += 1

    def state(self) -> dict[str, Any]:
        messages = {id(message): message for message, _ in self.latest.values()}
        numbers = {identity: number for number, identity in enumerate(messages)}
        as_json = msgspec.json.encode
        waiting = self.queue.messages.values() if self.decoded else ()
        addresses = {id(r): (r.message, at) for w in waiting for at, r in enumerate(w.readings)}
        return self.queue.state() | {
            "decoded": [row.state(lambda r: addresses[id(r)]) for row in self.decoded],
            "progress": self.assembler.progress,
            "schedule": self.intervals,
            "outages": self.outages,
            "messages": list(messages.values()),
            "latest": as_json([(numbers[id(m)], reading) for m, reading in self.latest.values()]),
            "lost": sorted(self.lost),
            "values": as_json(self.values),
        }

    def restore(self, state: dict[str, Any]) -> None:
        from_json = msgspec.json.decode
        self.queue.restore(state)
        self.noted, waiting = self.queue.released, self.queue.messages
        for row in state.get("decoded", ()):
            self.decoded.append(Row.restore(row, lambda at: waiting[at[0]].readings[at[1]]))
        self.lost = set(state["lost"])
        self.assembler.progress = msgspec.convert(state["progress"], Progress)
        self.intervals = msgspec.convert(state["schedule"], Intervals)
        if self._fills:
            self.outages = msgspec.convert(state.get("outages", {}), Outages)
        self.values = from_json(state["values"])
        messages = list(map(tuple, state["messages"]))
        for number, reading in from_json(state["latest"], type=list[tuple[int, Reading]]):
            self.latest[reading.tag] = (messages[number], reading)
        for reading in self.queue.unjudged():
            self.assembler.hold(reading, reading.time or 0.0)


def _repeats(reading: Reading, first: Reading) -> bool:
    return reading.cell == first.cell and reading.grade == first.grade


def _share_verdict(reading: Reading, first: Reading) -> None:
    reading.quality, reading.finding, reading.change = first.quality, first.finding, first.change
    if reading.place == first.place:
        reading.variant = first.variant
