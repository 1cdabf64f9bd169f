"""A sensor that parts by degrees from what the others predict: is it drifting?"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamfilter.base.jit import inline
from streamfilter.filter.detection.classifier import Classifier, log_odds, squash
from streamfilter.filter.detection.context import beyond, log_rate_of
from streamfilter.filter.prediction.blend import PREDICTABLE, spread
from streamfilter.filter.signals import tails
from streamfilter.filter.state import (
    AGES,
    LONG_OUTAGE,
    STRIDES,
    TRAIL,
    Group,
    Sensor,
    Stream,
    Test,
    Trail,
)

SMOOTHING = 0.2
DOUBTED = -2.1  # log odds
LEAD_IN = 6  # marks before a ramp, at least
MEMORY = 6000.0  # records, of the widest residual


class Ramp(NamedTuple):
    """A flat line that bends upwards or downwards, fitted to one of the trails."""

    pace: int  # which trail
    marks: int
    height: float
    misfit: float
    start_value: float
    start_residual: float


class DriftFeatures(NamedTuple):
    """Free of units, and signed along the ramp."""

    in_errors: float  # its height, over the error of an outage as long
    in_sigmas: float
    straightness: float
    duration: float
    residual_surprisal: float
    over_widest: float  # the residual, over the widest before
    start_residual: float
    own_move: float  # the signal's own change, as a share of the height
    latest: float  # how far the present lies above the ramp
    largest_step: float  # along the ramp
    own_straightness: float
    beyond_usual: float
    turns_negative: float
    predictability: float
    related_residuals: float
    related_off_baseline: float
    experience: float
    drift_rate: float
    step_rate: float


@inline
def extend(trail: Trail, value: float, level: float, clock: int) -> None:
    """Move on by a record. The newest mark comes first."""
    trail.value += SMOOTHING * (value - trail.value)
    trail.level += SMOOTHING * (level - trail.level)
    if clock % STRIDES[0]:
        return
    oldest = abs(trail.values[0, -1] - trail.levels[0, -1])
    trail.widest = max(trail.widest * (1 - STRIDES[0] / MEMORY), oldest)
    for pace in range(1 + (clock % STRIDES[1] == 0)):
        for n in range(TRAIL - 1, 0, -1):
            trail.values[pace, n] = trail.values[pace, n - 1]
            trail.levels[pace, n] = trail.levels[pace, n - 1]
        value = level = 0.0
        blended = STRIDES[1] // STRIDES[0]
        for n in range(blended):
            value += trail.values[0, n] / blended
            level += trail.levels[0, n] / blended
        trail.values[pace, 0] = value if pace else trail.value
        trail.levels[pace, 0] = level if pace else trail.level


@inline
def erase(trail: Trail, rows: int, residual: float) -> None:
    """Take a fault of this many rows out of the trails, leaving the level model's usual error."""
    for pace in range(len(STRIDES)):
        for n in range(min((rows + STRIDES[pace] // 2) // STRIDES[pace] + 1 - pace, TRAIL)):
            trail.values[pace, n] = trail.levels[pace, n] + residual
    trail.value = trail.level + residual


@inline
def mobility(trail: Trail) -> float:
    """The signal's usual move in four marks: a geometric mean, which jumps hardly raise."""
    logs = 0.0
    for n in range(0, TRAIL - 4, 4):
        logs += math.log(abs(trail.values[0, n] - trail.values[0, n + 4]) + 1e-300)
    return math.exp(logs / (TRAIL // 4 - 1))


@inline
def _credit(sensor: Sensor) -> float:
    """How much of the level model's movement has proved real in long outages."""
    weights = sensor.track.blends[AGES - 1].weights
    return 1 - weights[0] - weights[-1]


@inline
def _residual(sensor: Sensor, pace: int, n: int) -> float:
    trail, centre = sensor.trail, sensor.fit.centre
    return trail.values[pace, n] - centre - _credit(sensor) * (trail.levels[pace, n] - centre)


@inline
def is_astray(sensor: Sensor) -> bool:
    """Whether the sensor has lately been further from the level model than is usual for it."""
    away = abs(sensor.trail.value - sensor.trail.level)
    return away > max(0.3 * sensor.fit.sigma, 1.5 * sensor.track.level_error)


@inline
def is_doubted(sensor: Sensor) -> bool:
    """Whether a sensor that the others know well may be drifting, though no episode is open."""
    if sensor.trail.odds < DOUBTED:
        return False
    return spread(sensor, LONG_OUTAGE) < PREDICTABLE * sensor.fit.sigma


@inline
def fit(sensor: Sensor, pace: int) -> Ramp:
    """Least squares at each possible onset."""
    mean = squares = 0.0
    for n in range(TRAIL):
        mean += _residual(sensor, pace, n) / TRAIL
    for n in range(TRAIL):
        squares += (_residual(sensor, pace, n) - mean) ** 2
    onset, best, slope = 1, -1.0, 0.0
    since = product = sum_h = sum_hh = 0.0
    for n in range(1, TRAIL - LEAD_IN):
        since += _residual(sensor, pace, n - 1) - mean
        product += since
        sum_h += n
        sum_hh += n * n
        trial = product / (sum_hh - sum_h * sum_h / TRAIL)
        if trial * product > best:
            onset, best, slope = n, trial * product, trial
    trail, before = sensor.trail, 0.0
    for n in range(onset, onset + LEAD_IN):
        before += (trail.values[pace, n] - trail.levels[pace, n]) / LEAD_IN
    misfit = math.sqrt(max(squares - best, 0.0) / TRAIL)
    return Ramp(pace, onset, slope * onset, misfit, trail.values[pace, onset], before)


@inline
def others_astray(group: Group, sensors: Sequence[Sensor], i: int) -> tuple[float, float]:
    """How far a related sensor is from the level model, and how far from its baseline."""
    residual = off = 0.0
    for j in range(group.width):
        other = sensors[group.members[j]]
        if j == i or other.cell.cause or (other.episode.open and other.episode.odds > 2):
            continue
        away = abs(other.trail.value - other.trail.level)
        usual = other.track.level_error + 0.02 * other.fit.sigma
        residual = max(residual, group.correlations[i, j] * away / usual)
        off = max(off, group.correlations[i, j] * other.baseline_z)
    return squash(residual), squash(off)


@inline
def odds(
    stream: Stream,
    group: Group,
    sensors: Sequence[Sensor],
    i: int,
    ramp: Ramp,
    classifier: Classifier,
) -> float:
    """The log odds that the ramp is the sensor's own."""
    sensor, pace, marks = sensors[group.members[i]], ramp.pace, ramp.marks
    trail, fit = sensor.trail, sensor.fit
    rows, height = marks * STRIDES[pace], abs(ramp.height) + 1e-3 * fit.sigma
    along = math.copysign(1 / height, ramp.height)
    residual = (trail.value - trail.level) * along * height
    largest = wander = 0.0
    for n in range(marks):
        largest = max(largest, abs(_residual(sensor, pace, n) - _residual(sensor, pace, n + 1)))
        wander += abs(trail.values[pace, n] - trail.values[pace, n + 1])
    now = trail.value - fit.centre - _credit(sensor) * (trail.level - fit.centre)
    related, related_off = others_astray(group, sensors, i)
    features = DriftFeatures(
        in_errors=squash(height / spread(sensor, rows)),
        in_sigmas=squash(3 * height / fit.sigma),
        straightness=squash(height / (ramp.misfit + 0.01 * fit.sigma)),
        duration=math.log(rows),
        residual_surprisal=squash(
            tails.surprisal(sensor.track.residuals, max(residual, 0) / fit.unit)
        ),
        over_widest=squash(3 * residual / (trail.widest + 0.02 * fit.sigma)),
        start_residual=squash(2 * ramp.start_residual * along),
        own_move=squash((trail.value - ramp.start_value) * along),
        latest=squash(2 * ((now - _residual(sensor, pace, marks)) * along - 1)),
        largest_step=squash(4 * largest / height),
        own_straightness=squash(wander / height),
        beyond_usual=squash(4 * beyond(trail.value, fit.usual_low, fit.usual_high) / fit.sigma),
        turns_negative=1.0 * (trail.value < 0) * (fit.usual_low >= 0),
        predictability=math.log(fit.sigma / spread(sensor, LONG_OUTAGE)),
        related_residuals=related,
        related_off_baseline=related_off,
        experience=math.log(sensor.track.seen + 100),
        drift_rate=log_rate_of(stream, sensor, Test.RAMP.value),
        step_rate=log_rate_of(stream, sensor, Test.STEP.value),
    )
    return log_odds(classifier, features)
