"""Carry a sensor's memory over one record, once its reading is believed or set aside."""

from streamfilter.base.jit import part
from streamfilter.filter.step import outage, ramp
from streamfilter.filter.step.past import remember, shift
from streamfilter.filter.step.state import AGES, KINDS, RESTS, SIZES, TRAIL_STRIDE, Record

BRIEF = 2  # an outage this short leaves the sensor a witness on its return
HABIT_MEMORY = 6000.0  # records
RATE_MEMORY = 2500.0  # for the rates of confirmed faults
SEASONED, SPELL = 3500, 512  # records
SMOOTHING, SETTLING = 0.2, 0.04


@part
def believe(sensor: Record, cell: Record, clock: int, work: Record) -> None:
    reading, anchor = cell.reading, sensor.anchor
    residual, surprise = reading - cell.level, reading - cell.fast
    sensor.low, sensor.high = min(sensor.low, reading), max(sensor.high, reading)
    if cell.out and not cell.blamed:
        _rejoin(sensor, cell, work)
    elif abs(surprise) < 3 * sensor.sigma:
        if _rehearses(sensor, clock):
            outage.rehearse(sensor, cell, clock, work)
        sensor.volatility += 0.12 * (abs(surprise) - sensor.volatility)
    remember(sensor.past, reading)
    anchor.value, anchor.residual = reading, residual
    anchor.standing += SETTLING * (residual - anchor.standing)
    if not sensor.run:
        sensor.run_residual = residual
    sensor.seen += 1
    rate = max(1 / sensor.seen, 0.002)
    sensor.usual_scale += rate * (min(cell.scale, sensor.sigma) - sensor.usual_scale)
    capped = min(abs(residual), 4 * sensor.level_miss + 0.05 * sensor.sigma)
    sensor.level_miss += max(1 / (sensor.seen + 20), 0.0007) * (capped - sensor.level_miss)
    sensor.age = 0


@part
def _rehearses(sensor: Record, clock: int) -> bool:
    """A well-known sensor rehearses only one spell in four, to save time."""
    return sensor.seen < SEASONED or clock // SPELL % 4 == 0


@part
def _rejoin(sensor: Record, cell: Record, work: Record) -> None:
    """After a real outage, move the past by the lasting part of the estimate's error."""
    blend = outage.blend_at(sensor, sensor.age + 1)
    if sensor.silence:
        outage.score(
            sensor,
            blend,
            cell,
            outage.guess(sensor.anchor, blend, cell.fast, cell.level, work),
            work,
        )
    surprise = cell.reading - cell.fast
    passing = sensor.blends[0].miss / (max(blend.miss, 0.4 * abs(surprise)) + 1e-9 * sensor.sigma)
    lasting = max(1 - passing * passing, 0.0)
    shift(sensor.past, lasting * surprise)
    sensor.smooth_value += lasting * (cell.reading - sensor.smooth_value)
    sensor.smooth_level += lasting * (cell.level - sensor.smooth_level)
    sensor.anchor.standing += lasting * (cell.reading - cell.level - sensor.anchor.residual)


@part
def set_aside(sensor: Record, cell: Record) -> None:
    """The fast model runs on without the reading."""
    remember(sensor.past, min(max(cell.fast, sensor.low), sensor.high))
    sensor.age += 1
    if sensor.age > BRIEF:
        outage.dismiss_ghosts(sensor)


@part
def tick(sensor: Record, value: float, level: float, clock: int) -> None:
    """What moves on with every record. Sensors differ in `clock`, which spreads the work."""
    sensor.smooth_value += SMOOTHING * (value - sensor.smooth_value)
    sensor.smooth_level += SMOOTHING * (level - sensor.smooth_level)
    sensor.since_jump += 1
    if clock % TRAIL_STRIDE == 0:
        ramp.mark(sensor)
        old = abs(sensor.trail[ramp.VALUE, -1] - sensor.trail[ramp.LEVEL, -1])
        sensor.excursion = max(sensor.excursion * (1 - TRAIL_STRIDE / HABIT_MEMORY), old)
    if clock % outage.TUNING_PERIOD == 0:
        if _rehearses(sensor, clock):
            outage.tune(sensor.blends[clock // outage.TUNING_PERIOD % AGES])
        else:
            outage.dismiss_ghosts(sensor)
        for kind in range(KINDS):
            sensor.faults[kind] *= 1 - outage.TUNING_PERIOD / RATE_MEMORY
        _forget(sensor, 1 - outage.TUNING_PERIOD / HABIT_MEMORY)


@part
def _forget(sensor: Record, keep: float) -> None:
    sensor.seen *= keep
    sensor.changes *= keep
    sensor.rises *= keep
    sensor.falls *= keep
    for n in range(SIZES):
        sensor.runs[n] *= keep
        sensor.jumps[n] = max(sensor.jumps[n] * keep, 0.0)
        sensor.all_jumps[n] *= keep
    for n in range(RESTS):
        sensor.rests[n].visits *= keep
        sensor.rests[n].stuck *= keep
