"""A reading that repeats: is the sensor stuck, or at rest?"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamfilter.base.jit import inline
from streamfilter.filter.detection.classifier import CERTAIN, Classifier, log_odds, squash
from streamfilter.filter.detection.context import MOST, beyond, density, log_rate_of
from streamfilter.filter.prediction.blend import PREDICTABLE, spread
from streamfilter.filter.signals import runs, tails
from streamfilter.filter.state import LONG_OUTAGE, Group, Kind, Sensor, Stream, Test

RARE = 3.0  # the surprisal of a run that is worth a test
UNHEARD_OF, LIVELY = 14.0, 6.0  # the same for a fault, in a sensor whose long runs are this short
CONTRADICTIONS = 1.5  # records in which other sensors deny a zero
LONG_REST = 500  # records at a ceiling, after which it is doubted


class FlatFeatures(NamedTuple):
    """Free of units."""

    surprisal: float  # of its length, among runs away from the sensor's rests
    duration: float
    repeating: float  # how commonly the sensor repeats at all
    visits: float  # earlier rests at this value
    over_longest: float  # its length, over the longest of those
    at_limit: float  # it lies at an end of the sensor's range
    zero: float
    density: float
    entry: float  # the surprisal of the jump that began it
    expected_move: float  # the error of an outage as long, over the resolution
    moved_in_errors: float  # how far the other sensors have moved its prediction since
    moved_in_sigmas: float
    residual_surprisal: float
    residual_in_scales: float
    contradicted: float  # the same, summed over the run
    flat_share: float  # of the other sensors, since about the same record
    related_flat: float
    related_resting: float
    floor_share: float
    experience: float
    flat_rate: float


@inline
def is_due(sensor: Sensor) -> bool:
    """Whether the run is rare, or the other sensors put this one elsewhere."""
    run, cell = sensor.run, sensor.cell
    if run.explained or runs.is_saturated(sensor, cell.signal):
        return False
    away = abs(cell.signal - cell.level) - sensor.signal.resolution
    contradicted = away > max(3 * sensor.track.level_error, 0.1 * sensor.fit.sigma)
    rare = not runs.is_habit(run, cell.signal) and runs.surprisal(run, run.length) > RARE
    return contradicted or rare or _is_denied(sensor) or sensor.episode.open > 0


@inline
def odds(
    stream: Stream, group: Group, sensors: Sequence[Sensor], i: int, classifier: Classifier
) -> float:
    """The log odds that the sensor is stuck."""
    sensor = sensors[group.members[i]]
    run, cell, fit, signal = sensor.run, sensor.cell, sensor.fit, sensor.signal
    value, residual = cell.signal, abs(cell.signal - cell.level)
    moved, error = abs(value - cell.level - run.anchor.residual), spread(sensor, run.length + 1)
    run.contradicted = 0.9 * run.contradicted + squash(residual / cell.level_scale)
    flat = related_flat = related_resting = 0.0
    for j in range(group.width):
        other = sensors[group.members[j]]
        if j != i and other.run.length and not other.cell.cause:
            together = abs(other.run.length - run.length) <= 1 + run.length // 4
            flat += together / (group.width - 1)
            related_flat = max(related_flat, together * group.correlations[i, j])
            resting = other.run.length > run.length // 2 and not other.episode.open
            related_resting = max(related_resting, resting * group.correlations[i, j])
    found = runs.find_rest(run, value)
    rest, known = run.rests[found], found >= 0
    features = FlatFeatures(
        surprisal=squash(runs.surprisal(run, run.length)),
        duration=math.log(run.length),
        repeating=squash(runs.surprisal(run, 1)),
        visits=known * squash(rest.visits),
        over_longest=squash(run.length / (known * rest.longest + 1)),
        at_limit=1.0 * (beyond(value, fit.usual_low, fit.usual_high) >= 0),
        zero=1.0 * (value == 0),
        density=density(sensor, value),
        entry=squash(run.entry),
        expected_move=squash(error / signal.resolution),
        moved_in_errors=squash(moved / error),
        moved_in_sigmas=squash(4 * moved / fit.sigma),
        residual_surprisal=squash(tails.surprisal(sensor.track.residuals, residual / fit.unit)),
        residual_in_scales=squash(residual / cell.level_scale),
        contradicted=squash(run.contradicted),
        flat_share=flat,
        related_flat=related_flat,
        related_resting=related_resting,
        floor_share=fit.floor_share,
        experience=math.log(sensor.track.seen + 100),
        flat_rate=log_rate_of(stream, sensor, Test.FLAT.value),
    )
    odds = log_odds(classifier, features)
    contradicted = is_contradicted_zero(sensor) and flat < MOST
    run.contradictions = 0.9 * run.contradictions + contradicted
    if run.contradictions > CONTRADICTIONS:
        return max(odds, CERTAIN / 6)
    if has_outlasted(sensor) and _is_denied(sensor) and flat < MOST:
        odds = max(odds, 0.0)
    lively = (
        run.lengths.large < LIVELY
        and run.length > runs.DWELL
        and (not features.at_limit or signal.kind == Kind.COUNTER.value)
        and not runs.has_set_points(sensor)
    )
    return (
        max(odds, min((runs.surprisal(run, run.length) - UNHEARD_OF) / 2, CERTAIN / 3))
        if lively
        else odds
    )


@inline
def _is_denied(sensor: Sensor) -> bool:
    """Whether the other sensors put a zero further off than they have at any natural rest."""
    cell, run = sensor.cell, sensor.run
    found = runs.find_rest(run, 0.0) if cell.signal == 0 else -1
    natural = max(2 * run.rests[found].widest, sensor.fit.sigma / 2, 2 * cell.level_scale)
    return found >= 0 and abs(cell.level) > natural


@inline
def is_contradicted_zero(sensor: Sensor) -> bool:
    """Whether they do so, and have proved to know this sensor."""
    return _is_denied(sensor) and spread(sensor, LONG_OUTAGE) < PREDICTABLE * sensor.fit.sigma


@inline
def has_outlasted(sensor: Sensor) -> bool:
    """Whether a zero has outlasted all earlier ones. It then predicts no other sensor, so that
    channels which die together cannot vouch for each other."""
    run = sensor.run
    if run.length < runs.LONG_DWELL or sensor.cell.signal != 0 or run.explained:
        return False
    found = runs.find_rest(run, 0.0)
    return (
        found >= 0
        and run.length > run.rests[found].longest
        and sensor.signal.kind == Kind.LEVEL.value
    )


@inline
def is_overlong(sensor: Sensor) -> bool:
    """Whether a rest has outlasted all belief."""
    run, value = sensor.run, sensor.cell.signal
    if run.explained or sensor.signal.kind == Kind.BURST.value:
        return False
    return run.length > max(
        runs.tolerated(run, value), LONG_REST * runs.is_saturated(sensor, value)
    )
