"""Closed rows of tags: decoded into a batch, and given their verdicts."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from msgspec import Struct, json

from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.cells import numbers, written
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.quality import render, unjudged
from streamfilter.config.settings import Settings
from streamfilter.pipeline.batch import Batch, Encode
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.intervals import Intervals

STORED = ("place", "sensors", "held", "missed", "awaited")


class Row(Struct):
    readings: dict[str, Reading]
    place: int  # the pipeline's count of messages when it closed
    intervals: Intervals | None = None  # None if it repeats a time stamp: no tag is due in it
    passed: list[tuple[Reading, str]] = []  # those that go unjudged, and why
    duplicates: list[Reading] = []  # they share the verdict of their tag's reading
    sensors: list[str] = []  # the tags of `readings` that are sensors
    held: dict[str, Any] = {}  # the values of silent tags
    missed: dict[str, int] = {}  # regular tags that were due and did not come: their silent rows
    estimates: list[Reading] = []  # for the flagged tags that have no reading
    awaited: bool = False  # its verdict is still to come
    filler: Reading | None = None  # it has the stamp of a row for which nothing came

    @property
    def first(self) -> Reading:
        return self.filler or next(iter(self.readings.values()))

    def state(self, address: Callable[[Reading], Any]) -> dict[str, Any]:
        """Its readings are stored with their messages, and only referred to here."""
        return {name: getattr(self, name) for name in STORED} | {
            "readings": list(map(address, self.readings.values())),
            "passed": [(address(reading), reason) for reading, reason in self.passed],
            "duplicates": list(map(address, self.duplicates)),
            "filler": json.encode(self.filler),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], reading: Callable[[Any], Reading]) -> "Row":
        return cls(
            {found.tag: found for found in map(reading, state["readings"])},
            passed=[(reading(address), reason) for address, reason in state["passed"]],
            duplicates=list(map(reading, state["duplicates"])),
            filler=json.decode(state["filler"], type=Reading | None),
            **{name: state[name] for name in STORED},
        )


def decode(
    stream: Stream, rows: list[Row], streams: Streams, encode: Encode, on_change: bool
) -> Batch:
    """The batch of those rows that hold sensors. They become `awaited`."""
    judged = _learn(streams, stream, rows)
    sensors = stream.filter.sensors
    shape, width = (len(judged), len(sensors)), len(sensors)
    found = [reading for row in judged for reading in map(row.readings.get, sensors)]
    cells = [reading and reading.cell for reading in found]
    absent = np.array([reading is None for reading in found], bool).reshape(shape)
    grades = bytes([(reading and reading.grade) or 0 for reading in found])
    firsts = [row.first for row in judged]
    switches = stream.maintenance.switches(
        lambda tag: (getattr(row.readings.get(tag), "cell", None) for row in rows), hold=True
    )

    batch = stream.batch(
        encode,
        np.array([row.place for row in judged], int),
        np.array([reading.time for reading in firsts], float),
        [reading.stamp for reading in firsts],
        *numbers(cells, shape),
        silent=absent if on_change else None,
        grades=np.frombuffer(grades, np.uint8).reshape(shape) if any(grades) else None,
        switches={tag: on[[row.awaited for row in rows]] for tag, on in switches.items()},
    )
    _, _, held, censored = batch.rows
    for number, row in enumerate(judged):
        if row.intervals:
            row.intervals.advance(row.sensors)
        for at in absent[number].nonzero()[0].tolist() if len(row.sensors) < width else ():
            tag = sensors[at]
            if held is not None and held[number, at]:
                if censored is None or not censored[number, at]:
                    row.held[tag] = written(batch.raw.item(number, at))
                absent[number, at] = False
            elif row.intervals and row.intervals.missed(tag):
                absent[number, at] = False
                if row.intervals.is_regular(tag):
                    row.missed[tag] = row.intervals.silence(tag)
    if absent.any():
        batch.not_due = absent if batch.not_due is None else absent | batch.not_due
    return batch


def give_verdicts(
    awaited: Iterable[Row], sensors: tuple[str, ...], verdicts: Verdicts, settings: Settings
) -> None:
    rows, cells = list(awaited), dict[int, Any]()
    for at in verdicts.flag.ravel().nonzero()[0].tolist():
        row, tag = rows[at // len(sensors)], sensors[at % len(sensors)]
        cells[at] = row.readings[tag].cell if tag in row.readings else row.held.get(tag)
    qualities, changes = render(verdicts, sensors, cells, settings)
    for number, (row, quality) in enumerate(zip(rows, qualities, strict=True)):
        findings, quality["sensors"], row.awaited = quality["sensors"], {}, False
        new = changes.get(number, {})
        for reading in row.readings.values():
            reading.quality = quality
        for tag, finding in findings.items():
            if tag not in row.readings:
                first, cell = row.first, row.held.get(tag)
                row.estimates.append(Reading(tag, cell, first.stamp, first.time, Grade.GOOD))
                row.estimates[-1].message = first.message
            reading = row.readings.get(tag) or row.estimates[-1]
            reading.quality, reading.finding = quality, finding
            reading.change = (new[tag],) if tag in new else ()


def _learn(streams: Streams, stream: Stream, rows: list[Row]) -> list[Row]:
    """Look for new sensors, and return the rows that hold any."""
    fields, judged = stream.fields, list[Row]()
    for row in rows:
        readings = row.readings
        if not fields.settled.issuperset(readings):
            cells = ((t, None if r.grade is Grade.BAD else r.cell) for t, r in readings.items())
            stream.learn(len(judged), cells)
            row.passed += [(readings.pop(tag), "sensors") for tag in fields.overflowed]
        row.sensors = list(filter(fields.sensors.__contains__, readings))
        if (
            row.sensors
            or (row.filler and fields.sensors)
            or any(map(fields.may_become_sensor, readings))
        ):
            judged.append(row)
            row.awaited = True
        elif readings:
            streams.tally.passed["no_readings"] += 1
            for reading in readings.values():
                reading.quality = unjudged("no_readings")
    if stream.starts:
        stream.widen()
    return judged
