"""Angles are unwrapped, so that 359 to 1 is a step of 2."""

import math

from streamfilter.base.jit import inline
from streamfilter.filter.state import Kind, Sensor, Signal

CIRCLES = ((0.0, 360.0), (-180.0, 360.0), (0.0, math.tau), (-math.pi, math.tau))  # start, period
SLACK = 0.002  # of a turn, for the rounding of its ends
PROVEN = 5  # wraps, after which a reading off the circle is a fault and not a sign of another kind
WRAP_STEPS = 8.0  # a first wrap lies within so many usual steps
WRAP_SHARE = 0.06  # and this share of a turn


@inline
def turn(signal: Signal, difference: float) -> float:
    """The shortest way round."""
    return difference - signal.period * math.floor(difference / signal.period + 0.5)


@inline
def wrap(signal: Signal, angle: float) -> float:
    return signal.start + (angle - signal.start) % signal.period


@inline
def is_on_circle(start: float, period: float, low: float, high: float) -> bool:
    return start - SLACK * period <= low and high <= start + (1 + SLACK) * period


@inline
def find_circle(signal: Signal, reading: float) -> None:
    """A declared angle's first readings may fit several circles. Move to one that holds this."""
    for start, period in CIRCLES:
        off = not is_on_circle(signal.start, signal.period, reading, reading)
        if off and period >= signal.period and is_on_circle(start, period, reading, reading):
            signal.start, signal.period = start, period


@inline
def notice_wrap(sensor: Sensor, reading: float) -> None:
    """Take a level for an angle, if it leaves one end of a circle and enters the other."""
    signal, step = sensor.signal, reading - sensor.signal.reading
    if abs(step) < (1 - WRAP_SHARE) * math.tau or sensor.declared.kind or sensor.episode.open:
        return
    low, high = min(signal.low, reading), max(signal.high, reading)
    near = WRAP_STEPS * sensor.track.blends[0].error
    for start, period in CIRCLES:
        short = abs(period - abs(step)) < min(near, WRAP_SHARE * period)
        if short and reading != 0 and is_on_circle(start, period, low, high):  # 0 may be a rail
            signal.kind, signal.start, signal.period = Kind.ANGLE.value, start, period
            signal.wraps = 0
