"""The estimate for a sensor that is out, and the backtests that tune it.

Several predictors are blended by the outage's age. A healthy sensor is all the time in simulated
outages, so the weights, the expected error and the interval come from errors out of sample.
"""

from collections.abc import Sequence

import numpy as np

from streamfilter.base.jit import inline
from streamfilter.filter.prediction import weighting
from streamfilter.filter.prediction.past import copy_anchor, effect, remember
from streamfilter.filter.signals.reading import attainable
from streamfilter.filter.state import (
    BACKTESTS,
    DAY,
    LONG_OUTAGE,
    Anchor,
    Blend,
    Cell,
    Group,
    Sensor,
)

SPANS = np.array([2, 16, 120, 120, 120])  # of each backtest's outages
OFFSETS = np.array([0, 0, 0, 40, 80])
CLASSES = np.array([max(age - 1, 0).bit_length() for age in range(LONG_OUTAGE + 1)])
MISSES = 0.042  # below 5%, as a quantile that follows the errors flatters itself
MEMORY = 4000.0  # records
REACH_RATE = 0.02
LEAST_RELATION, ALONE_POWER = 0.01, 4  # until nearly all are out, the rest stand in for them
TUNING_PERIOD = 32  # records
PREDICTABLE = 0.5  # in σ: the largest standard error in a long outage, where others know a sensor
NORMAL_SPREAD = 1.25  # the standard deviation, in mean absolute errors


@inline
def at_age(sensor: Sensor, age: int) -> Blend:
    return sensor.track.blends[CLASSES[min(age, LONG_OUTAGE)]]


@inline
def spread(sensor: Sensor, age: int) -> float:
    """The standard error of an estimate at this age, in usual conditions."""
    grain = 0.3 * min(sensor.signal.resolution, sensor.fit.sigma) + 1e-3 * sensor.fit.unit
    return NORMAL_SPREAD * at_age(sensor, age).error + grain


@inline
def reach(sensor: Sensor, age: int) -> float:
    """Half of a 95% interval, in the models' scales. It never narrows with age."""
    widest = 0.0
    for n in range(CLASSES[min(age, LONG_OUTAGE)] + 1):
        widest = max(widest, sensor.track.blends[n].reach)
    return widest


@inline
def _predictors(sensor: Sensor, anchor: Anchor, fast: float) -> tuple[float, ...]:
    """The last believed signal; the fast model run free; the level model, bare and with its last
    and its usual error; the cycle with its usual error."""
    level, cyclic = sensor.cell.level, sensor.cycle.expected + anchor.off_cycle
    return anchor.value, fast, level, level + anchor.residual, level + anchor.standing, cyclic


@inline
def guess(sensor: Sensor, age: int) -> float:
    """The estimate at this age of the sensor's real outage."""
    predictors = _predictors(sensor, sensor.track.anchor, sensor.cell.fast)
    return weighting.combine(at_age(sensor, age), predictors)


@inline
def estimate(group: Group, sensors: Sequence[Sensor], i: int) -> None:
    """Set the cell's `guess` and its `error`.

    Backtests had the other sensors. As far as those are out too, this one is left with its own
    last signal and its cycle, weighed by their errors.
    """
    sensor, lost, total = sensors[group.members[i]], 0.0, LEAST_RELATION
    for j in range(group.width):
        relation = group.correlations[i, j] ** 2 * (j != i)
        lost, total = lost + relation * sensors[group.members[j]].cell.out, total + relation
    cell, age, alone = sensor.cell, sensor.track.age + 1, (lost / total) ** ALONE_POWER
    cell.guess, cell.error = guess(sensor, age), spread(sensor, age)
    if alone > 0.01 and age > 1:
        held, cyclic = at_age(sensor, age).held_error, sensor.cycle.blend.error
        weight = held**4 / (held**4 + cyclic**4 + 1e-300) if sensor.cycle.slots > DAY else 0.0
        cell.guess += alone * weight * (sensor.cycle.expected - cell.guess)
        cell.error += alone * max(NORMAL_SPREAD * min(held, cyclic) - cell.error, 0.0)


@inline
def score(sensor: Sensor, anchor: Anchor, blend: Blend, fast: float) -> None:
    """Learn from an outage's estimate, now that the truth is known."""
    cell, predictors = sensor.cell, _predictors(sensor, anchor, fast)
    estimate = attainable(sensor, weighting.combine(blend, predictors))
    weighting.score(sensor, blend, predictors, estimate, cell.signal)
    missed, rate = abs(estimate - cell.signal) > blend.reach * cell.scale, 1 / blend.count
    blend.reach *= 1 + (REACH_RATE + 4 * rate) * (missed - MISSES)
    blend.held_error += rate * (abs(anchor.value - cell.signal) - blend.held_error)


@inline
def backtest(sensor: Sensor, cell: Cell, clock: int) -> None:
    """Carry each simulated outage over a believed signal. The long ones take turns to be scored."""
    for n in range(BACKTESTS):
        test = sensor.track.backtests[n]
        age = (clock + OFFSETS[n]) % SPANS[n] + 1
        if age == 1:
            test.running = sensor.track.age == 0
            test.error.last = test.error.before = test.error.quick = test.error.slow = 0.0
            copy_anchor(test.anchor, sensor.track.anchor)
        if test.running:
            fast = attainable(sensor, cell.fast + effect(sensor.fit.own, test.error))
            remember(test.error, fast - cell.signal)
            if n < 2 or (age > SPANS[1] and n == 2 + clock % 3):
                score(sensor, test.anchor, at_age(sensor, age), fast)


@inline
def stop_backtests(sensor: Sensor) -> None:
    for n in range(BACKTESTS):
        sensor.track.backtests[n].running = False
