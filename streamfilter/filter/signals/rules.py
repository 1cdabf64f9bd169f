"""Readings that cannot be measurements: outside the declared range, or codes for "no reading"."""

import math

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause
from streamfilter.filter.state import Kind, Sensor, Signal

LARGEST = 1e30  # from here on, a number is an overflow or a fill value
REGISTER_LIMITS = (2**15 - 1, 1 - 2**15, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1)
LOGGER_CODES = (-999999, -99999, -9999.9, -9999, -7999, -6999, -999.9, -999.25, -999, -200, -127)
OVERFLOW_CODES = (999.9, 6999, 7999, 9999, 9999.9, 99999, 999999)
CODES = np.array(
    [limit / 10**n for limit in REGISTER_LIMITS for n in range(4)]
    + [*LOGGER_CODES, *OVERFLOW_CODES]
)
# These are ordinary numbers too, and count only against a sensor's other readings.
PLAUSIBLE_CODES = (-99.9, -99.0)
PROBE_RESET = 85.0  # what a 1-Wire thermometer reads after a loss of power
CODE_MARGIN = 0.1  # of a code: the least distance from the sensor's range


@inline
def screen(sensor: Sensor, reading: float, declared_codes: Floats) -> int:
    """Why a reading must count as a gap, or `Cause.NONE`."""
    declared, signal = sensor.declared, sensor.signal
    if reading != reading:
        return Cause.GAP.value
    for n in range(declared.first_code, declared.last_code):
        if reading == declared_codes[n]:
            return Cause.SENTINEL.value
    if not (declared.floor <= reading <= declared.ceiling and abs(reading) < LARGEST):
        return Cause.RANGE.value
    low, high = signal.low, signal.high
    if signal.kind == Kind.COUNTER.value:
        low = high = signal.total
    elif signal.kind == Kind.ANGLE.value:
        low, high = signal.start, signal.start + signal.period
    if not low <= reading <= high and _is_code(signal, reading, low, high):
        signal.code = reading
        return Cause.SENTINEL.value
    return Cause.NONE.value


@inline
def is_plausible_code(reading: float) -> bool:
    """Such a reading never widens the sensor's range, against which the next one is judged."""
    return reading in PLAUSIBLE_CODES


@inline
def _is_code(signal: Signal, reading: float, low: float, high: float) -> bool:
    listed = False
    for code in CODES:
        listed |= math.fabs(reading - code) <= 1e-7 * math.fabs(code)  # as a float32 too
    if low > high:
        return listed
    probe = signal.fractional > 0 and signal.distinct > 2  # and not a set point
    listed |= is_plausible_code(reading) or (reading == PROBE_RESET and probe)
    margin = max(high - low, CODE_MARGIN * abs(reading))
    return listed and (reading < 0 <= low or not low - margin <= reading <= high + margin)
