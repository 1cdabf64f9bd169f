"""The verdict on one reading: what goes out, and what the window learns."""

import numpy as np

from streamfilter.base.jit import part
from streamfilter.base.verdicts import Cause, Flag, Role
from streamfilter.filter.step import monitor, outage, rules, track
from streamfilter.filter.step.state import ABSENT, CREEP, FAULTY, GOOD, Record

SUSPECT_ODDS = -1.5
LEAST_REPAIR = 0.1  # in σ: a smaller correction is made only where the fault is near certain
CERTAIN = 4.0  # log odds
LOST = 3000  # records of silence, after which no estimate is honest
LONG_OUTAGE = 8  # records


@part
def pass_on(sensor: Record, cell: Record) -> None:
    """A sensor that no model covers: only the rules apply."""
    cell.value = cell.learned = cell.other = np.nan if cell.cause else cell.reading
    cell.low = cell.high = np.nan
    cell.flag, cell.state = Flag.GOOD.value, ABSENT if cell.cause else GOOD
    cell.oddness = sensor.strain = 0.0
    heard = cell.cause == 0
    sensor.episode.open &= sensor.run > 0
    if heard and sensor.episode.open:  # stuck for so long that it has left the model
        cell.flag, cell.cause = Flag.SUSPECT.value, Cause.STUCK.value
        cell.learned, cell.state = np.nan, ABSENT
    elif heard:
        sensor.low, sensor.high = min(sensor.low, cell.reading), max(sensor.high, cell.reading)
    elif cell.cause == Cause.GAP.value and not sensor.readings and not sensor.code:
        cell.cause = Cause.NONE.value  # a sensor yet to appear
        sensor.silence += 1
        return
    else:
        cell.flag = Flag.MISSING.value
    _hear(sensor, cell, heard)


@part
def settle(sensor: Record, cell: Record, clock: int, work: Record) -> None:
    """A sensor that a model covers. Its memory moves on too."""
    episode, heard = sensor.episode, cell.cause == 0
    cell.value = cell.learned = cell.reading
    cell.low = cell.high = np.nan
    cell.flag, cell.state, cell.other = Flag.GOOD.value, GOOD, cell.level + sensor.anchor.standing
    if heard and sensor.age:
        cell.oddness = abs(cell.reading - cell.guess) if cell.out else abs(cell.reading - cell.fast)
        cell.oddness /= 1.25 * outage.blend_at(sensor, sensor.age + 1).miss + 0.05 * sensor.sigma
    if heard and not episode.open:
        track.believe(sensor, cell, clock, work)
    else:
        _estimate(sensor, cell)
        track.set_aside(sensor, cell)
    # A reading in doubt stays in the trail, where a ramp may yet show.
    doubted = heard and episode.open and (episode.question == CREEP or episode.odds < 0)
    track.tick(sensor, cell.reading if doubted else cell.learned, cell.level, clock)
    if sensor.role == Role.STATE.value or cell.flag > Flag.SUSPECT.value:
        cell.oddness = 0.0
    monitor.watch(sensor, cell, work)
    _hear(sensor, cell, heard)
    if sensor.silence > LOST:
        cell.flag, cell.value, cell.low, cell.high = Flag.MISSING.value, np.nan, np.nan, np.nan


@part
def shadow(cell: Record) -> None:
    """Under `mode: flag`, a flagged reading goes out as it came."""
    cell.value = cell.reading
    cell.flag = Flag.MISSING.value if cell.cause == Cause.GAP.value else Flag.SUSPECT.value


@part
def _hear(sensor: Record, cell: Record, heard: bool) -> None:
    if heard:
        sensor.step, sensor.raw, sensor.silence = cell.reading - sensor.raw, cell.reading, 0
    else:
        sensor.silence += 1


@part
def _estimate(sensor: Record, cell: Record) -> None:
    """Fill a gap, or replace a reading if it is more likely faulty than not."""
    episode = sensor.episode
    cell.learned = estimate = rules.possible(sensor, cell.guess if cell.cause else episode.estimate)
    if cell.cause:
        if episode.open and cell.odds < 0:  # the readings around this gap are being kept
            estimate = rules.possible(sensor, cell.guess + episode.last_gap)
        cell.flag = Flag.IMPUTED.value if cell.cause == Cause.GAP.value else Flag.REPLACED.value
        cell.value, cell.state, cell.odds = estimate, ABSENT, np.inf
    else:
        cell.other, cell.state = cell.reading, FAULTY
        change = abs(estimate - cell.reading)
        slight = change < max(LEAST_REPAIR * sensor.sigma, 1.5 * sensor.resolution)
        if change and cell.odds > (CERTAIN if slight else 0):
            cell.value, cell.flag, cell.cause = estimate, Flag.REPLACED.value, episode.cause
            episode.repairs += 1
        elif episode.odds > SUSPECT_ODDS:
            cell.flag = Flag.SUSPECT.value
            cell.cause = episode.cause if cell.odds > 0 else Cause.UNUSUAL.value
    if cell.flag:
        _bound(sensor, cell, estimate)
    episode.length += episode.open


@part
def _bound(sensor: Record, cell: Record, estimate: float) -> None:
    """A 95% interval. In a long outage it stays within the sensor's known range."""
    reach = outage.reach(sensor, sensor.age + 1) * cell.scale
    margin = reach if sensor.age < LONG_OUTAGE and sensor.role == Role.SENSOR.value else 0.0
    floor = max(sensor.low - margin, sensor.floor, 0.0 if sensor.low >= 0 else -np.inf)
    ceiling = min(sensor.high + margin, sensor.ceiling)
    cell.low, cell.high = max(estimate - reach, floor), min(estimate + reach, ceiling)
    if not sensor.fractional:
        cell.low = max(np.rint(cell.low), np.ceil(floor))
        cell.high = min(np.rint(cell.high), np.floor(ceiling))
