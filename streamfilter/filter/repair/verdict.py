"""What goes out for one reading. docs/output.md has the table of what each mode replaces."""

from collections.abc import Sequence

import numpy as np

from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause, Flag
from streamfilter.filter.detection import context, jumps
from streamfilter.filter.detection.shapes import DEAD, DECIMAL, LIVE, NOISE, SPIKE, WHITE
from streamfilter.filter.prediction import blend
from streamfilter.filter.signals.reading import as_reading, attainable
from streamfilter.filter.state import (
    ZIGZAG_CAP,
    Cell,
    Episode,
    Group,
    Kind,
    Mode,
    Origin,
    Sensor,
    Stream,
    Test,
)

UNUSUAL, STUCK = -0.7, 0.5  # log odds that flag a reading, and that replace a flat line
THIRD_READING = 3.0  # and those that replace a spike's third reading
GROWING = 1.6  # times its first size: a spike does not grow so
LEAST_REPAIR = 0.3  # standard errors: a flat line is kept where its estimate is this near
ROUGHER = 0.5  # the log of the least rise in zigzag that makes noise
STILL = 5  # records that show a signal with some noise to be dead
SHORT_OUTAGE = 8  # records, in which an interval may reach beyond the known range


@inline
def keep(cell: Cell) -> None:
    cell.value, cell.cleaned = cell.reading, cell.signal
    cell.flag, cell.origin = Flag.GOOD.value, Origin.READ.value
    cell.low = cell.high = cell.estimate = np.nan


@inline
def leave_empty(cell: Cell) -> None:
    cell.flag = Flag.MISSING.value
    cell.value = cell.low = cell.high = cell.estimate = np.nan


@inline
def fill(stream: Stream, sensors: Sequence[Sensor], sensor: Sensor, cell: Cell) -> None:
    """A cell that the rules have made a gap."""
    episode, fit = sensor.episode, sensor.fit
    estimate = cell.cleaned = attainable(sensor, cell.guess)
    if (
        episode.open and episode.likeliest == LIVE and episode.odds < 0
    ):  # its readings are being kept
        estimate = attainable(sensor, cell.guess + episode.departure)
    cell.flag = Flag.IMPUTED.value if cell.cause == Cause.GAP.value else Flag.REPLACED.value
    cell.origin = Origin.ABSENT.value
    _estimate(sensor, cell, estimate)
    cue = sensors[max(fit.cue - 1, 0)].cell.reading
    if (fit.cue and context.beyond(cue, fit.cue_low, fit.cue_high) > 0) or _is_lost(stream, sensor):
        leave_empty(cell)


@inline
def judge(stream: Stream, group: Group, sensors: Sequence[Sensor], i: int) -> None:
    """A reading in an open episode: replace it, flag it, or let it pass for now."""
    sensor = sensors[group.members[i]]
    cell, episode = sensor.cell, sensor.episode
    estimate = cell.cleaned = attainable(sensor, episode.estimate)
    cell.origin, broken = Origin.FAULTY.value, _is_broken(sensor, cell)
    episode.broken += broken
    if episode.odds < 0 and not episode.sharp:
        if episode.odds > UNUSUAL:
            cell.flag, cell.cause = Flag.SUSPECT.value, Cause.UNUSUAL.value
        return
    cell.flag, cell.cause = Flag.SUSPECT.value, cause(episode)
    _estimate(sensor, cell, estimate)
    change, flat = abs(estimate - cell.signal), episode.test == Test.FLAT.value
    worthwhile = change > max(1.2 * sensor.signal.resolution, flat * LEAST_REPAIR * cell.error)
    worthwhile |= sensor.signal.kind == Kind.COUNTER.value
    sure = episode.odds > (STUCK if flat else 0.0) and worthwhile
    if not (sure and (broken or replaces_shifts(group, sensors, i))):
        cell.value, cell.estimate = cell.reading, cell.value
    elif _is_lost(stream, sensor):
        leave_empty(cell)
    else:
        cell.flag = Flag.REPLACED.value


@inline
def replaces_shifts(group: Group, sensors: Sequence[Sensor], i: int) -> bool:
    """Whether a live signal is replaced, though the process could have gone there."""
    sensor = sensors[group.members[i]]
    asked = sensor.declared.mode == Mode.RECONCILE.value or sensor.episode.confirmed > 0
    return asked or context.is_outvoted(group, sensors, i)


@inline
def _is_broken(sensor: Sensor, cell: Cell) -> bool:
    """Whether the signal itself gives the fault away."""
    episode = sensor.episode
    account = episode.accounts[episode.likeliest]
    if episode.test == Test.FLAT.value or (episode.absurd and jumps.is_absurd(sensor, cell.signal)):
        return True
    if episode.test == Test.SPIKE.value:  # a move that goes on growing is the process's
        growing = (cell.signal - cell.guess) / episode.jump > GROWING
        sure = episode.odds > THIRD_READING or sensor.run.length > 1
        return not growing and (episode.length < SPIKE - 1 or sure)
    if episode.likeliest == NOISE:
        scale = min(account.scale, ZIGZAG_CAP * sensor.fit.sigma)
        white = sensor.signal.zigzag > WHITE * scale * min(account.count / (2 * STILL), 1.0)
        return white and context.roughness(sensor) > ROUGHER
    if episode.likeliest == DEAD:
        return account.count > STILL or sensor.run.length > 1
    return episode.likeliest == DECIMAL


@inline
def cause(episode: Episode) -> int:
    if episode.likeliest == DECIMAL:
        return Cause.GAIN.value
    if episode.test == Test.SPIKE.value:
        return Cause.SPIKE.value
    if episode.likeliest == DEAD:
        return Cause.STUCK.value
    if episode.likeliest == NOISE:
        return Cause.NOISE.value
    return Cause.DRIFT.value if episode.test == Test.RAMP.value else Cause.OFFSET.value


@inline
def _is_lost(stream: Stream, sensor: Sensor) -> bool:
    """Whether the sensor has been out for longer than `max_repair`."""
    declared = sensor.declared
    overdue = stream.clock.now - sensor.believed_at > declared.repair_seconds
    return overdue or sensor.track.age >= declared.repair_records


@inline
def _estimate(sensor: Sensor, cell: Cell, estimate: float) -> None:
    """Set the value and its 95% interval. In a long outage that stays within the known range."""
    signal, age = sensor.signal, sensor.track.age + 1
    reach = blend.reach(sensor, age) * cell.scale
    low, high = estimate - reach, estimate + reach
    if signal.kind == Kind.ANGLE.value:
        reach = min(reach, 0.499 * signal.period)
        low, high = estimate - reach, estimate + reach
    elif signal.kind == Kind.COUNTER.value:  # the errors of its increments add up
        low = max(estimate - reach * age, signal.total - signal.filled)
        high = estimate + reach * age
    else:
        margin = reach if age <= SHORT_OUTAGE and signal.kind == Kind.LEVEL.value else 0.0
        low = max(low, signal.low - margin, 0.0 if signal.low >= 0 else -np.inf)
        high = min(high, signal.high + margin)
    cell.value = as_reading(sensor, estimate)
    cell.low, cell.high = as_reading(sensor, low), as_reading(sensor, high)


@inline
def shadow(cell: Cell) -> None:
    """Under `mode: flag`, a flagged reading goes out as it came."""
    if cell.flag != Flag.SUSPECT.value:
        cell.value, cell.estimate = cell.reading, cell.value
        cell.flag = Flag.MISSING.value if cell.cause == Cause.GAP.value else Flag.SUSPECT.value
