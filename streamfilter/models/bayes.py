"""Conjugate Bayesian linear regression (Obele et al. 2024, sections 3 to 5).

The paper takes the noise variance σ² as known. Here it is learned too, which makes the intervals
Student's and keeps their coverage when rows are few.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from streamfilter.base.arrays import Floats


class Estimate(NamedTuple):
    """Student distributions for some quantities, each on its own."""

    value: Floats
    error: Floats
    dof: float

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval that holds `level` of each distribution."""
        reach = self.error * stdtrit(self.dof, (1 + level) / 2)
        return self.value - reach, self.value + reach


class NormalGamma(NamedTuple):
    """A prior or posterior: θ ~ N(mean, σ² (R'R)⁻¹), and σ² ~ squares / χ²(dof).

    R is `root`. A square root of the paper's precision matrix keeps twice as many digits.
    """

    mean: Floats
    root: Floats
    squares: float
    dof: float

    @classmethod
    def flat(cls, terms: int) -> "NormalGamma":
        """Knowing nothing. Its posterior intervals are those of least squares."""
        return cls(np.zeros(terms), np.zeros((terms, terms)), 0.0, -terms)

    def update(self, design: Floats, target: Floats) -> "NormalGamma":
        """The posterior after these rows (equation 9), in any order or batches.

        Include a column of ones for an intercept.
        """
        prior = np.column_stack([self.root, self.root @ self.mean])
        stacked = np.vstack([prior, np.column_stack([design, target])])
        triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
        root = triangle[:-1, :-1]
        mean = np.linalg.solve(root, triangle[:-1, -1])
        return NormalGamma(mean, root, self.squares + triangle[-1, -1] ** 2, self.dof + len(target))

    @property
    def noise(self) -> float:
        """The estimate of σ."""
        return float(np.sqrt(self.squares / self.dof))

    def credible(self, design: Floats | None = None) -> Estimate:
        """The coefficients or, at the rows of `design`, the regression line."""
        design = np.eye(len(self.mean)) if design is None else design
        spread = np.linalg.norm(np.linalg.solve(self.root.T, design.T), axis=0)
        return Estimate(design @ self.mean, self.noise * spread, self.dof)

    def predictive(self, design: Floats) -> Estimate:
        """New observations at the rows of `design` (section 5)."""
        line = self.credible(design)
        return line._replace(error=np.hypot(line.error, self.noise))
