"""A record that comes late, as in a backfill.

The rules and the level model judge it, as they need no neighbours in time. It teaches nothing.
"""

from collections.abc import Sequence

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.filter.detection import alarms, jumps
from streamfilter.filter.prediction import conditional
from streamfilter.filter.prediction.conditional import View
from streamfilter.filter.prediction.isolation import FARTHEST_POINT, LEAST_LEVEL_SCALE, Workspace
from streamfilter.filter.repair import verdict
from streamfilter.filter.signals import rules
from streamfilter.filter.signals.reading import as_reading, attainable
from streamfilter.filter.state import Group, Kind, Sensor, Stream

REACH = 2.6  # half of a 95% interval of Student's law with five degrees of freedom, in scales


@inline
def judge(
    stream: Stream,
    groups: Sequence[Group],
    sensors: Sequence[Sensor],
    work: Workspace,
    readings: Floats,
    declared_codes: Floats,
) -> None:
    stream.status, score = Status.OK.value, 0.0
    for n in range(len(sensors)):
        sensor = sensors[n]
        cell = sensor.cell
        cell.reading = cell.signal = readings[n]
        cell.cause = rules.screen(sensor, cell.reading, declared_codes)
        cell.out = sensor.signal.kind in (Kind.COUNTER.value, Kind.ANGLE.value)
        judged = sensor.fit.modelled and sensor.signal.kind == Kind.LEVEL.value
        if judged and not cell.cause and jumps.is_absurd(sensor, cell.reading):
            cell.cause = Cause.SPIKE.value
        verdict.keep(cell)
        if cell.cause:
            verdict.leave_empty(cell)
    for g in range(len(groups)):
        score = max(score, _predict(stream, groups[g], sensors, work.level))
        if g == 0:
            stream.regime = conditional.likeliest(work.level, groups[g].width, groups[g].regimes)
    stream.p_value = alarms.rarity(stream, score, False)
    for n in range(len(sensors) if stream.p_value < stream.alarm_rate else 0):
        cell = sensors[n].cell
        if sensors[n].fit.modelled and cell.score == score:
            cell.flag, cell.cause = Flag.SUSPECT.value, Cause.UNUSUAL.value
            stream.status = Status.DOUBTFUL.value


@inline
def _predict(stream: Stream, group: Group, sensors: Sequence[Sensor], view: View) -> float:
    """Fill the group's gaps. Returns its largest z-score."""
    for i in range(group.width):
        sensor = sensors[group.members[i]]
        point = (sensor.cell.reading - sensor.fit.centre) / sensor.fit.sigma
        view.point[i] = (
            0.0 if sensor.cell.cause else min(max(point, -FARTHEST_POINT), FARTHEST_POINT)
        )
    conditional.begin(view, group.level, group.width, group.regimes)
    for i in range(group.width):
        if sensors[group.members[i]].cell.cause or sensors[group.members[i]].cell.out:
            conditional.drop(view, group.level, group.width, group.regimes, i)
    conditional.expect(view, view, group.width, group.regimes, 0.0)
    largest = 0.0
    for i in range(group.width):
        sensor = sensors[group.members[i]]
        cell, fit = sensor.cell, sensor.fit
        z = abs(view.point[i] - view.expected[i]) / (view.scale[i] + LEAST_LEVEL_SCALE)
        cell.score = np.nan if view.out[i] or sensor.signal.kind == Kind.STATE.value else z
        largest = z if cell.score > largest else largest
        if cell.cause and not cell.out and view.dropped < group.width:
            level = fit.centre + fit.sigma * view.expected[i]
            reach = REACH * max(fit.sigma * view.spread[i], sensor.track.level_error)
            cell.value = as_reading(sensor, attainable(sensor, level))
            cell.low = as_reading(sensor, attainable(sensor, level - reach))
            cell.high = as_reading(sensor, attainable(sensor, level + reach))
            cell.flag = Flag.IMPUTED.value if cell.cause == Cause.GAP.value else Flag.REPLACED.value
            stream.status = Status.REPAIRED.value
    return largest
