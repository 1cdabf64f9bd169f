"""Find dates among columns of numbers: split into year, month, day and so on, or counted."""

import re
from collections.abc import Mapping

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.codecs.stamps import from_epoch

ORDERS = (0, 1, 2), (2, 1, 0), (2, 0, 1)  # where the year, the month and the day may stand
CLOCK = (24, 3600), (59, 60), (60, 1)  # the largest value of each part, and its seconds
COUNTS = (9e8, 2.5e9), (36_000, 66_000)  # from 1998 on: Unix seconds, and Excel's days
SHORT_YEAR, MINUTE = re.compile(r"(?i)#?(yy|yr|year)"), re.compile(r"(?i)mm|mn|min\w*")


def calendar_columns(numbers: Mapping[str, Floats]) -> list[str]:
    """Neighbouring columns that spell dates in order, the year first. Empty if none do."""
    names = list(numbers)
    for at in range(len(names) - 2):
        found = [
            (parts, days)
            for parts in ([names[at + i] for i in order] for order in ORDERS)
            if (days := _days(parts, numbers)) is not None
        ]
        if found:  # in most languages, the month starts with an m
            parts, days = min(found, key=lambda f: (f[0][1][:1] not in "Mm", np.ptp(f[1])))
            clock, seconds = _with_clock(days * 86_400, names[at + 3 :], numbers)
            if np.ptp(seconds):
                return parts + clock
    return []


def counted_time(numbers: Mapping[str, Floats]) -> str | None:
    """The first column that may be a Unix time in any unit, or a spreadsheet's count of days."""
    for name, column in numbers.items():
        times = from_epoch(column)
        if any(low < times.min() < times.max() < high for low, high in COUNTS) and _in_order(times):
            return name
    return None


def _days(parts: list[str], numbers: Mapping[str, Floats]) -> Floats | None:
    year, month, day = (numbers[name] for name in parts)
    if SHORT_YEAR.fullmatch(parts[0]) and _within(year, 0, 99):
        year = year + 2000
    if _within(year, 1900, 2100) and _within(month, 1, 12) and _within(day, 1, 31):
        days = (year * 12 + month) * 31 + day
        return days if _in_order(days) else None
    return None


def _with_clock(
    seconds: Floats, names: list[str], numbers: Mapping[str, Floats]
) -> tuple[list[str], Floats]:
    """A part must run through half its range before the one above it moves, unlike a station."""
    parts = []
    for name, (largest, size) in zip(names, CLOCK, strict=False):
        part = numbers[name]
        finer = seconds + part * size
        if not (_within(part, 0, largest) and _in_order(finer)):
            break
        shared = np.mean(np.diff(seconds) == 0) > 0.3
        runs = shared and np.ptp(part) >= (largest // 2 if np.ptp(seconds) else 1)
        if not (runs or (size == 60 and MINUTE.fullmatch(name))):
            break
        parts.append(name)
        seconds = finer
    return parts, seconds


def _within(column: Floats, low: int, high: int) -> bool:
    return bool(low <= column[0] <= high and np.isin(column, range(low, high + 1)).all())


def _in_order(times: Floats) -> bool:
    """Oldest or newest first, but for the start of each station's rows."""
    steps = np.sign(np.diff(times))
    return bool(min((steps > 0).sum(), (steps < 0).sum()) <= np.count_nonzero(steps) // 20)
