"""A reading far from its prediction: has the sensor jumped, or the process?"""

import math
from typing import NamedTuple

from streamfilter.base.jit import inline
from streamfilter.filter.detection import flats
from streamfilter.filter.detection.classifier import CERTAIN, DOUBT, Classifier, log_odds, squash
from streamfilter.filter.detection.context import (
    Company,
    beyond,
    density,
    in_all,
    is_far_from_twins,
    log_rate_of,
    own_excess,
    roughness,
)
from streamfilter.filter.prediction.blend import spread
from streamfilter.filter.prediction.tracking import local_scale
from streamfilter.filter.signals import runs, tails
from streamfilter.filter.state import Cell, Kind, Sensor, Stream, Test

ABSURD = 8.0  # times the largest magnitude that the sensor has read
ABSURD_SHOWER = 100.0  # the same, for a signal that bursts from rest
LOST = 0.02  # of the usual lowest signal: a live loop never reads below this
RARE, UNHEARD_OF = 6.5, 9.0  # the surprisal from which the rules apply, and that of a sure spike
ALONE = 0.6  # the most company that they allow
OUTSIDE = 0.6  # of the range: a jump so far beyond it is first taken for a spike
LEAP, BOLDNESS = 10.0, 0.7  # usual steps, and the log odds added for each nat beyond them
SHARP = 20.0  # local scales
BRIEF = 8  # records, for which a sharp jump is flagged in any case
FLICKER = 200  # records, within which a spike's value is known again
WORKING = 3.0  # a σ of so many usual steps shows a sensor that has seen its process move
MATURE = 1000  # readings, after which a steady one has too


class JumpFeatures(NamedTuple):
    """Free of units, and signed along the jump."""

    surprisal: float  # of its size, among the sensor's own surprises
    scaled_surprisal: float  # the same, over the local scale
    residual_surprisal: float  # of its distance from the level model
    in_steps: float
    in_sigmas: float
    own_step: float  # the reading's own change, as a share of the jump
    earlier_residual: float  # the level model's error before, as a share of the jump
    beyond_usual: float
    beyond_range: float
    turns_negative: float
    lands_at_rest: float
    rises_from_floor: float
    related_moves: float
    moves: float
    state_change: float
    zigzag: float
    zigzag_in_sigmas: float
    density: float
    own_excess: float
    fault_size: float
    experience: float
    spike_rate: float
    step_rate: float


@inline
def size(sensor: Sensor, cell: Cell) -> float:
    """The jump, as large as it would be had the last reading come just before."""
    return (cell.signal - cell.guess) * min(spread(sensor, 1) / cell.error, 1.0)


@inline
def surprisal(sensor: Sensor, cell: Cell) -> float:
    return tails.surprisal(sensor.track.surprises, abs(size(sensor, cell)) / sensor.fit.unit)


@inline
def is_idle(sensor: Sensor) -> bool:
    """Whether the sensor has only read its own noise around zero, so that anything may come."""
    fit = sensor.fit
    noise = fit.sigma < 1.5 * spread(sensor, 1) and fit.floor_share < 0.1
    return noise and abs(fit.centre) < 2 * fit.sigma and sensor.signal.kind == Kind.LEVEL.value


@inline
def is_absurd(sensor: Sensor, value: float) -> bool:
    """Whether no process could take the sensor there."""
    signal = sensor.signal
    known = sensor.fit.sigma > WORKING * spread(sensor, 1) or signal.readings > MATURE
    factor = ABSURD_SHOWER if signal.kind == Kind.BURST.value and value > 0 else ABSURD
    far = abs(value) > factor * max(-signal.low, signal.high) and not is_idle(sensor)
    negative = (
        signal.low > -0.01 * signal.high and value < min(signal.low, 0.0) - 0.25 * signal.high
    )
    lost = abs(value) < LOST * sensor.fit.usual_low and signal.low > 0.25 * signal.high
    return known and (far or negative or lost) and signal.kind != Kind.ANGLE.value


@inline
def odds(
    stream: Stream, sensor: Sensor, others: Company, twins: int, classifier: Classifier
) -> float:
    """The log odds that the reading is faulty."""
    cell, track, fit, signal = sensor.cell, sensor.track, sensor.fit, sensor.signal
    value, jump = cell.signal, cell.signal - cell.guess
    along, aged = 1 / (jump + math.copysign(1e-6 * fit.unit, jump)), abs(size(sensor, cell))
    bounded = signal.kind != Kind.ANGLE.value
    rest = runs.find_rest(sensor.run, value)
    features = JumpFeatures(
        surprisal=squash(surprisal(sensor, cell)),
        scaled_surprisal=squash(
            tails.surprisal(track.scaled_surprises, aged / local_scale(sensor, cell))
        ),
        residual_surprisal=squash(
            tails.surprisal(
                track.residuals, max((value - cell.level) * along, 0) / abs(along) / fit.unit
            )
        ),
        in_steps=squash(aged / spread(sensor, 1)),
        in_sigmas=squash(4 * abs(jump) / fit.sigma),
        own_step=squash((value - signal.last) * along),
        earlier_residual=squash(2 * track.anchor.residual * along),
        beyond_usual=bounded * squash(4 * beyond(value, fit.usual_low, fit.usual_high) / fit.sigma),
        beyond_range=bounded
        * squash(4 * max(beyond(value, signal.low, signal.high), 0) / fit.sigma),
        turns_negative=1.0 * bounded * (value < 0) * (fit.usual_low >= 0),
        lands_at_rest=squash(sensor.run.rests[rest].visits) * (rest >= 0),
        rises_from_floor=fit.floor_share * (jump > 0),
        related_moves=others.related,
        moves=squash(others.moved),
        state_change=others.state,
        zigzag=roughness(sensor),
        zigzag_in_sigmas=squash(10 * sensor.signal.zigzag / fit.sigma),
        density=density(sensor, value),
        own_excess=own_excess(stream, sensor),
        fault_size=stream.fault_size,
        experience=math.log(track.seen + 100),
        spike_rate=log_rate_of(stream, sensor, Test.SPIKE.value),
        step_rate=log_rate_of(stream, sensor, Test.STEP.value),
    )
    return _with_rules(stream, sensor, others, twins, log_odds(classifier, features))


@inline
def _with_rules(stream: Stream, sensor: Sensor, others: Company, twins: int, odds: float) -> float:
    """What needs no history of faults."""
    cell, signal, jump = sensor.cell, sensor.signal, sensor.jump
    value, departure = cell.signal, abs(cell.signal - cell.guess)
    if is_absurd(sensor, value):
        return max(odds, CERTAIN / 2)
    flickers = jump.rail_row > 0 and stream.rows - jump.rail_row < FLICKER
    if flickers and abs(value - jump.rail) < 0.005 * departure:
        return max(odds, CERTAIN / 4)
    if in_all(others) > ALONE:
        return odds
    moved = abs(value - signal.last) > departure / 2
    outvoted = twins > 1 or (twins == 1 and moved and jump.in_steps > LEAP)
    if outvoted and is_far_from_twins(sensor, min(abs(value - cell.level), departure)):
        return max(odds, CERTAIN / 4)
    if not moved or jump.surprisal < RARE:
        return odds
    outside = beyond(value, signal.low, signal.high) > OUTSIDE * (signal.high - signal.low)
    outside |= jump.surprisal > UNHEARD_OF and jump.in_steps > LEAP
    if (outside and signal.kind == Kind.LEVEL.value) or flats.is_contradicted_zero(sensor):
        odds = max(odds, 0.5)
    boldness = BOLDNESS * min(max(math.log(jump.in_steps / LEAP), 0.0), 3.0)
    return odds + boldness * (odds > DOUBT)


@inline
def is_sharp(sensor: Sensor, others: Company) -> bool:
    """Whether the sensor has jumped alone, and far beyond its own recent steps."""
    cell, signal = sensor.cell, sensor.signal
    z = abs(size(sensor, cell)) / local_scale(sensor, cell)
    least = max(abs(cell.signal - cell.guess) / 2, 3 * signal.resolution)
    rare = z > SHARP and tails.surprisal(sensor.track.scaled_surprises, z) > RARE - 1
    return rare and in_all(others) < ALONE and abs(cell.signal - signal.last) > least
