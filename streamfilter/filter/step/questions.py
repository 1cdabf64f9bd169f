"""When there is a doubt about a sensor, and how it is put to a gate."""

import math

import numpy as np

from streamfilter.base.jit import part
from streamfilter.filter.step import evidence, ramp, shapes
from streamfilter.filter.step.evidence import LEAST_JUMP
from streamfilter.filter.step.gate import weigh
from streamfilter.filter.step.outage import blend_at
from streamfilter.filter.step.rules import is_rare_run
from streamfilter.filter.step.state import CREEP, DRIFTING, FLAT, JUMP, ONGOING, Record, Records

ORDER = np.array([FLAT, CREEP, JUMP, ONGOING, DRIFTING])


@part
def is_due(question: int, sensor: Record, cell: Record, turn: bool) -> bool:
    """Whether there is cause to ask. Slow doubts wait for their `turn`."""
    episode = sensor.episode
    if question == JUMP:
        if episode.open or not cell.out:
            return False
        far = max(LEAST_JUMP * sensor.sigma, 3 * blend_at(sensor, sensor.age + 1).miss)
        return cell.blamed or abs(cell.reading - cell.guess) > far  # the second, after an outage
    if question in (ONGOING, DRIFTING):
        return episode.open and (episode.question == CREEP) == (question == DRIFTING)
    if sensor.silence > 2 or (episode.open and (episode.odds > 0 or episode.question != JUMP)):
        return False
    if question == FLAT:
        if not sensor.run or not (turn or sensor.run < 12):
            return False
        return is_rare_run(sensor) or abs(cell.reading - cell.level) > sensor.sigma
    return turn and is_astray(sensor)


@part
def is_astray(sensor: Record) -> bool:
    """Whether the sensor has lately been further from the level model than is usual for it."""
    away = abs(sensor.smooth_value - sensor.smooth_level)
    return away > max(0.5 * sensor.sigma, 1.3 * sensor.level_miss)


@part
def ask(
    question: int,
    stream: Record,
    group: Record,
    sensors: Records,
    gate: Record,
    work: Record,
    i: int,
) -> None:
    """Gather the evidence on the group's sensor i, and weigh it."""
    sensor = sensors[group.members[i]]
    cell = sensor.cell
    episode = sensor.episode
    continued = question in (ONGOING, DRIFTING)
    if continued:
        sign = math.copysign(1.0, episode.bias)
    elif question == CREEP:
        sign = math.copysign(1.0, sensor.smooth_value - sensor.smooth_level)
    else:
        sign = math.copysign(1.0, cell.reading - cell.guess)
    evidence.of_reading(sensor, cell, sign, work, i)
    evidence.of_habits(sensor, cell, sign, work)
    evidence.of_company(stream, group, sensors, work, i)
    evidence.of_plant(group, sensors, work, i)
    if continued:
        _follow(sensor, cell, sign, work)
    if question in (ONGOING, FLAT):
        evidence.of_run(sensor, cell, work)
    else:
        ramp.fit(sensor, work.ramp)
        evidence.of_ramp(sensor, sign, work)
    weigh(gate, work)


@part
def _follow(sensor: Record, cell: Record, sign: float, work: Record) -> None:
    """Add a reading to the episode's course, and give that as evidence."""
    episode, gap, step = sensor.episode, cell.reading - cell.guess, cell.reading - sensor.raw
    off_fault, off_truth, odds = shapes.follow(sensor, cell)
    episode.readings += 1
    episode.support += 0.1 * (min(max(odds, -10.0), 10.0) - episode.support)
    episode.snap = max(0.9 * episode.snap, -step / (episode.mean_gap + 0.2 * sensor.sigma * sign))
    episode.roughness += max(1 / episode.readings, 0.1) * (abs(step) - episode.roughness)
    evidence.of_episode(sensor, gap, sign, work, off_fault, off_truth, odds)
    episode.mean_gap += 0.25 * (gap - episode.mean_gap)
    episode.upset = max(0.9 * episode.upset, off_fault)
