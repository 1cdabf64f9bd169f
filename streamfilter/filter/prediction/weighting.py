"""Weights for a few predictors, for the least absolute error out of sample."""

from streamfilter.base.jit import inline
from streamfilter.filter.state import PREDICTORS, Blend, Sensor

EVENNESS = 0.05  # the pull towards equal weights
FEWEST = 8.0  # the count of errors that the first guesses stand for
FARTHEST = 3.0  # in σ: a larger error counts as this
SOFTENING = 0.2  # of the mean error, below which errors count by their square


@inline
def combine(blend: Blend, predictors: tuple[float, ...]) -> float:
    """Taken from the first predictor, so that equal ones give exactly their value."""
    difference = 0.0
    for n in range(1, PREDICTORS):
        difference += blend.weights[n] * (predictors[n] - predictors[0])
    return predictors[0] + difference


@inline
def score(
    sensor: Sensor, blend: Blend, predictors: tuple[float, ...], estimate: float, truth: float
) -> None:
    """One step of iteratively reweighted least squares."""
    error = abs(estimate - truth)
    weight = 1.0 / (error + SOFTENING * blend.error + 1e-3 * sensor.fit.unit)
    for a in range(PREDICTORS):
        weighted = weight * (predictors[a] - truth)
        for b in range(a + 1):
            blend.moments[a, b] += weighted * (predictors[b] - truth)
    blend.count += 1
    blend.error += (min(error, FARTHEST * sensor.fit.sigma) - blend.error) / blend.count


@inline
def tune(blend: Blend, keep: float) -> None:
    """Forget a little, and improve the weights by trading between each pair of predictors."""
    moments, weights = blend.moments, blend.weights
    loss = 0.0
    for a in range(PREDICTORS):
        for b in range(a + 1):
            moments[b, a] = moments[a, b] = keep * moments[a, b]
            loss += (1 + (a != b)) * weights[a] * weights[b] * moments[a, b]
    blend.count = max(keep * blend.count, FEWEST)
    ridge = EVENNESS * loss
    for a in range(PREDICTORS):
        for b in range(a):
            slope = ridge * (weights[a] - weights[b])
            for c in range(PREDICTORS):
                slope += (moments[a, c] - moments[b, c]) * weights[c]
            curve = moments[a, a] + moments[b, b] - 2 * moments[a, b] + 2 * ridge
            if curve > 0:
                moved = min(max(slope / curve, -weights[b]), weights[a])
                weights[a] -= moved
                weights[b] += moved
