"""Carry a sensor's memory over one record, once its signal is believed or set aside."""

import math

from streamfilter.base.jit import inline
from streamfilter.filter.prediction import blend, cycles, weighting
from streamfilter.filter.prediction.past import assign, copy_anchor, remember
from streamfilter.filter.signals import tails
from streamfilter.filter.signals.reading import attainable
from streamfilter.filter.signals.rules import is_plausible_code
from streamfilter.filter.state import AGES, LONG_OUTAGE, RESTS, Cell, Kind, Sensor

BRIEF = 2  # after an outage this short, the sensor predicts others at once
MEMORY = 6000.0  # records, of a sensor's habits
UPKEEP = 128  # records between refits of its tails
DOUBTFUL_REST = 0.1  # the weight of a large residual in a run, which may yet turn out stuck
WIDENING = 0.02  # of its range, in a record
LASTING = 8.0  # the baseline z-score of a large move that has lasted a few records
SEASONED, SPELL = 3500, 512  # past so many signals, it is backtested in one spell of four
VOLATILITY_RATE, STANDING_RATE, CYCLE_RATE, PEAK_RATE = 0.12, 0.04, 0.1, 0.03


@inline
def local_scale(sensor: Sensor, cell: Cell) -> float:
    """The size of a usual surprise now, from recent ones and from the models."""
    track = sensor.track
    modelled = track.blends[0].error * cell.scale / track.usual_scale
    return math.sqrt(track.volatility * modelled) + 0.2 * blend.spread(sensor, 1)


@inline
def widen_range(sensor: Sensor, value: float) -> None:
    """By degrees, unless the move lasts: one wild reading must not make its like possible."""
    signal = sensor.signal
    if signal.low <= value <= signal.high or is_plausible_code(value):
        return
    lasting = sensor.run.explained > 0 or sensor.baseline_z > LASTING
    if sensor.fit.modelled and not lasting and signal.kind == Kind.LEVEL.value:
        most = (
            WIDENING * (signal.high - signal.low) + sensor.track.surprises.large * sensor.fit.unit
        )
        value = min(max(value, signal.low - most), signal.high + most)
    signal.low, signal.high = min(signal.low, value), max(signal.high, value)


@inline
def believe(sensor: Sensor, cell: Cell, clock: int) -> None:
    track, value, unit = sensor.track, cell.signal, 1.0 / sensor.fit.unit
    anchor, residual, surprise = track.anchor, value - cell.level, abs(value - cell.fast)
    widen_range(sensor, value)
    if track.age > BRIEF:
        _rejoin(sensor, cell)
    else:
        tails.count(track.surprises, surprise * unit, 1.0)
        tails.count(track.scaled_surprises, surprise / local_scale(sensor, cell), 1.0)
        if surprise < 3 * sensor.fit.sigma and _is_backtested(sensor, clock):
            blend.backtest(sensor, cell, clock)
        track.volatility += VOLATILITY_RATE * (surprise - track.volatility)
    denied = sensor.run.length > BRIEF and abs(residual) > 4 * track.level_error
    tails.count(track.residuals, abs(residual) * unit, DOUBTFUL_REST if denied else 1.0)
    remember(track.past, value)
    anchor.value, anchor.residual = value, residual
    anchor.standing += STANDING_RATE * (residual - anchor.standing)
    anchor.off_cycle += CYCLE_RATE * (value - sensor.cycle.expected - anchor.off_cycle)
    cycles.note(sensor.cycle, value)
    if not sensor.run.length:
        copy_anchor(sensor.run.anchor, anchor)
    else:
        sensor.run.widest = max(sensor.run.widest, abs(residual))
    track.seen += 1
    rate = 1 / min(track.seen + 20, MEMORY / 4)
    track.usual_scale += rate * (min(cell.scale, sensor.fit.sigma) - track.usual_scale)
    track.usual_zigzag += rate * (
        min(sensor.signal.zigzag, 4 * blend.spread(sensor, 1)) - track.usual_zigzag
    )
    above = sensor.signal.zigzag - track.peak_zigzag
    track.peak_zigzag += above * (PEAK_RATE if above > 0 else 1 / MEMORY)
    capped = min(abs(residual), 4 * track.level_error + 0.05 * sensor.fit.sigma)
    track.level_error += rate * (capped - track.level_error)
    track.age = 0


@inline
def _is_backtested(sensor: Sensor, clock: int) -> bool:
    return sensor.track.seen < SEASONED or clock // SPELL % 4 == 0


@inline
def _rejoin(sensor: Sensor, cell: Cell) -> None:
    """After an outage, move the past by the lasting part of the estimate's error."""
    track, surprise = sensor.track, cell.signal - cell.fast
    aged = blend.at_age(sensor, track.age + 1)
    if sensor.signal.silence:
        blend.score(sensor, track.anchor, aged, cell.fast)
    passing = blend.spread(sensor, 1) / max(blend.spread(sensor, track.age + 1), abs(surprise) / 2)
    lasting = max(1 - passing * passing, 0.0)
    assign(track.past, track.past, lasting * surprise)
    if cell.level_scale < 3 * track.level_error:  # else its predictors were out with it
        track.anchor.standing += lasting * (cell.signal - cell.level - track.anchor.residual)


@inline
def set_aside(sensor: Sensor, cell: Cell) -> None:
    """The fast model runs on without the signal."""
    remember(sensor.track.past, attainable(sensor, cell.fast))
    sensor.track.age += 1
    if sensor.track.age > BRIEF:
        blend.stop_backtests(sensor)


@inline
def pause(sensor: Sensor, missed: int) -> None:
    """Records that never came age the sensor's past as gaps would."""
    sensor.track.age = max(sensor.track.age, min(sensor.track.age + missed, LONG_OUTAGE))
    sensor.signal.silence += missed
    sensor.signal.total_age += missed
    blend.stop_backtests(sensor)


@inline
def refit_tails(sensor: Sensor, keep: float) -> None:
    track = sensor.track
    for tail in (track.surprises, track.scaled_surprises, track.residuals, sensor.run.lengths):
        tails.refit(tail, keep)


@inline
def keep_up(sensor: Sensor, clock: int) -> None:
    """Tune and forget. Sensors differ in `clock`, which spreads the work."""
    track = sensor.track
    if clock % blend.TUNING_PERIOD:
        return
    if _is_backtested(sensor, clock):
        aged = track.blends[clock // blend.TUNING_PERIOD % AGES]
        weighting.tune(aged, 1 - blend.TUNING_PERIOD * AGES / blend.MEMORY)
    else:
        blend.stop_backtests(sensor)
    due = clock % UPKEEP == 0 and track.age < UPKEEP  # an absent sensor forgets nothing
    if not due and track.seen > SPELL:
        return
    keep = 1 - UPKEEP / MEMORY if due else 1.0
    refit_tails(sensor, keep)
    track.seen *= keep
    sensor.signal.rises *= keep
    sensor.signal.falls *= keep
    for n in range(RESTS):
        sensor.run.rests[n].visits *= keep
        sensor.run.rests[n].widest *= keep
