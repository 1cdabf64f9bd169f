"""Predict a group's sensors from each other, setting aside those that do not fit."""

import math

from streamfilter.base.jit import part
from streamfilter.filter.step import predict
from streamfilter.filter.step.evidence import LEAST_JUMP
from streamfilter.filter.step.past import terms
from streamfilter.filter.step.state import LAGS, Record, Records

SUSPICION = 3.0  # in scales of the fast model
FARTHEST_POINT, FARTHEST_TERM = 300.0, 30.0  # in σ


@part
def consult(group: Record, sensors: Records, work: Record) -> None:
    """Give each cell its `fast` and `level` predictions, and mark those that are `blamed`."""
    size, regimes = group.size, group.regimes
    _lay_points(group, sensors, work)
    predict.look(work.level, group.level, size, regimes)
    predict.look(work.fast, group.fast, size, regimes)
    for i in range(size):
        if sensors[group.members[i]].cell.out:
            predict.drop(work.level, group.level, size, regimes, i)
            predict.drop(work.fast, group.fast, size, regimes, i)
    while True:
        predict.expect(work.level, work.level, size, regimes, 0.0)
        predict.expect(work.fast, work.level, size, regimes, 1.0)
        worst, top = -1, SUSPICION
        for i in range(size):
            miss = abs(work.fast.point[i] - work.fast.mean[i])
            if miss > max(LEAST_JUMP, top * work.fast.scale[i]) and not work.fast.out[i]:
                worst, top = i, miss / work.fast.scale[i]
        if worst < 0:
            break
        cell = sensors[group.members[worst]].cell
        cell.out = cell.blamed = True
        predict.drop(work.level, group.level, size, regimes, worst)
        predict.drop(work.fast, group.fast, size, regimes, worst)

    work.regime = predict.likeliest(work.level, size, regimes)
    for i in range(size):
        sensor = sensors[group.members[i]]
        cell = sensor.cell
        cell.fast = cell.origin + sensor.sigma * work.fast.mean[i]
        cell.level = sensor.centre + sensor.sigma * work.level.mean[i]
        cell.scale = sensor.sigma * math.sqrt(work.fast.spread[i] * work.level.spread[i])
        vague = sensor.sigma * (work.level.spread[i] - 0.3) > 3 * sensor.level_miss
        cell.deserted = vague or 2 * (work.level.dropped - cell.out) > size
        cell.jump = abs(work.fast.point[i] - work.fast.mean[i]) / (work.fast.scale[i] + 0.02)
        # A move of all sensors together fits each one's witnesses, but not its forecast.
        leap = abs(work.fast.point[i]) / (group.forecast_scales[i] + 0.02)
        news = abs(cell.reading - cell.level - sensor.anchor.standing) / sensor.sigma
        cell.oddness = max(cell.jump, leap, news / (work.level.scale[i] + 0.05))
        if not sensor.run and abs(cell.reading - sensor.raw) < 1.5 * sensor.resolution:
            cell.oddness = min(cell.oddness, 1.0)


@part
def _lay_points(group: Record, sensors: Records, work: Record) -> None:
    """The record in σ: from the centre for the level model, from the forecast for the fast one."""
    for i in range(group.size):
        sensor = sensors[group.members[i]]
        unit = 1.0 / sensor.sigma
        last, before, quick, slow = terms(sensor.past)
        work.regressors[LAGS * i] = (last - sensor.centre) * unit
        work.regressors[LAGS * i + 1] = before * unit
        work.regressors[LAGS * i + 2] = quick * unit
        work.regressors[LAGS * i + 3] = slow * unit
    for n in range(LAGS * group.size):
        work.regressors[n] = _within(work.regressors[n], FARTHEST_TERM)
    for i in range(group.size):
        change = group.intercepts[i]
        for n in range(LAGS * group.size):
            change += group.slopes[i, n] * work.regressors[n]
        sensor = sensors[group.members[i]]
        cell = sensor.cell
        cell.origin = sensor.past.last + sensor.sigma * change
        value, unit = sensor.past.last if cell.cause else cell.reading, 1.0 / sensor.sigma
        work.level.point[i] = _within((value - sensor.centre) * unit, FARTHEST_POINT)
        work.fast.point[i] = _within((value - cell.origin) * unit, FARTHEST_POINT)


@part
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
