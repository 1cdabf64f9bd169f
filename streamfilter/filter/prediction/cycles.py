"""Daily and weekly profiles, which outlive the window.

Each slot of the day and of the week has a moving average of the signal. Their blend is tuned on
each new slot before it is learned, so a sensor without a cycle just expects its centre.
"""

from collections.abc import Sequence

import numpy as np

from streamfilter.base.jit import inline
from streamfilter.filter.prediction import weighting
from streamfilter.filter.state import DAY, WEEK, Clock, Cycle, Kind, Sensor

SLOT = 86_400 / DAY  # seconds
HOUR = DAY // 24  # slots
DAILY_RATE, LATEST_RATE, WEEKLY_RATE = 0.12, 0.6, 0.35
MEMORY = 1500.0  # slots, of the weights and the error
USEFUL = 0.4  # in σ: the largest mean error of a cycle that predicts
CHANGED = 0.75  # the clock has changed if the profile errs this much less when moved by an hour


@inline
def _predictors(sensor: Sensor, slot: int) -> tuple[float, ...]:
    """The centre, the daily and weekly profiles, the last days, and the week's smoothed one."""
    cycle, centre = sensor.cycle, sensor.fit.centre
    daily = _known(cycle.daily[slot % DAY], centre)
    weekly = _known(cycle.weekly[slot % WEEK], daily)
    excess = count = 0.0
    for near in range(slot - HOUR, slot + HOUR + 1):
        difference = cycle.weekly[near % WEEK] - cycle.daily[near % DAY]
        if difference == difference:
            weight = HOUR + 1 - abs(near - slot)
            excess, count = excess + weight * difference, count + weight
    latest = _known(cycle.latest[slot % DAY], daily)
    smooth = daily + excess / max(count, 1.0)
    return centre, daily, weekly, latest, smooth, latest + smooth - daily


@inline
def _known(profile: float, otherwise: float) -> float:
    return float(profile) if profile == profile else otherwise


@inline
def turn(clock: Clock, sensors: Sequence[Sensor]) -> None:
    """As the clock enters another slot, learn the last one and expect the new."""
    if clock.now != clock.now:
        return
    slot = int(clock.now // SLOT) + clock.shift
    if slot == clock.slot:
        return
    for n in range(len(sensors)):
        sensor = sensors[n]
        if sensor.cycle.count and sensor.signal.kind != Kind.ANGLE.value:
            _learn(clock, sensor, sensor.cycle.total / sensor.cycle.count)
    clock.slot = slot + _follow_clock_change(clock)
    for n in range(len(sensors)):
        cycle = sensors[n].cycle
        cycle.total, cycle.count = 0.0, 0
        if sensors[n].fit.modelled:
            cycle.expected = weighting.combine(cycle.blend, _predictors(sensors[n], clock.slot))


@inline
def _learn(clock: Clock, sensor: Sensor, mean: float) -> None:
    cycle, day, week = sensor.cycle, clock.slot % DAY, clock.slot % WEEK
    if sensor.fit.modelled and cycle.daily[day] == cycle.daily[day]:
        weighting.score(sensor, cycle.blend, _predictors(sensor, clock.slot), cycle.expected, mean)
        if clock.slot % (2 * HOUR) == 0:
            weighting.tune(cycle.blend, 1 - 2 * HOUR / MEMORY)
        for n in range(3 if predicts(sensor) else 0):
            moved = _known(cycle.daily[(day + (n - 1) * HOUR) % DAY], mean)
            clock.errors[n] += abs(mean - moved) / sensor.fit.sigma
    cycle.daily[day] = _average(cycle.daily[day], mean, max(DAILY_RATE, DAY / (cycle.slots + DAY)))
    cycle.latest[day] = _average(cycle.latest[day], mean, LATEST_RATE)
    weekly_rate = max(WEEKLY_RATE, WEEK / (cycle.slots + WEEK))
    cycle.weekly[week] = _average(cycle.weekly[week], mean, weekly_rate)
    cycle.slots += max(clock.period / SLOT, 1.0)


@inline
def _average(profile: float, mean: float, rate: float) -> float:
    old = _known(profile, mean)
    return old + rate * (mean - old)


@inline
def _follow_clock_change(clock: Clock) -> int:
    """People keep to the wall clock, and the sun does not. Returns the slots by which to move."""
    errors, moved = clock.errors, 0
    clock.compared += max(clock.period / SLOT, 1.0)
    if clock.compared < DAY:
        return 0
    if min(errors[0], errors[2]) < CHANGED * errors[1]:
        moved = HOUR if errors[2] < errors[0] else -HOUR
    clock.compared = errors[0] = errors[1] = errors[2] = 0.0
    clock.shift += moved
    return moved


@inline
def note(cycle: Cycle, value: float) -> None:
    cycle.total += value
    cycle.count += 1


@inline
def predicts(sensor: Sensor) -> bool:
    cycle = sensor.cycle
    return cycle.slots > 3 * DAY and cycle.blend.error < USEFUL * sensor.fit.sigma


def forget(cycles: np.ndarray) -> None:
    cycles["daily"] = cycles["latest"] = cycles["weekly"] = np.nan
    cycles["total"] = cycles["count"] = cycles["slots"] = 0
