"""What needs no model: ranges, sentinels, and each sensor's habits of repeating itself."""

import math

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import part
from streamfilter.base.verdicts import Cause
from streamfilter.filter.step.state import RESTS, Record
from streamfilter.filter.step.tally import as_large, count

LARGEST = 1e30  # from here on, a number is an overflow or a fill value
COMMON_CODES = np.array(
    [
        *(-999999, -99999, -32768, -32767, -9999.9, -9999, -7999, -6999, -999.9, -999.25, -999),
        *(-200, -99.9, -99, 999.9, 6999, 7999, 9999, 9999.9, 32767, 65535, 99999, 999999),
    ]
)


@part
def screen(sensor: Record, reading: float, declared: Floats) -> int:
    """Why a reading must count as a gap, or `Cause.NONE`."""
    if reading != reading:
        return Cause.GAP.value
    for n in range(sensor.codes_from, sensor.codes_to):
        if reading == declared[n]:
            return Cause.SENTINEL.value
    if not (sensor.floor <= reading <= sensor.ceiling and abs(reading) < LARGEST):
        return Cause.RANGE.value
    if reading == sensor.code != 0 or (
        not sensor.low <= reading <= sensor.high and _is_far_code(sensor, reading)
    ):
        sensor.code = reading
        return Cause.SENTINEL.value
    if abs(reading - sensor.code) < 0.01 * abs(sensor.code) and abs(reading - sensor.raw) < abs(
        0.1 * sensor.code
    ):
        sensor.code = 0.0  # the sensor really goes there
    return Cause.NONE.value


@part
def _is_far_code(sensor: Record, reading: float) -> bool:
    common = False
    for code in COMMON_CODES:
        common |= reading == code
    if not common or sensor.readings == 0:
        return common
    margin = max(sensor.high - sensor.low, 0.02 * abs(reading))
    far = not sensor.low - margin <= reading <= sensor.high + margin
    return far or reading < 0 <= sensor.low


@part
def observe(sensor: Record, reading: float, held: bool) -> None:
    """Note a reading that passed the screen, whether or not it turns out to be true."""
    step = reading - sensor.raw if sensor.readings else 0.0
    if step == 0 and sensor.readings:
        sensor.run += not held
    else:
        if sensor.run or sensor.distinct <= RESTS:
            _end_run(sensor, reading)
        if step:
            sensor.resolution = min(sensor.resolution, abs(step))
        sensor.changes += 1
        sensor.rises += step > 0
        if step < 0:  # a counter may start again, now and then
            sensor.falls += 1 if 0 <= reading < 0.1 * sensor.raw else 10
        sensor.fractional |= reading != math.floor(reading)
        sensor.run, sensor.run_step = 0, step
    sensor.readings += 1


@part
def _end_run(sensor: Record, reading: float) -> None:
    """Learn from the run that `reading` ends. The first few distinct values are all listed."""
    if sensor.run:
        stuck = sensor.episode.open and sensor.episode.odds > 0
        rest = sensor.rests[_rest_for(sensor, sensor.raw)]
        if stuck:
            rest.stuck += 1
        else:
            rest.visits += 1
            rest.longest = max(rest.longest, sensor.run)
            count(sensor.runs, sensor.run, 1.0)
    if sensor.distinct <= RESTS and find_rest(sensor, reading) < 0:
        if sensor.distinct < RESTS:
            sensor.rests[sensor.distinct].value = reading
        sensor.distinct += 1


@part
def is_rare_run(sensor: Record) -> bool:
    """Whether the present run of equal readings is longer than nearly all natural ones."""
    return sensor.run > 0 and as_large(sensor.runs, sensor.run) < 0.01 * sensor.changes


@part
def find_rest(sensor: Record, value: float) -> int:
    for n in range(min(sensor.distinct, RESTS)):
        if sensor.rests[n].value == value:
            return n
    return -1


@part
def _rest_for(sensor: Record, value: float) -> int:
    """This value's entry, for which the least used one gives way."""
    found = find_rest(sensor, value)
    if found >= 0:
        return found
    least = np.inf
    for n in range(RESTS):
        rest = sensor.rests[n]
        use = (rest.visits + rest.stuck) * (1 + rest.longest)
        if use < least:
            found, least = n, use
    rest = sensor.rests[found]
    rest.value = value
    rest.visits = rest.stuck = rest.longest = 0.0
    return found


@part
def possible(sensor: Record, estimate: float) -> float:
    """The nearest value that this sensor could read."""
    estimate = min(max(estimate, sensor.low), sensor.high)
    if not sensor.floor <= estimate <= sensor.ceiling:  # the declared range has changed
        return min(max(estimate, sensor.floor), sensor.ceiling)
    if sensor.distinct > RESTS:
        return estimate if sensor.fractional else np.rint(estimate)
    nearest = sensor.rests[0].value
    for n in range(1, sensor.distinct):
        value = sensor.rests[n].value
        if abs(value - estimate) < abs(nearest - estimate):
            nearest = value
    return nearest
