"""Which kind of signal each sensor gives, and its signals over a window."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.records import Records
from streamfilter.filter.signals.angles import CIRCLES, is_on_circle
from streamfilter.filter.state import STATES, Kind

FEWEST_READINGS = 30
RISES_A_FALL = 300  # more than this make a counter
FEWEST_RISES = 20
AT_REST = 0.5  # the least share of readings at the floor, for a signal that bursts
RAGGED = 0.35  # and its least mean step while it does, in mean heights
WRAPPING = 0.8  # an angle's squared steps shrink to this share, at least, when taken on the circle


class Kinds(NamedTuple):
    """The fields are named as in `Signal`."""

    kind: Ints
    start: Floats
    period: Floats


def by_counts(sensors: Records) -> Ints:
    """As far as the step's own counts can tell: angles and bursts pass for levels."""
    signal, declared = sensors["signal"], sensors["declared"]["kind"]
    few = signal["distinct"] <= np.where(signal["fractional"], 2, STATES)
    rising = signal["rises"] > RISES_A_FALL * signal["falls"] + FEWEST_RISES
    rising |= (signal["kind"] == Kind.COUNTER) & (signal["falls"] < 1)
    return np.select(
        [signal["readings"] < FEWEST_READINGS, declared > 0, rising, few],
        [Kind.UNKNOWN, declared, Kind.COUNTER, Kind.STATE],
        Kind.LEVEL,
    )


def have_changed(sensors: Records) -> bool:
    known, now = sensors["signal"]["kind"], by_counts(sensors)
    same = (known == now) | ((now == Kind.LEVEL) & (known >= Kind.ANGLE))
    return not same.all()


def learn(sensors: Records, rows: Floats, good: Mask) -> Kinds:
    signal, declared = sensors["signal"], sensors["declared"]["kind"]
    kinds = Kinds(by_counts(sensors), signal["start"].copy(), signal["period"].copy())
    scarce = good.sum(axis=0) < FEWEST_READINGS
    kinds.kind[scarce] = signal["kind"][scarce]
    free = (kinds.kind == Kind.LEVEL) & ~scarce & (declared == 0)
    kinds.kind[free & (signal["kind"] == Kind.ANGLE)] = Kind.ANGLE
    for n in np.flatnonzero((kinds.kind == Kind.ANGLE) & (kinds.period == 0)):
        kinds.start[n], kinds.period[n] = _circle(rows[good[:, n], n]) or CIRCLES[0]
    for n in np.flatnonzero(free & (kinds.kind == Kind.LEVEL)):
        readings = rows[good[:, n], n]
        if _bursts(readings):
            kinds.kind[n] = Kind.BURST
        elif (circle := _circle(readings)) and _wraps(readings, *circle):
            kinds.kind[n], (kinds.start[n], kinds.period[n]) = Kind.ANGLE, circle
    return kinds


def _circle(readings: Floats) -> tuple[float, float] | None:
    """The smallest that holds the readings."""
    low, high = readings.min(), readings.max()
    fitting = [circle for circle in CIRCLES if is_on_circle(*circle, low, high)]
    return min(fitting, key=lambda circle: circle[1], default=None)


def _wraps(readings: Floats, start: float, period: float) -> bool:
    """A switch rests at the circle's start, and its steps only look like wraps."""
    if np.ptp(readings) < 0.9 * period or np.mean(readings == start) > 0.2:
        return False
    steps = np.diff(readings)
    turns = np.diff(np.unwrap(readings, period=period))
    return bool(turns @ turns < WRAPPING * steps @ steps)


def _bursts(readings: Floats) -> bool:
    heights = readings - readings.min()
    if np.count_nonzero(heights) > (1 - AT_REST) * len(heights):
        return False
    return bool(np.abs(np.diff(heights)).sum() > RAGGED * heights.sum())


def to_signals(kinds: Kinds, rows: Floats, good: Mask, latest: Floats) -> None:
    """Turn a window's readings into signals, in place. An angle ends near its `latest`."""
    for n in np.flatnonzero(kinds.kind == Kind.COUNTER):
        read, rises = np.flatnonzero(good[:, n]), np.full(len(rows), np.nan)
        rises[read[1:]] = np.diff(rows[read, n]) / np.diff(read)
        good[:, n] = rises >= 0
        rows[:, n] = np.where(good[:, n], rises, np.nan)
    for n in np.flatnonzero(kinds.kind == Kind.ANGLE):
        known, period = ~np.isnan(rows[:, n]), kinds.period[n]
        angles = np.unwrap(rows[known, n], period=period)
        rows[known, n] = angles + period * np.round((latest[n] - angles[-1:]) / period)
