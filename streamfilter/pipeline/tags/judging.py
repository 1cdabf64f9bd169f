"""Put a row of readings through its stream's filter."""

from math import isnan, nan
from typing import Any

import numpy as np

from streamfilter.base.verdicts import Cause, Flag, Verdicts
from streamfilter.codecs import quality as output
from streamfilter.codecs.cells import number, numbers, written
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.pipeline.stream import Stream, excuse
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.intervals import Intervals


def judge(
    streams: Streams,
    stream: Stream,
    row: dict[str, Reading],
    schedule: Intervals | None,
    on_change: bool,
) -> tuple[list[Reading], dict[str, Any]]:
    """Fill in the readings' verdicts. Return the estimates for tags that were due and did not
    come, and the values of the tags that were held.

    Without a schedule, the row repeats a time stamp, and no tag is due in it.
    """
    if not stream.fields.sensors.keys() <= stream.columns.keys():
        streams.widen(stream)
    sensors, first = stream.filter.sensors, next(iter(row.values()))
    readings = [row.get(name) for name in sensors]
    cells = [reading and reading.cell for reading in readings]
    raw, unreadable = numbers(cells, (1, len(cells)))
    values = raw.copy()
    graded = [(at, r) for at, r in enumerate(readings) if r and r.grade]
    for at, reading in graded:
        if reading.grade is Grade.BAD:
            values[0, at] = nan
    absent = np.array([[reading is None for reading in readings]], bool)
    silence = (absent, np.array([first.time], float)) if on_change else None
    verdicts, held = streams.judge(stream, values, {}, unreadable, silence)

    for at, reading in graded:
        if reading.tag in stream.fields.sensors:
            _heed_source(verdicts, at, reading)
    resting = {}
    if schedule:
        schedule.advance(name for name in row if name in stream.fields.sensors)
    if None in readings:
        for at in np.flatnonzero(absent).tolist():
            if held is not None and held[0, at]:
                resting[sensors[at]] = cells[at] = written(values.item(at))
                raw[0, at] = values[0, at]
            elif schedule and schedule.missed(sensors[at]):
                absent[0, at] = False
        excuse(verdicts, absent if held is None else absent & ~held)
    streams.record(stream, [first.stamp], raw, verdicts)

    (quality,), changes = output.annotate(verdicts, sensors, cells, streams.settings)
    findings, quality["sensors"] = quality["sensors"], {}
    estimates = {
        tag: Reading(tag, cells[stream.columns[tag]], first.stamp, first.time, Grade.GOOD, (), ())
        for tag in findings
        if tag not in row
    }
    for tag, reading in (row | estimates).items():
        reading.quality, reading.finding = quality, findings.get(tag)
    for tag, value in changes.get(0, {}).items():
        (row.get(tag) or estimates[tag]).change = (value,)
    return list(estimates.values()), resting


def _heed_source(verdicts: Verdicts, at: int, reading: Reading) -> None:
    flag = verdicts.flag[0, at]
    if reading.grade is Grade.BAD:
        had_number = not isnan(number(reading.cell))
        flag = Flag.REPLACED if flag == Flag.IMPUTED and had_number else flag or Flag.MISSING
    elif flag != Flag.GOOD:
        return
    verdicts.flag[0, at], verdicts.cause[0, at] = flag or Flag.SUSPECT, Cause.SOURCE
