"""Fitting a Student mixture by EM, on standardised rows where NaN is a missing value.

Volkov et al. 2020 (section 4) approximate the E-step; here it is exact, as each component has its
own hidden gamma weight. Everything is deterministic.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import digamma, zeta

from streamfilter.base.arrays import Floats
from streamfilter.models.expectation import Blocks, Moments, e_step
from streamfilter.models.inputs import quantiles
from streamfilter.models.mixture import Mixture

RIDGE = 1e-6
SHRINKAGE = 2.0
DOF_RANGE = (2.5, 200.0)  # the variance stays finite; more is as good as Gaussian
START_ROWS = 1000
TINY = 1e-9  # of a row: keeps a component that has lost all its rows defined


def start(rows: Floats, components: int, seed: int = 0, dof: float = 8.0) -> Mixture:
    """A first guess: k-means++ on a sample with its extremes clipped, and one pooled scale."""
    rng = np.random.default_rng(seed)
    if len(rows) > START_ROWS:
        rows = rows[rng.choice(len(rows), START_ROWS, replace=False)]
    low, median, high = quantiles(rows, [0.02, 0.5, 0.98])
    points = np.where(np.isnan(rows), median, rows).clip(low, high)

    centres = _spread_centres(points, components, rng)
    for _ in range(4):
        nearest = _squared_distances(centres, points).argmin(axis=0)
        members = (nearest == np.arange(components)[:, None]).astype(float)
        counts = members.sum(axis=1) + TINY
        centres = (members @ points + TINY * centres) / counts[:, None]
    residuals = points - centres[nearest]
    pooled = residuals.T @ residuals / len(points) + 1e-3 * np.eye(points.shape[1])
    scales = np.tile(pooled, (components, 1, 1))
    return Mixture(counts / counts.sum(), centres, scales, np.full(components, float(dof)))


def improve(
    mixture: Mixture,
    rows: Floats,
    iterations: int,
    *,
    weights: Floats | None = None,
    learn_dof: bool = True,
    ridge: float = RIDGE,
    shrinkage: float = SHRINKAGE,
    tolerance: float = 0.0,
) -> Mixture:
    """Run EM from `mixture`. A row of weight 2 counts as two rows.

    Each scale is pulled towards the components' pooled scale with the force of `shrinkage` rows,
    and `ridge` is added to its diagonal. EM ends early once an iteration changes the mean log
    likelihood by less than `tolerance`.
    """
    steps = iterate(mixture, Blocks(rows, weights), learn_dof, ridge, shrinkage, tolerance)
    return [mixture, *islice(steps, iterations)][-1]


def iterate(
    mixture: Mixture,
    blocks: Blocks,
    learn_dof: bool,
    ridge: float,
    shrinkage: float,
    tolerance: float,
) -> Iterator[Mixture]:
    """The mixture after each iteration, until the likelihood settles."""
    previous = -np.inf
    while True:
        sums = e_step(mixture, blocks)
        dof = _next_dof(mixture, sums) if learn_dof else mixture.dof
        mixture = _maximise(mixture, sums, ridge, shrinkage)._replace(dof=dof)
        yield mixture
        if abs(sums.log_likelihood - previous) < tolerance:
            return
        previous = sums.log_likelihood


def _maximise(mixture: Mixture, sums: Moments, ridge: float, shrinkage: float) -> Mixture:
    """The M-step (section 4.3), but dividing the scatter by Σ w u rather than by Σ w.

    The two agree at the likelihood's maximum. This one gets there sooner, and does not inflate
    the other columns' scale when some are constant.
    """
    d = mixture.means.shape[1]
    masses = sums.masses.sum(axis=1) + TINY
    trusted = sums.moments[:, d, d] + TINY
    shift = sums.moments[:, d, :d] / trusted[:, None]
    scatter = sums.moments[:, :d, :d] - shift[:, :, None] * sums.moments[:, d, None, :d]
    scatter = np.where(np.tri(d, dtype=bool), scatter, scatter.swapaxes(1, 2))
    # A component of wild readings counts in the pool only as wide as the standardised data.
    tamed = 1 / np.maximum(np.einsum("kii->k", scatter) / (d * trusted), 1.0)
    pooled = np.einsum("k,kij->ij", tamed, scatter) / trusted.sum()
    scales = (scatter + shrinkage * pooled) / (trusted + shrinkage)[:, None, None]
    diagonals = np.einsum("kii->ki", scales)
    diagonals += ridge + 1e-12 * diagonals  # the second term outweighs rounding at any size
    return Mixture(masses / masses.sum(), mixture.means + shift, scales, mixture.dof)


def _next_dof(mixture: Mixture, sums: Moments) -> Floats:
    """One step of Fisher scoring in 1/ν, as EM's own update of ν takes hundreds of iterations."""
    dof = mixture.dof.clip(*DOF_RANGE)
    nu = dof[:, None]
    p = mixture.means.shape[1] - np.arange(sums.masses.shape[1])  # cells observed
    slope = (sums.masses * (digamma((nu + p) / 2) - digamma(nu / 2) + 1)).sum(axis=1) - sums.tails
    information = (zeta(2, nu / 2) - zeta(2, (nu + p) / 2)) / 2
    information -= p * (nu + p + 4) / (nu * (nu + p) * (nu + p + 2))
    step = slope / (dof * (sums.masses * information).sum(axis=1) + TINY)
    return (dof / (1 - step.clip(-1.0, 0.5))).clip(*DOF_RANGE)


def _spread_centres(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each centre is the best of a few points drawn far from the others."""
    chosen = [rng.integers(len(points))]
    nearest = _squared_distances(points[chosen], points)[0]
    for _ in range(count - 1):
        reach = (nearest + TINY).cumsum()
        drawn = reach.searchsorted(rng.random(3) * reach[-1])
        trials = np.minimum(nearest, _squared_distances(points[drawn], points))
        best = trials.sum(axis=1).argmin()
        chosen.append(drawn[best])
        nearest = trials[best]
    return points[chosen]


def _squared_distances(centres: Floats, points: Floats) -> Floats:
    lengths = np.einsum("ij,ij->i", points, points) + (centres**2).sum(axis=1)[:, None]
    return np.maximum(lengths - 2 * centres @ points.T, 0.0)
