"""From a reading to its signal, and from an estimate back to a value that could be read."""

import math

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause
from streamfilter.filter.signals import angles, counters, rules, runs
from streamfilter.filter.state import STATES, Cell, Kind, Sensor, Signal

FINER, COARSER = 0.6, 1.12  # the most that one step changes the resolution
RESET_SHARE = 0.1  # a fall to below this share of the last reading may be a counter's reset
RESET_WEIGHT = 0.1  # and counts so much against being one


@inline
def read(sensor: Sensor, cell: Cell, held: bool, declared_codes: Floats) -> None:
    """Give the cell a signal, or the cause for which it has none."""
    signal, reading = sensor.signal, cell.reading
    cell.cause, cell.signal = rules.screen(sensor, reading, declared_codes), np.nan
    if cell.cause:
        return
    if signal.kind == Kind.LEVEL.value:
        angles.notice_wrap(sensor, reading)
    if signal.kind == Kind.ANGLE.value:
        _read_angle(sensor, cell)
    elif signal.kind == Kind.COUNTER.value:
        counters.read(sensor, cell)
    else:
        cell.signal = reading
    if not cell.cause:
        _observe(signal, reading, sensor.episode.open > 0 and sensor.episode.odds > 0)
        runs.observe(sensor, cell, held or cell.bound != 0)


@inline
def _read_angle(sensor: Sensor, cell: Cell) -> None:
    signal, reading = sensor.signal, cell.reading
    if sensor.declared.kind and signal.wraps < angles.PROVEN:
        angles.find_circle(signal, reading)
    if angles.is_on_circle(signal.start, signal.period, reading, reading):
        step = reading - signal.reading
        signal.wraps += abs(step) > signal.period / 2
        near = sensor.track.past.last if sensor.fit.modelled else reading
        moved = angles.turn(signal, step) != 0 or not signal.readings
        cell.signal = near + angles.turn(signal, reading - near) if moved else signal.last
    elif signal.wraps >= angles.PROVEN or sensor.declared.kind:
        cell.cause = Cause.RANGE.value
    else:
        signal.kind, cell.signal = Kind.LEVEL.value, reading


@inline
def _observe(signal: Signal, reading: float, faulty: bool) -> None:
    """Note what tells the kinds of signal apart, whether or not the reading turns out true."""
    step = reading - signal.reading if signal.readings else 0.0
    if step:
        if not faulty:
            signal.resolution = _resolution(signal.resolution, abs(step))
        signal.rises += step > 0
        if step < 0 and signal.kind != Kind.COUNTER.value:
            signal.falls += RESET_WEIGHT if 0 <= reading < RESET_SHARE * signal.reading else 1
    signal.fractional |= reading != math.floor(reading)
    if signal.distinct <= STATES and _nearest_state(signal, reading) != reading:
        signal.states[signal.distinct % STATES] = reading
        signal.distinct += 1
    signal.reading = reading
    signal.readings += 1


@inline
def _resolution(last: float, step: float) -> float:
    """Follows a low quantile of the steps, which a few odd readings do not move."""
    return step if last == np.inf else min(max(step, last * FINER), last * COARSER)


@inline
def _nearest_state(signal: Signal, value: float) -> float:
    nearest = np.inf
    for n in range(min(signal.distinct, STATES)):
        if abs(signal.states[n] - value) < abs(nearest - value):
            nearest = signal.states[n]
    return nearest


@inline
def attainable(sensor: Sensor, value: float) -> float:
    """The nearest signal within the range that the healthy sensor has shown."""
    signal = sensor.signal
    return value if signal.kind == Kind.ANGLE.value else min(max(value, signal.low), signal.high)


@inline
def as_reading(sensor: Sensor, value: float) -> float:
    """What the sensor would read for this signal."""
    signal, declared = sensor.signal, sensor.declared
    if signal.kind == Kind.STATE.value and signal.distinct <= STATES:
        value = _nearest_state(signal, value)
    elif signal.kind == Kind.COUNTER.value:
        value += signal.filled
    if not signal.fractional:
        value = np.rint(value)
    if signal.kind == Kind.ANGLE.value:
        value = angles.wrap(signal, value)
    return min(max(value, declared.floor), declared.ceiling)
