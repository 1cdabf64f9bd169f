"""The estimate for a sensor that is out, and the rehearsals that tune it.

Five guesses are blended by the outage's age. Ghosts pretend all the time that a healthy sensor is
out, so the weights, the expected error and the interval all come from errors out of sample.
"""

import numpy as np

from streamfilter.base.jit import part
from streamfilter.filter.step.past import remember, terms
from streamfilter.filter.step.state import AGES, GHOSTS, GUESSES, Record

SPANS = np.array([2, 16, 120, 120, 120])  # of each ghost's pretended outages
OFFSETS = np.array([0, 0, 0, 40, 80])
BUCKETS = np.array([min(max(age - 1, 0).bit_length(), AGES - 1) for age in range(129)])
MISSES = 0.042  # below 5%, as a quantile that follows the errors flatters itself
MEMORY = 4000.0  # records
EVENNESS = 0.05  # the pull towards equal weights
TUNING_PERIOD = 32


@part
def blend_at(sensor: Record, age: int) -> Record:
    return sensor.blends[BUCKETS[min(age, 128)]]


@part
def reach(sensor: Record, age: int) -> float:
    """Half of a 95% interval, in the models' scales. It never narrows with age."""
    widest = 0.0
    for n in range(BUCKETS[min(age, 128)] + 1):
        widest = max(widest, sensor.blends[n].reach)
    return widest


@part
def guess(anchor: Record, blend: Record, fast: float, level: float, work: Record) -> float:
    """The blend of: the fast model run free, the level model, the same with the error that it
    last had or usually had, and the last reading."""
    guesses = fast, level, level + anchor.residual, level + anchor.standing, anchor.value
    estimate = 0.0
    for n in range(GUESSES):
        work.guesses[n] = guesses[n]
        estimate += blend.weights[n] * (guesses[n] - anchor.value)
    return anchor.value + estimate


@part
def score(sensor: Record, blend: Record, cell: Record, estimate: float, work: Record) -> None:
    """Learn from the guesses that gave `estimate`, now that the truth is known."""
    truth = cell.reading
    miss = abs(min(max(estimate, sensor.low), sensor.high) - truth)
    weight = 1.0 / (miss + 0.2 * blend.miss + 1e-4 * sensor.sigma)  # for the least absolute error
    for a in range(GUESSES):
        weighted = weight * (work.guesses[a] - truth)
        for b in range(a + 1):
            blend.moments[a, b] += weighted * (work.guesses[b] - truth)
    blend.count += 1
    rate = 1.0 / blend.count
    blend.miss += rate * (min(miss, 3 * sensor.sigma) - blend.miss)
    blend.reach *= 1 + (0.02 + 4 * rate) * ((miss > blend.reach * cell.scale) - MISSES)


@part
def rehearse(sensor: Record, cell: Record, clock: int, work: Record) -> None:
    """Carry each ghost over a good reading. The long ones take turns to be scored."""
    own = sensor.own
    for n in range(GHOSTS):
        ghost = sensor.ghosts[n]
        age = (clock + OFFSETS[n]) % SPANS[n] + 1
        if age == 1:
            ghost.alive = sensor.age == 0
            ghost.error.last = ghost.error.before = ghost.error.quick = ghost.error.slow = 0.0
            ghost.anchor.value, ghost.anchor.residual = sensor.anchor.value, sensor.anchor.residual
            ghost.anchor.standing = sensor.anchor.standing
        if not ghost.alive:
            continue
        # The fast model is linear in the sensor's own past, so a free run need not be run.
        last, before, quick, slow = terms(ghost.error)
        fast = cell.fast + own[0] * last + own[1] * before + own[2] * quick + own[3] * slow
        fast = min(max(fast, sensor.low), sensor.high)
        remember(ghost.error, fast - cell.reading)
        if n < 2 or (age > 16 and n == 2 + clock % 3):
            blend = blend_at(sensor, age)
            score(sensor, blend, cell, guess(ghost.anchor, blend, fast, cell.level, work), work)


@part
def dismiss_ghosts(sensor: Record) -> None:
    for n in range(GHOSTS):
        sensor.ghosts[n].alive = False


@part
def tune(blend: Record) -> None:
    """Forget a little, and improve the weights by trading between each pair of guesses."""
    keep = 1 - TUNING_PERIOD * AGES / MEMORY
    moments, weights = blend.moments, blend.weights
    loss = 0.0
    for a in range(GUESSES):
        for b in range(a + 1):
            moments[b, a] = moments[a, b] = keep * moments[a, b]
            loss += (1 + (a != b)) * weights[a] * weights[b] * moments[a, b]
    blend.count = max(keep * blend.count, 8.0)
    ridge = EVENNESS * loss
    for a in range(GUESSES):
        for b in range(a):
            slope = ridge * (weights[a] - weights[b])
            for c in range(GUESSES):
                slope += (moments[a, c] - moments[b, c]) * weights[c]
            curve = moments[a, a] + moments[b, b] - 2 * moments[a, b] + 2 * ridge
            if curve > 0:
                moved = min(max(slope / curve, -weights[b]), weights[a])
                weights[a] -= moved
                weights[b] += moved
