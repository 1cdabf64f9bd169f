"""A mixture's density levels: typicality and highest-density sets (Volkov et al. 2020, 5.2, 5.4).

The mass beyond a level has no closed form. It is summed over a fixed set of probes, which reach far
into the tails, so that small p-values keep their relative accuracy.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, expit, gammainccinv

from streamfilter.base.arrays import Floats, Ints

PROBES = 16_384
GAUSSIAN = 1e6  # degrees of freedom past which the radii are taken from χ²
Probes = tuple[Floats, Ints, Floats]  # standard points, their components, their probabilities


def probes(weights: Floats, dof: Floats, d: int) -> Probes:
    """For each component, points in random directions, at radii that stratify its tail mass."""
    k, dof = len(weights), dof[:, None]
    each = max(PROBES // k, 512)
    log_odds = 1.5 * np.sinh(np.linspace(-4, 2.5, 2 * each + 1))  # of lying further out
    beyond, shells = expit(log_odds[1::2]), np.diff(expit(log_odds[::2]))
    student = dof * (1 / betaincinv(np.minimum(dof, GAUSSIAN) / 2, d / 2, beyond) - 1)
    distances = np.where(dof > GAUSSIAN, 2 * gammainccinv(d / 2, beyond), student).ravel()
    points = np.random.default_rng(0).standard_normal((k * each, d))
    points *= (np.sqrt(distances) / np.linalg.norm(points, axis=1))[:, None]
    return points, np.arange(k).repeat(each), np.outer(weights, shells).ravel()


def tails(heights: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """The probes' log densities in rising order, and the log of the mass at or below each."""
    order = heights.argsort()
    chances = chances[order] / chances.sum()
    return heights[order], np.log((chances.cumsum() - chances / 2).clip(1e-18, 1.0))


def intervals(
    grid: Floats, heights: Floats, cdf: Callable[[Floats], Floats], mass: float
) -> Floats:
    """The highest-density set of one column, by bisection on its log densities at `grid`."""
    low, high = max(heights[0], heights[-1]), heights.max()
    for _ in range(60):
        cut = (low + high) / 2
        i = np.flatnonzero(np.diff(heights > cut))
        along = (cut - heights[i]) / (heights[i + 1] - heights[i])
        ends = (grid[i] + along * (grid[i + 1] - grid[i])).reshape(-1, 2)
        held = np.diff(cdf(ends[..., None])[..., 0]).sum()
        low, high = (cut, high) if held > mass else (low, cut)
    return ends
