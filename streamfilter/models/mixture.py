"""A mixture of multivariate Student distributions (Volkov et al. 2020, sections 2, 3 and 5)."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, stdtr, stdtrit

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.errors import UserError
from streamfilter.models import levels
from streamfilter.models.expectation import score

Columns = Sequence[int] | Ints


class LinearModels(NamedTuple):
    """Each component's linear model: E[target | given] = intercept + slopes @ given."""

    intercepts: Floats  # [k, targets]
    slopes: Floats  # [k, targets, given]
    scales: Floats  # [k, targets, targets], of what the line leaves unexplained


class Mixture(NamedTuple):
    """The parameters of k components in d dimensions. Infinite `dof` is the Gaussian limit."""

    weights: Floats  # [k]
    means: Floats  # [k, d]
    scales: Floats  # [k, d, d]; a component's covariance is its scale times ν / (ν - 2)
    dof: Floats  # [k]

    def marginal(self, columns: Columns) -> "Mixture":
        """The distribution of these columns alone, in this order (claim 2.2)."""
        kept = np.asarray(columns, np.intp)
        return self._replace(means=self.means[:, kept], scales=self.scales[:, kept[:, None], kept])

    def conditional(self, row: ArrayLike) -> "Mixture":
        """The distribution of the row's NaN cells, given its others (theorem 2.1, claim 3.2)."""
        cells = np.asarray(row, float)
        if cells.shape != self.means.shape[1:] or not np.isnan(cells).any():
            raise UserError(f"give {self.means.shape[1]} values, with NaN for each one to predict")
        hidden, seen = np.flatnonzero(np.isnan(cells)), np.flatnonzero(~np.isnan(cells))
        lines, scores = self.lines(hidden, seen), score(self, cells[None])
        widening = (1 + scores.distances[0] / self.dof) / (1 + len(seen) / self.dof)
        return Mixture(
            scores.responsibilities[0],
            lines.intercepts + lines.slopes @ cells[seen],
            lines.scales * widening[:, None, None],
            self.dof + len(seen),
        )

    def lines(self, targets: Columns, given: Columns) -> LinearModels:
        """Regress some columns on others, within each component (Abonyi et al. 2001, eq. 28)."""
        n = len(targets)
        _, means, scales, _ = self.marginal([*targets, *given])
        unit = np.sqrt(scales.diagonal(axis1=1, axis2=2))[:, n:, None]  # evens out the pivots
        cross = scales[:, n:, :n]
        slopes = np.linalg.solve(scales[:, n:, n:] / unit, cross / unit).astype(float).mT
        intercepts = means[:, :n] - np.einsum("ktg,kg->kt", slopes, means[:, n:])
        return LinearModels(intercepts, slopes, scales[:, :n, :n] - slopes @ cross)

    def rescaled(self, shift: Floats, factor: Floats) -> "Mixture":
        """The distribution of `shift + factor * x`, column by column."""
        return self._replace(
            means=shift + factor * self.means, scales=self.scales * np.outer(factor, factor)
        )

    def log_density(self, rows: ArrayLike) -> Floats:
        """The log density of each row's observed cells."""
        cells = np.asarray(rows, float)
        d = self.means.shape[1]
        if d > 1 and cells.shape[-1:] != (d,):
            raise UserError(f"each row needs {d} values, and these have the shape {cells.shape}")
        return score(self, cells.reshape(-1, d)).log_density

    def mean(self) -> Floats:
        """The expectation, where every ν exceeds 1 (claim 3.1)."""
        return self.weights @ self.means

    def covariance(self) -> Floats:
        """The covariance matrix (claim 3.1). It is infinite unless every ν exceeds 2."""
        if (self.dof <= 2).any():
            return np.full(self.scales.shape[1:], np.inf)
        within = np.tensordot(self.weights / (1 - 2 / self.dof), self.scales, axes=1)
        offsets = self.means - self.mean()
        return within + offsets.T * self.weights @ offsets

    def variance(self) -> Floats:
        """Each column's variance."""
        return self.covariance().diagonal()

    def spreads(self) -> Floats:
        """The square root of each component's scale in each column, [k, d]."""
        return np.sqrt(self.scales.diagonal(axis1=1, axis2=2))

    def cdf(self, values: ArrayLike) -> Floats:
        """Each column's own chance of lying below its value. `values` is [..., d]."""
        z = (np.atleast_1d(values)[..., None, :] - self.means) / self.spreads()
        return self.weights @ stdtr(self.dof[:, None], z)

    def quantile(self, shares: ArrayLike) -> Floats:
        """Each column's own quantiles, [..., d], by bisection between those of the components."""
        wanted = np.asarray(shares, float)[..., None]
        if not ((wanted > 0) & (wanted < 1)).all():
            raise UserError("a quantile's share must lie between 0 and 1")
        each = self.means + self.spreads() * stdtrit(self.dof, wanted)[..., None]
        low, high = each.min(axis=-2), each.max(axis=-2)
        for _ in range(64):
            middle = (low + high) / 2
            below = self.cdf(middle) < wanted
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high

    def sample(
        self, count: int, seed: int | np.random.Generator | None = None
    ) -> tuple[Floats, Ints]:
        """Random rows, and the component of each (claim 2.1)."""
        rng = np.random.default_rng(seed)
        labels = rng.choice(len(self.weights), count, p=self.weights)
        dof = np.minimum(self.dof, 1e30)[labels]
        normal = rng.standard_normal((count, self.means.shape[1]))
        return self.place(normal / np.sqrt(rng.chisquare(dof) / dof)[:, None], labels), labels

    def place(self, standard: Floats, labels: Ints) -> Floats:
        """Carry points from a standard distribution into the components that `labels` name."""
        rows = self.means[labels]
        for j, root in enumerate(np.linalg.cholesky(self.scales)):
            rows[labels == j] += standard[labels == j] @ root.T
        return rows

    def p_value(self, rows: ArrayLike) -> Floats:
        """The chance of a density as low as each row's, with the same cells observed (5.2).

        The smallest value that it reports is about 1e-18.
        """
        cells = np.asarray(rows, float).reshape(-1, self.means.shape[1])
        densities, chances = self.log_density(cells), np.ones(len(cells))
        probes = cache(partial(levels.probes, self.weights, self.dof))
        patterns, which = np.unique(~np.isnan(cells), axis=0, return_inverse=True)
        for p, seen in enumerate(patterns):
            if seen.any():
                tails = self.marginal(np.flatnonzero(seen))._tails(probes(seen.sum()))
                alike = which.ravel() == p
                chances[alike] = np.exp(np.interp(densities[alike], *tails))
        return chances

    def level(self, mass: float) -> float:
        """The log density above which lies the smallest set that holds `mass` (section 5.4)."""
        heights, log_tails = self._tails(levels.probes(self.weights, self.dof, self.means.shape[1]))
        return float(np.interp(np.log1p(-_checked(mass)), log_tails, heights))

    def highest_density(self, mass: float = 0.95, column: int = 0) -> Floats:
        """The shortest set of intervals, [(low, high)], that holds `mass` of one column."""
        alone = self.marginal([column])
        z = stdtrit(self.dof[:, None], expit(np.linspace(-25, 25, 2001)))
        grid = np.unique(alone.means + alone.spreads() * z)
        return levels.intervals(grid, alone.log_density(grid), alone.cdf, _checked(mass))

    def _tails(self, probes: levels.Probes) -> tuple[Floats, Floats]:
        points, labels, chances = probes
        return levels.tails(self.log_density(self.place(points, labels)), chances)


def _checked(mass: float) -> float:
    if not 0 < mass < 1:
        raise UserError(f"the mass must lie between 0 and 1, and is {mass}")
    return mass
