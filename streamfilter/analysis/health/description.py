"""Sensors' health in words."""

from collections.abc import Iterator

import numpy as np

from streamfilter.analysis.document import Block, Figures, Heading, Table
from streamfilter.base.words import counted, percent
from streamfilter.models.formula import figure
from streamfilter.models.health import FEWEST_PERIODS

UNITS = {"d": 86_400.0, "h": 3600.0, "min": 60.0, "s": 1.0}


def describe(found: Figures) -> Iterator[Block]:
    sensors = found["sensors"]
    failing = sum(row["failures"] > 0 for row in sensors)
    yield Heading(f"{failing:,} of {counted(len(sensors), 'sensor')} had failures.", 3)
    periods = {_duration(row["forecast"]["period"], row) for row in sensors if row["forecast"]}
    period = periods.pop() if len(periods) == 1 else None
    header = "sensor", "downtime", "share", "incidents", "failures", "MTTR", "MTBF", "mostly"
    timed = all(row["seconds_per_record"] for row in sensors)
    span = (period if timed else f"{period} records") if period else "period"
    ahead = f"downtime in the next {span} (95%)"
    yield Table((*header, ahead), "<>>>>>><<", [_line(row, period) for row in sensors])
    yield (
        f"An incident is any run of bad readings; a failure is one of {found['lasting']} or more. "
        "MTTR is a failure's mean length, and MTBF the mean time between failures."
    )
    if not timed:
        yield "Durations without a unit are in records."
    if not all(row["forecast"] for row in sensors):
        yield f"A forecast needs {FEWEST_PERIODS} periods of history. Try a shorter --period."
    if found["stamps_repeat"]:
        yield "Time stamps repeat. If the file holds several streams, give --stream COLUMN."


def _line(row: Figures, period: str | None) -> tuple[str, ...]:
    ahead = ""
    if forecast := row["forecast"]:
        length, *span = (_duration(cell, row) for cell in forecast.values())
        ahead = "{} ({} to {})".format(*span) + ("" if period else f" of {length}")
    if row["down_for"]:
        ahead = f"{ahead}; down now, for {_duration(row['down_for'], row)}".lstrip("; ")
    if not row["ever_read"]:
        ahead = "it never had a reading"
    return (
        f"{row['stream']}: {row['sensor']}" if row["stream"] else row["sensor"],
        _duration(row["downtime"], row),
        percent(row["downtime"] / row["records"]),
        f"{row['incidents']:,}",
        f"{row['failures']:,}",
        _duration(row["mttr"], row),
        _duration(row["mtbf"], row),
        next(iter(row["causes"]), ""),
        ahead,
    )


def _duration(records: float, row: Figures) -> str:
    if np.isnan(records):
        return "-"
    if not records or not row["seconds_per_record"]:
        return f"{records:,.0f}"
    length = records * row["seconds_per_record"]
    unit = next((unit for unit, size in UNITS.items() if length >= 2 * size), "s")
    return f"{figure(length / UNITS[unit], 3)} {unit}"
