"""Predict a group's sensors from each other, setting aside those that do not fit."""

import math
from collections.abc import Sequence
from typing import Annotated

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.records import Record
from streamfilter.filter.prediction import conditional
from streamfilter.filter.prediction.conditional import View
from streamfilter.filter.prediction.past import terms
from streamfilter.filter.state import LAGS, WIDTH, Group, Sensor

MISFIT = 3.0  # in scales of the fast model
UNCOMMON = 0.6  # of a large surprise for this sensor
FARTHEST_POINT, FARTHEST_TERM = 300.0, 30.0  # in σ
LEAST_FAST_SCALE, LEAST_LEVEL_SCALE = 0.02, 0.05  # in σ: smaller moves make no record unusual


class Workspace(Record):
    """Holds nothing from one group to the next."""

    level: View
    fast: View
    regressors: Annotated[Floats, LAGS * WIDTH]


@inline
def predict(group: Group, sensors: Sequence[Sensor], work: Workspace) -> int:
    """Give each cell its predictions, and mark those that are `isolated`. Returns the regime."""
    width, regimes, level, fast = group.width, group.regimes, work.level, work.fast
    _lay_points(group, sensors, work)
    conditional.begin(level, group.level, width, regimes)
    conditional.begin(fast, group.fast, width, regimes)
    while True:
        for i in range(width):
            if sensors[group.members[i]].cell.out and not level.out[i]:
                conditional.drop(level, group.level, width, regimes, i)
                conditional.drop(fast, group.fast, width, regimes, i)
        conditional.expect(level, level, width, regimes, 0.0)
        conditional.expect(fast, level, width, regimes, 1.0)
        worst, top = -1, MISFIT
        for i in range(width):
            error = abs(fast.point[i] - fast.expected[i])
            if error > top * fast.scale[i] and not fast.out[i]:
                sensor = sensors[group.members[i]]
                large = sensor.track.surprises.large * sensor.fit.unit
                if error * sensor.fit.sigma > min(UNCOMMON * large, sensor.fit.sigma):
                    worst, top = i, error / fast.scale[i]
        if worst < 0:
            break
        cell = sensors[group.members[worst]].cell
        cell.out = cell.isolated = True

    for i in range(width):
        sensor = sensors[group.members[i]]
        cell, sigma = sensor.cell, sensor.fit.sigma
        cell.fast = cell.forecast + sigma * fast.expected[i]
        cell.level = sensor.fit.centre + sigma * level.expected[i]
        cell.scale = sigma * math.sqrt(fast.spread[i] * level.spread[i])
        cell.level_scale = sigma * level.spread[i]
        cell.fast_z = abs(fast.point[i] - fast.expected[i]) / (fast.scale[i] + LEAST_FAST_SCALE)
        # A move of all sensors together fits each one's predictors, but not its forecast.
        cell.forecast_z = abs(fast.point[i]) / (group.forecast_scales[i] + LEAST_FAST_SCALE)
        residual = abs(cell.signal - cell.level - sensor.track.anchor.standing)
        level_z = residual / (sigma * (level.scale[i] + LEAST_LEVEL_SCALE))
        cell.score = max(cell.fast_z, cell.forecast_z, level_z)
    return conditional.likeliest(level, width, regimes)


@inline
def _lay_points(group: Group, sensors: Sequence[Sensor], work: Workspace) -> None:
    """The record in σ: from the centre for the level model, from the forecast for the fast one."""
    for i in range(group.width):
        sensor = sensors[group.members[i]]
        unit = 1.0 / sensor.fit.sigma
        last, before, quick, slow = terms(sensor.track.past)
        work.regressors[LAGS * i] = (last - sensor.fit.centre) * unit
        work.regressors[LAGS * i + 1] = before * unit
        work.regressors[LAGS * i + 2] = quick * unit
        work.regressors[LAGS * i + 3] = slow * unit
    for n in range(LAGS * group.width):
        work.regressors[n] = _within(work.regressors[n], FARTHEST_TERM)
    for i in range(group.width):
        change = group.intercepts[i]
        for n in range(LAGS * group.width):
            change += group.slopes[i, n] * work.regressors[n]
        sensor = sensors[group.members[i]]
        cell, last, unit = sensor.cell, sensor.track.past.last, 1.0 / sensor.fit.sigma
        cell.forecast = last + sensor.fit.sigma * change
        value = cell.signal if cell.signal == cell.signal else last
        work.level.point[i] = _within((value - sensor.fit.centre) * unit, FARTHEST_POINT)
        work.fast.point[i] = _within((value - cell.forecast) * unit, FARTHEST_POINT)


@inline
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
