"""Closed rows of tags: decoded into a batch, and given their verdicts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.cells import numbers, written
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.quality import render, unjudged
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.intervals import Intervals


class Row(Struct):
    readings: dict[str, Reading]
    intervals: Intervals | None = None  # None if it repeats a time stamp: no tag is due in it
    passed: list[tuple[Reading, str]] = []  # those that go unjudged, and why
    duplicates: list[Reading] = []  # they share the verdict of their tag's reading
    sensors: list[str] = []  # the tags of `readings` that are sensors
    held: dict[str, Any] = {}  # the values of silent tags
    missed: dict[
        str, int
    ] = {}  # regular tags that were due and did not come: their rows of silence
    estimates: list[Reading] = []  # for the flagged tags that have no reading


def decode(
    stream: Stream, rows: list[Row], streams: Streams, emit: Callable[[Row], None], on_change: bool
) -> Batch:
    """Each row is given to `emit`, in order, once its readings have their verdicts."""
    judged = _learn(streams, stream, rows)
    sensors = stream.filter.sensors
    shape, width = (len(judged), len(sensors)), len(sensors)
    found = [reading for row in judged for reading in map(row.readings.get, sensors)]
    cells = [reading and reading.cell for reading in found]
    absent = np.array([reading is None for reading in found], bool).reshape(shape)
    grades = bytes([(reading and reading.grade) or 0 for reading in found])
    firsts = [next(iter(row.readings.values())) for row in judged]

    def encode(verdicts: Verdicts) -> None:
        qualities, changes = render(verdicts, sensors, cells, streams.settings)
        for number, (row, quality) in enumerate(zip(judged, qualities, strict=True)):
            findings, quality["sensors"] = quality["sensors"], {}
            first, new = firsts[number], changes.get(number, {})
            for reading in row.readings.values():
                reading.quality = quality
            for tag, finding in findings.items():
                if tag not in row.readings:
                    cell = row.held.get(tag)
                    row.estimates.append(Reading(tag, cell, first.stamp, first.time, Grade.GOOD))
                reading = row.readings.get(tag) or row.estimates[-1]
                reading.quality, reading.finding = quality, finding
                reading.change = (new[tag],) if tag in new else ()
        for row in rows:
            emit(row)

    batch = stream.batch(
        encode,
        np.array([reading.time for reading in firsts], float),
        [reading.stamp for reading in firsts],
        *numbers(cells, shape),
        silent=absent if on_change else None,
        grades=np.frombuffer(grades, np.uint8).reshape(shape) if any(grades) else None,
    )
    _, _, held, censored = batch.rows
    for number, row in enumerate(judged):
        if row.intervals:
            row.intervals.advance(row.sensors)
        for at in absent[number].nonzero()[0].tolist() if len(row.sensors) < width else ():
            tag = sensors[at]
            if held is not None and held[number, at]:
                if censored is None or not censored[number, at]:
                    row.held[tag] = cells[number * width + at] = written(batch.raw.item(number, at))
                absent[number, at] = False
            elif row.intervals and row.intervals.missed(tag):
                absent[number, at] = False
                if row.intervals.is_regular(tag):
                    row.missed[tag] = row.intervals.silence(tag)
    if absent.any():
        batch.not_due = absent if batch.not_due is None else absent | batch.not_due
    return batch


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
        if row.sensors or any(map(fields.may_become_sensor, readings)):
            judged.append(row)
        elif readings:
            streams.tally.passed["no_readings"] += 1
            for reading in readings.values():
                reading.quality = unjudged("no_readings")
    streams.widen(stream)
    return judged
