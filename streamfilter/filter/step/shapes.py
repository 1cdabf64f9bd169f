"""What a faulty reading still says of the true value.

The reading less the outage estimate is size × regressor + that estimate's own error + noise. One
Kalman filter of (size, error) for each shape of fault weighs how well the shape fits.
"""

import math

import numpy as np

from streamfilter.base.jit import part
from streamfilter.base.verdicts import Cause
from streamfilter.filter.step.outage import blend_at
from streamfilter.filter.step.state import SHAPES, Record

GAIN, RAMP = 4, 5  # the shapes before these are offsets
NOISES = np.array([0.0, 0.2, 0.7, 3.0, 0.0, 0.0])  # in σ
PRIORS = np.array([0.4, 0.15, 0.15, 0.2, 0.1, 0.0])
CAUSES = np.array([*[Cause.OFFSET] * 2, *[Cause.NOISE] * 2, Cause.GAIN, Cause.DRIFT], np.int64)
TAILS = 4.0  # degrees of freedom
RIVAL = 1e-4  # the least weight of a shape, so that it can take over


@part
def begin(sensor: Record, cell: Record, ramp: bool) -> None:
    """Take the first reading of a fault. A ramp has been growing for the episode's length."""
    episode = sensor.episode
    gap = cell.reading - cell.guess
    doubt = _variance(sensor, cell, sensor.age + 1)
    for n in range(SHAPES):
        shape = episode.shapes[n]
        regressor = _regressor(sensor, cell, n)
        ratio = cell.reading / regressor if n == GAIN else 1.0
        shape.weight = (0.9 if n == RAMP else 0.1 * PRIORS[n]) if ramp else PRIORS[n]
        shape.size, shape.error, shape.error_var = gap / regressor, 0.0, doubt
        shape.cross = -doubt * ratio / regressor
        shape.size_var = (doubt * ratio**2 + (NOISES[n] * sensor.sigma) ** 2) / regressor**2
    episode.bias = episode.mean_gap = gap
    episode.estimate = cell.guess
    episode.noise = episode.snap = episode.upset = episode.support = episode.roughness = 0.0
    episode.cause = Cause.DRIFT.value if ramp else Cause.SPIKE.value


@part
def follow(sensor: Record, cell: Record) -> tuple[float, float, float]:
    """Take a further reading as faulty, and estimate the true value.

    Returns how far the reading lies from the fault's course and from the true value's, each in
    its own scale, and the log odds that these give to the first.
    """
    episode = sensor.episode
    gap = cell.reading - cell.guess
    first, far = _variance(sensor, cell, 1), _variance(sensor, cell, 128)
    shock = min(max((_variance(sensor, cell, 6) - first) / 5, 0.02 * first), first)
    white = first - shock
    keep = math.sqrt(max(1 - shock / max(far - white, shock), 0.0))
    total = error = bias = noise = course = course_var = healthy = healthy_var = top = 0.0
    for n in range(SHAPES):
        shape = episode.shapes[n]
        h, k = _regressor(sensor, cell, n), 1 + shape.size if n == GAIN else 1.0
        shape.error *= keep
        shape.cross *= keep
        shape.error_var = keep**2 * shape.error_var + shock
        shape.size_var += (0.01 * shape.size) ** 2 if n == RAMP else 0.0
        jitter = k * k * white + (NOISES[n] * sensor.sigma) ** 2
        miss = gap - h * shape.size - k * shape.error
        variance = h * h * shape.size_var + 2 * h * k * shape.cross + k * k * shape.error_var
        variance = max(variance, 0.0) + jitter + 1e-6 * first
        course += shape.weight * miss
        course_var += shape.weight * variance
        healthy += shape.weight * shape.error
        healthy_var += shape.weight * shape.error_var
        shape.weight *= _density(miss, variance) * sensor.sigma

        # A surprise is shared between the process and the noise, and leaves the size alone.
        surplus = max(miss * miss - variance, 0.0) / (TAILS + 1)
        shape.error_var += surplus * shock / (k * k * shock + jitter + 1e-6 * first)
        gain = 1.0 / (variance + surplus)
        to_size = h * shape.size_var + k * shape.cross
        to_error = h * shape.cross + k * shape.error_var
        shape.size += to_size * gain * miss
        shape.error += to_error * gain * miss
        shape.size_var -= to_size * gain * to_size
        shape.cross -= to_size * gain * to_error
        shape.error_var -= to_error * gain * to_error

        total += shape.weight
        error += shape.weight * (shape.error + k * white * gain * miss)
        bias += shape.weight * h * shape.size
        noise += shape.weight * NOISES[n]
        if shape.weight > top:
            top, episode.cause = shape.weight, CAUSES[n]
    for n in range(SHAPES):
        episode.shapes[n].weight = episode.shapes[n].weight / total + RIVAL
    limit = 4 * math.sqrt(far)
    episode.estimate = cell.guess + min(max(error / total, -limit), limit)
    episode.bias, episode.noise = bias / total, noise / total
    healthy_var = max(healthy_var, 0.0) + first
    odds = math.log(total / (_density(gap - healthy, healthy_var) * sensor.sigma))
    return abs(course) / math.sqrt(course_var), abs(gap - healthy) / math.sqrt(healthy_var), odds


@part
def _regressor(sensor: Record, cell: Record, shape: int) -> float:
    if shape == GAIN:
        return math.copysign(max(abs(cell.guess), 0.1 * sensor.sigma), cell.guess)
    return sensor.episode.length + 1.0 if shape == RAMP else 1.0


@part
def _variance(sensor: Record, cell: Record, age: int) -> float:
    unrest = min(max(cell.scale / sensor.usual_scale, 0.7), 3.0)
    return (1.25 * unrest * blend_at(sensor, age).miss + 2e-3 * sensor.sigma) ** 2


@part
def _density(miss: float, variance: float) -> float:
    stretch = 1.0 + min(miss * miss / (TAILS * variance), 1e20)
    return 1.0 / (stretch * stretch * math.sqrt(stretch * variance))
