"""What the gates are told. Every clue is free of units, and signed along the departure."""

import math

from streamfilter.base.jit import part
from streamfilter.filter.step import ramp
from streamfilter.filter.step.outage import blend_at
from streamfilter.filter.step.rules import find_rest
from streamfilter.filter.step.state import BINS, CLUES, FLAT, JUMP, Record, Records
from streamfilter.filter.step.tally import as_large

LEAST_JUMP = 0.5  # in σ
DENSITY_SPAN = 16.0  # the σ that a sensor's histogram covers
HABITS, COMPANY, EPISODE, RUN, RAMP, PLANT = (
    15,
    31,
    47,
    66,
    71,
    91,
)  # where each kind of clue starts


@part
def of_reading(sensor: Record, cell: Record, sign: float, work: Record, i: int) -> None:
    """The departure's size, and where it leaves the reading."""
    unit = 1.0 / sensor.sigma
    along, x, gap = sign * unit, cell.reading, cell.reading - cell.guess
    place = int(min(max((x - sensor.centre) * unit / DENSITY_SPAN + 0.5, 0.0), 0.999) * BINS)
    found = find_rest(sensor, x)
    clues = (
        gap * along * 2,
        gap * sign / (blend_at(sensor, sensor.age + 1).miss + 2e-3 * sensor.sigma),
        gap * along / work.fast.scale[i],
        (x - sensor.raw) * along * 2,
        sensor.step * along * 4,
        (x - cell.level) * along * 2,
        (x - cell.level) * along / work.level.spread[i],
        sensor.anchor.residual * along * 2,
        sensor.anchor.standing * along * 2,
        max(x - sensor.usual_high, sensor.usual_low - x) * unit * 4,
        max(x - sensor.high, sensor.low - x) * unit * 4,
        sensor.density[place] * 200,
        3.0 * (x < 0 <= sensor.usual_low),
        sensor.rests[found].visits if found >= 0 else 0.0,
        sensor.rests[found].stuck if found >= 0 else 0.0,
    )
    for n in range(len(clues)):
        work.clues[n] = clues[n]
    for n in range(EPISODE, CLUES):
        work.clues[n] = 0.0


@part
def of_habits(sensor: Record, cell: Record, sign: float, work: Record) -> None:
    """What this sensor is like, and how often it has done this before."""
    unit = 1.0 / sensor.sigma
    size = abs(cell.reading - cell.guess) * unit / LEAST_JUMP
    clues = (
        min(sensor.resolution * unit, 10.0) * 20,
        sensor.blends[0].miss * unit * 30,
        blend_at(sensor, 128).miss * unit * 20,
        sensor.level_miss * unit * 20,
        sensor.volatility * unit * 30,
        as_large(sensor.jumps, 1.0) * 1000 / (sensor.seen + 100),
        as_large(sensor.jumps, 0.6 * size) * 2,
        as_large(sensor.jumps, size) * 4,
        as_large(sensor.all_jumps, size),
        min(sensor.seen / 100, 8.0),
        sensor.jump_size * sign * unit * 2,
        50.0 / (1 + sensor.since_jump),
        sensor.run / 2,
        as_large(sensor.runs, sensor.run) * 2 if sensor.run else 0.0,
        as_large(sensor.runs, 1.0) * 30 / (sensor.changes + 1),
        1.0 * sensor.silence,
    )
    for n in range(len(clues)):
        work.clues[HABITS + n] = clues[n]


@part
def of_company(stream: Record, group: Record, sensors: Records, work: Record, i: int) -> None:
    """What the other sensors are doing, and how often faults have been confirmed of late."""
    me = sensors[group.members[i]]
    began = me.episode.length if me.episode.open else 0
    blamed = kin_blamed = joint = kin_joint = kin_jolt = stride = 0.0
    astray = kin_astray = flat = kin_flat = kin = 0.0
    for j in range(group.size):
        other = sensors[group.members[j]]
        cell = other.cell
        if j == i or cell.cause:
            continue
        kinship = group.kinship[i, j]
        if cell.blamed:
            blamed += 1
            kin_blamed = max(kin_blamed, kinship)
        if other.episode.open and not cell.blamed:
            if abs(other.episode.length - began) <= 2 + began // 8:
                joint += 1
                kin_joint = max(kin_joint, kinship)
            continue
        kin = max(kin, kinship)
        stride = max(stride, kinship * abs(cell.reading - other.raw) / other.sigma)
        if not cell.out:
            kin_jolt = max(kin_jolt, kinship * cell.jump)
        away = abs(other.smooth_value - other.smooth_level) / (
            other.level_miss + 0.02 * other.sigma
        )
        astray, kin_astray = max(astray, away), max(kin_astray, kinship * away)
        if me.run and abs(other.run - me.run) <= 1 + me.run // 4 and other.run:
            flat += 1
            kin_flat = max(kin_flat, kinship)
    work.company = 3 * blamed + 8 * kin_blamed + kin_jolt
    clues = (
        blamed * 3,
        kin_blamed * 8,
        joint * 3,
        kin_joint * 8,
        kin_jolt,
        stride * 8,
        astray,
        kin_astray,
        flat * 20 / group.size,
        kin_flat * 4,
        1.0 / (1.02 - kin),
        stream.faults[JUMP] * group.size,
    )
    for n in range(len(clues)):
        work.clues[COMPANY + n] = clues[n]
    for n in range(len(stream.faults)):
        work.clues[COMPANY + len(clues) + n] = fault_rate(stream, me, n) * (400 if n else 30)


@part
def fault_rate(stream: Record, sensor: Record, kind: int) -> float:
    """A sensor's own record counts little: it may only repeat one mistake about that sensor."""
    return max(stream.faults[kind] - 0.75 * sensor.faults[kind], 0.0)


@part
def of_plant(group: Record, sensors: Records, work: Record, i: int) -> None:
    """Which other sensors have left their ground, and whether they left it with this one."""
    me = sensors[group.members[i]]
    companions = kin = largest = strangers = kin_strangers = 0.0
    for j in range(group.size):
        other = sensors[group.members[j]]
        cell = other.cell
        if j == i:
            continue
        if cell.cause or not (other.away_for or cell.blamed):
            continue
        size = max(abs(cell.reading - cell.level), abs(cell.reading - other.centre) - other.sigma)
        size /= other.sigma
        weight = min(size / 3, 1.0)
        if abs(other.away_for - me.away_for) <= 2 + me.away_for // 4:
            companions += weight
            kin = max(kin, weight * group.kinship[i, j])
            largest = max(largest, size)
        else:
            strangers += weight
            kin_strangers = max(kin_strangers, weight * group.kinship[i, j])
    clues = (
        companions * 4,
        kin * 10,
        largest * 2,
        strangers * 3,
        kin_strangers * 8,
    )
    for n in range(len(clues)):
        work.clues[PLANT + n] = clues[n]


@part
def of_ramp(sensor: Record, sign: float, work: Record) -> None:
    """The ramp that `work.ramp` holds, and the course that led to it."""
    fitted, along = work.ramp, sign / sensor.sigma
    now, tiny = ramp.departure(sensor, 0), 0.02 * sensor.sigma
    clues = (
        fitted.size * along * 3,
        fitted.size * sign / (blend_at(sensor, fitted.length).miss + tiny),
        fitted.size * sign / (fitted.misfit + tiny),
        fitted.length / 16,
        fitted.start_residual * along * 3,
        (sensor.smooth_value - fitted.start_value) * along * 3,
        (sensor.smooth_value - sensor.smooth_level) * along * 3,
        (sensor.smooth_value - sensor.smooth_level) * sign / (sensor.excursion + tiny) * 4,
        (now - fitted.base - fitted.size) * along * 8,
        (now - ramp.departure(sensor, 1)) * along * 20,
        (now - ramp.departure(sensor, 2)) * along * 12,
        (now - ramp.departure(sensor, 4)) * along * 8,
        (now - ramp.departure(sensor, 7)) * along * 6,
        (now - ramp.departure(sensor, 11)) * along * 4,
        (now - ramp.departure(sensor, 17)) * along * 3,
        (now - ramp.departure(sensor, 26)) * along * 3,
        (now - ramp.departure(sensor, 40)) * along * 3,
        (sensor.smooth_value - sensor.trail[ramp.VALUE, 2]) * along * 12,
        (sensor.smooth_value - sensor.trail[ramp.VALUE, 6]) * along * 6,
        ramp.bumpiness(sensor, fitted) * 10,
    )
    for n in range(len(clues)):
        work.clues[RAMP + n] = clues[n]


@part
def of_run(sensor: Record, cell: Record, work: Record) -> None:
    """How this run of equal readings compares with the sensor's natural ones."""
    found = find_rest(sensor, cell.reading)
    longest = sensor.rests[found].longest if found >= 0 else 0.0
    clues = (
        math.log((sensor.changes + 1) / (as_large(sensor.runs, sensor.run) + 0.1)),
        as_large(sensor.runs, 0.5 * sensor.run) * 2,
        4 * sensor.run / (longest + 1),
        abs(sensor.run_step) / sensor.sigma * 8,
        abs(cell.reading - cell.level - sensor.run_residual) / sensor.sigma * 8,
    )
    for n in range(len(clues)):
        work.clues[RUN + n] = clues[n] if sensor.run else 0.0


@part
def of_episode(
    sensor: Record,
    gap: float,
    sign: float,
    work: Record,
    off_fault: float,
    off_truth: float,
    odds: float,
) -> None:
    """How the suspected fault began, and how it has gone since."""
    episode, along = sensor.episode, sign / sensor.sigma
    clues = (
        episode.length / 4,
        episode.mean_gap * along * 2,
        episode.first_odds,
        episode.upset,
        episode.first_size * along * 2,
        episode.bias * along * 2,
        episode.noise * 8,
        episode.roughness / (sensor.blends[0].miss + 2e-3 * sensor.sigma),
        episode.support,
        off_fault,
        off_truth,
        odds,
        3.0 * (episode.question == FLAT),
        episode.first_company,
        episode.first_step * along * 2,
        min(max(gap / (episode.bias + 1e-3 * sensor.sigma * sign), -1.0), 2.0) * 4,
        abs(gap / (abs(episode.first_size) + 1e-3 * sensor.sigma)) * 4,
        min(episode.snap, 2.0) * 4,
        episode.shapes[len(episode.shapes) - 1].weight * 3,
    )
    for n in range(len(clues)):
        work.clues[EPISODE + n] = clues[n]
