"""The ramp that best explains how a sensor has lately parted from its witnesses."""

import math

from streamfilter.base.jit import part
from streamfilter.filter.step.state import AGES, GUESSES, TRAIL, TRAIL_STRIDE, Record

VALUE, LEVEL = 0, 1  # the rows of a trail, whose newest entry comes first


@part
def mark(sensor: Record) -> None:
    """Add the present to the trail."""
    for n in range(TRAIL - 1, 0, -1):
        sensor.trail[VALUE, n] = sensor.trail[VALUE, n - 1]
        sensor.trail[LEVEL, n] = sensor.trail[LEVEL, n - 1]
    sensor.trail[VALUE, 0], sensor.trail[LEVEL, 0] = sensor.smooth_value, sensor.smooth_level


@part
def departure(sensor: Record, n: int) -> float:
    """The value n marks ago, less what its witnesses vouch for, as far as they have earned it."""
    credit = 1 - sensor.blends[AGES - 1].weights[GUESSES - 1]
    return (
        sensor.trail[VALUE, n] - sensor.centre - credit * (sensor.trail[LEVEL, n] - sensor.centre)
    )


@part
def fit(sensor: Record, ramp: Record) -> None:
    """Least squares of a flat line that bends at each possible onset."""
    mean = squares = 0.0
    for n in range(TRAIL):
        mean += departure(sensor, n) / TRAIL
    for n in range(TRAIL):
        squares += (departure(sensor, n) - mean) ** 2
    onset, best, slope = 1, -1.0, 0.0
    since = product = sum_h = sum_hh = 0.0
    for n in range(1, TRAIL - 4):
        since += departure(sensor, n - 1) - mean
        product += since
        sum_h += n
        sum_hh += n * n
        trial = product / (sum_hh - sum_h * sum_h / TRAIL)
        if trial * product > best:
            onset, best, slope = n, trial * product, trial
    ramp.length, ramp.size = onset * TRAIL_STRIDE, slope * onset
    ramp.base = mean - ramp.size * (onset + 1) / (2 * TRAIL)
    ramp.misfit = math.sqrt(max(squares - best, 0.0) / TRAIL)
    ramp.start_value = sensor.trail[VALUE, onset]
    ramp.start_residual = 0.0
    for n in range(onset, onset + 4):
        ramp.start_residual += (sensor.trail[VALUE, n] - sensor.trail[LEVEL, n]) / 4


@part
def erase(sensor: Record, rows: int, residual: float) -> None:
    """Take a fault of this many rows out of the trail, leaving the level model's usual error."""
    for n in range(min(rows // TRAIL_STRIDE + 1, TRAIL)):
        sensor.trail[VALUE, n] = sensor.trail[LEVEL, n] + residual
    sensor.smooth_value = sensor.smooth_level + residual
    sensor.anchor.standing = residual


@part
def bumpiness(sensor: Record, ramp: Record) -> float:
    """The largest step along the ramp, as a share of its size: small for a steady drift."""
    largest = 0.0
    for n in range(ramp.length // TRAIL_STRIDE):
        largest = max(largest, abs(departure(sensor, n) - departure(sensor, n + 1)))
    return largest / (abs(ramp.size) + 0.02 * sensor.sigma)
