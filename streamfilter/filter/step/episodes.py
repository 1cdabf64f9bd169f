"""A gate's answer may open an episode, carry it on or close it.

In an episode the sensor is no witness for the others, and its estimate runs as in an outage. Each
function that acts returns how many earlier rows now look faulty or, if negative, good after all.
"""

import math

import numpy as np

from streamfilter.base.jit import part
from streamfilter.base.verdicts import Cause
from streamfilter.filter.step import ramp, shapes
from streamfilter.filter.step.evidence import LEAST_JUMP, fault_rate
from streamfilter.filter.step.gate import chance
from streamfilter.filter.step.outage import blend_at, guess
from streamfilter.filter.step.past import shift
from streamfilter.filter.step.rules import is_rare_run
from streamfilter.filter.step.state import (
    CREEP,
    DRIFTING,
    FLAT,
    HINDSIGHT,
    JUMP,
    ONGOING,
    Record,
)
from streamfilter.filter.step.tally import as_large, count

# Log odds, by kind of fault: a spike, a longer jump, a drift, a flat line.
OPENING = np.array([-2.5, -3.0, -1.0, -1.5])  # open an episode, or keep it open
REPAIRING = -0.5  # allow a repair, with the next three added
UNPROVEN, UNVOUCHED = np.array([0.25, 1.25, 1.5, 0.0]), np.array([0.0, 1.0, 3.5, 0.0])
DESERTED = np.array([2.5, 5.0, 5.0, 0.0])  # while the usual witnesses are gone, or far out
PROOF = np.array([1.0, 0.75, 0.2, 1.0])  # the confirmed faults that halve these additions
TOGETHER = 4.0  # added in any case for a sensor that is moving along with an event

SPIKE = 3  # records, at most
SETTLED = 10  # repairs, after which one doubtful answer does not undo an episode
PATIENCE = 20.0  # records, over which an episode needs e times the odds to stay open
LONG, FATIGUE = 250, 150.0  # a long episode loses a unit of log odds in so many records


@part
def decide(question: int, stream: Record, sensor: Record, cell: Record, work: Record) -> int:
    if question in (ONGOING, DRIFTING):
        return _carry_on(stream, sensor, cell, work)
    if question == JUMP:
        count(sensor.all_jumps, _size(sensor, cell.reading - cell.guess), 1.0)
    if work.now > OPENING[question]:
        return _open(question, sensor, cell, work)
    return _accept_jump(stream, sensor, cell, work) if question == JUMP else 0


@part
def caution(stream: Record, sensor: Record) -> float:
    """The log odds that a repair needs.

    Until a stream has shown faults of this kind, the benefit of the doubt goes to the reading: the
    more so, the less other sensors can vouch for its value.
    """
    kind = _kind(sensor.episode)
    unvouched = min(2 * blend_at(sensor, 128).miss / sensor.sigma, 1.0)
    unproven = 1 / (1 + fault_rate(stream, sensor, kind) / (PROOF[kind] * stream.fault_unit))
    deserted = DESERTED[kind] * sensor.cell.deserted
    swept_up = stream.eventful and sensor.strain > 2 and kind != FLAT and sensor.episode.length
    together = TOGETHER if swept_up else 0.0
    return (
        REPAIRING + together + unproven * (UNPROVEN[kind] + UNVOUCHED[kind] * unvouched + deserted)
    )


@part
def _open(question: int, sensor: Record, cell: Record, work: Record) -> int:
    episode, anchor = sensor.episode, sensor.anchor
    episode.length = 0
    if question == CREEP:
        # Carry on as if the sensor had been out since the ramp began.
        episode.length = sensor.age = work.ramp.length
        anchor.value = work.ramp.start_value
        anchor.residual = anchor.standing = work.ramp.start_residual
        true_value = cell.level + anchor.residual
        cell.guess = guess(anchor, blend_at(sensor, sensor.age), true_value, cell.level, work)
        shift(sensor.past, cell.guess - cell.fast)
        cell.fast = cell.guess
    elif question == FLAT:
        episode.length = sensor.age = sensor.run - 1
        anchor.residual = sensor.run_residual
        cell.guess = guess(anchor, blend_at(sensor, sensor.run), cell.fast, cell.level, work)
    shapes.begin(sensor, cell, question == CREEP)
    if question == FLAT:
        episode.cause = Cause.STUCK.value
    episode.open, episode.question = True, question
    episode.readings = episode.repairs = episode.stuck = 0
    episode.odds = episode.mean_odds = episode.first_odds = work.now
    episode.first_company, episode.first_step = work.company, cell.reading - sensor.raw
    episode.first_size = episode.last_gap = cell.reading - cell.guess
    return episode.length


@part
def _carry_on(stream: Record, sensor: Record, cell: Record, work: Record) -> int:
    """Closing cannot be undone, so it takes a reading that is back, or several low answers."""
    episode, gap, now = sensor.episode, cell.reading - cell.guess, work.now
    episode.mean_odds += 0.3 * (now - episode.mean_odds)
    back = abs(gap) < 0.5 * abs(episode.bias) and episode.noise < 0.5
    odds = now if back or episode.readings <= 2 else max(episode.mean_odds, now)
    fatigue, stuck = max(episode.length - LONG, 0) / FATIGUE, is_rare_run(sensor)
    if stuck:  # a flat line wears out slowly, and only if it could be a rest
        restful = cell.reading == 0 or as_large(sensor.runs, 8.0) > 0.5
        fatigue *= 0.25 * (restful and now < 1)
        if episode.repairs > SETTLED:
            odds = now = max(now, 1.0)
    needed = max(caution(stream, sensor), 0.0) - 0.7
    over = back and now < REPAIRING and not stuck
    if over or odds - fatigue <= min(OPENING[ONGOING] + episode.readings / PATIENCE, needed):
        return _close(stream, sensor, cell, work)
    episode.odds, episode.last_gap = now - fatigue, gap
    if stuck:
        episode.estimate, episode.cause = cell.guess, Cause.STUCK.value
        episode.stuck += 1
    return 0


@part
def _close(stream: Record, sensor: Record, cell: Record, work: Record) -> int:
    """The reading is believed again. A fault that ends so is confirmed; a false call is noted."""
    episode, faulty = sensor.episode, chance(work.before)
    episode.open = False
    if episode.repairs > max(episode.readings / 2, SETTLED):
        faulty = max(faulty, 0.55)
    if episode.length > LONG and abs(cell.reading - cell.guess) > 0.5 * abs(episode.bias):
        faulty = 0.0  # worn out, not ended: the change is adopted
    if episode.question == JUMP:
        count(sensor.jumps, _size(sensor, episode.first_size), 1 - faulty)
    if faulty > 0.5 and (episode.question == CREEP or episode.first_odds < 0):
        ramp.erase(sensor, episode.length, cell.reading - cell.level)
    _confirm(stream, sensor, _kind(episode), faulty)
    sensor.jump_size, sensor.since_jump = episode.first_size * (1 - faulty), episode.length
    return episode.length if faulty > 0.5 else -episode.length


@part
def _accept_jump(stream: Record, sensor: Record, cell: Record, work: Record) -> int:
    """A jump to a true reading is the process's own, or the end of a fault that was missed."""
    jump, missed = cell.reading - cell.guess, chance(work.before)
    count(sensor.jumps, _size(sensor, jump), 1 - missed)
    undoes = abs(jump + sensor.jump_size) < 0.5 * abs(jump)
    if undoes and sensor.since_jump < HINDSIGHT:
        length, kind = sensor.since_jump, JUMP if sensor.since_jump <= SPIKE else ONGOING
        count(sensor.jumps, _size(sensor, sensor.jump_size), -missed)
    elif work.ramp.size * jump < 0:
        length, kind = work.ramp.length, CREEP
    else:
        length, kind = 1, JUMP
    _confirm(stream, sensor, kind, missed)
    sensor.jump_size, sensor.since_jump = jump * (1 - missed), 0
    if missed < 0.5:
        return 0
    ramp.erase(sensor, length, cell.reading - cell.level)
    shift(sensor.past, jump)
    return length


@part
def _confirm(stream: Record, sensor: Record, kind: int, weight: float) -> None:
    rate = weight * weight * math.sqrt(weight) * stream.fault_unit
    stream.faults[kind] += rate
    sensor.faults[kind] += rate


@part
def _kind(episode: Record) -> int:
    if episode.question == FLAT or episode.stuck > episode.readings / 2:
        return FLAT
    return ONGOING if episode.question == JUMP and episode.length > SPIKE else episode.question


@part
def _size(sensor: Record, jump: float) -> float:
    return abs(jump) / (LEAST_JUMP * sensor.sigma)
