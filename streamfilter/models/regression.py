"""Linear regression with standard errors: classical, robust or Bayesian."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.errors import UserError
from streamfilter.models import influence, robust
from streamfilter.models.bayes import Estimate, NormalGamma
from streamfilter.models.inputs import as_columns, column_names

INTERCEPT = "intercept"
WEIGHTS: dict[str, influence.Weight] = {
    "huber": influence.huber,
    "hampel": influence.hampel,
    "andrews": influence.andrews,
    "tukey": influence.tukey,
    "minimax": influence.minimax,
    "mm": influence.tukey,
}
METHODS = ("ols", *WEIGHTS, "bayes")
OUTLYING = 3.5  # standard deviations


class Regression(NamedTuple):
    """A fitted line. Its terms are the intercept, then the predictors."""

    method: str
    terms: tuple[str, ...]
    estimate: Estimate  # each term's coefficient and standard error
    root: Floats  # of the coefficients' covariance, which is root @ root.T
    scale: float  # the standard deviation of the noise
    residuals: Floats  # NaN for a row that lacks a value, and so was left out
    converged: bool

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(zip(self.terms, self.estimate.value.tolist(), strict=True))

    @property
    def standard_errors(self) -> dict[str, float]:
        return dict(zip(self.terms, self.estimate.error.tolist(), strict=True))

    @property
    def outliers(self) -> Mask:
        """The rows that lie far from the line."""
        return np.abs(self.residuals) > OUTLYING * self.scale

    @property
    def serial_correlation(self) -> float:
        """Of each residual with the next, outliers aside. Standard errors assume that it is 0."""
        kept = self.residuals[np.isfinite(self.residuals) & ~self.outliers]
        return float(
            kept[1:] @ kept[:-1] / (kept @ kept + len(kept) * (1e-3 * self.scale) ** 2 or 1)
        )

    def predict(self, predictors: ArrayLike, noise: bool = True) -> Estimate:
        """New observations at these predictors or, without `noise`, the line itself."""
        columns = as_columns(predictors)
        names = column_names(predictors)
        if names and set(self.terms[1:]) <= set(names):
            columns = columns[:, [names.index(term) for term in self.terms[1:]]]
        if columns.shape[1] != len(self.terms) - 1:
            raise UserError(f"give a column for each of {list(self.terms[1:])}")
        design = np.column_stack([np.ones(len(columns)), columns])
        error = np.hypot(np.linalg.norm(design @ self.root, axis=1), noise * self.scale)
        return Estimate(design @ self.estimate.value, error, self.estimate.dof)


def regress(
    predictors: ArrayLike,
    target: ArrayLike,
    method: str = "mm",
    prior: Mapping[str, tuple[float, float]] | None = None,
) -> Regression:
    """Regress `target` on a column or a table of predictors. Rows with NaN are left out.

    For "bayes", `prior` gives terms a mean and a standard deviation; the rest have flat priors.
    """
    if method not in METHODS:
        raise UserError(f"there is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if prior and method != "bayes":
        raise UserError(f"only the method bayes takes a prior, and this is {method}")
    columns, values = as_columns(predictors), as_columns(target)
    if values.shape != (len(columns), 1):
        raise UserError(f"the target must be one column of {len(columns)} rows, as the predictors")
    terms = (INTERCEPT, *(column_names(predictors) or [f"x{c}" for c in range(columns.shape[1])]))
    if INTERCEPT in terms[1:]:
        raise UserError(f"a column is named {INTERCEPT!r}, as is the constant term. Rename it.")
    table = np.vstack([np.ones(len(columns)), columns.T, values.T]).clip(-1e100, 1e100)
    complete = ~np.isnan(table).any(axis=0)
    if complete.sum() <= len(terms):
        raise UserError(_too_few_rows(table, complete, terms))
    used = table if complete.all() else table[:, complete]
    design, y = used[:-1], used[-1]
    mm = method == "mm"
    tame = robust.taming(design) if mm else 1.0
    basis, triangle = qr((design * tame).T, mode="economic", check_finite=False)
    _refuse_collinear(triangle, design, terms)

    if method in WEIGHTS:
        weight, basis = WEIGHTS[method], basis.T
        if mm:
            basis = np.linalg.solve(triangle.T, design)
        fit = robust.mm_estimate(basis, y) if mm else robust.m_estimate(basis, y, weight)
        spreads, axes = np.linalg.eigh(robust.covariance(basis, fit, weight, leverage=mm))
        mean = np.linalg.solve(triangle, fit.coefficients)
        root = np.linalg.solve(triangle, axes * np.sqrt(spreads.clip(0)))
        scale, dof, converged = float(fit.scale[0]), float(len(y) - len(terms)), fit.converged
    else:
        belief = NormalGamma.flat(len(terms)).update(design.T, y)
        if prior:
            belief = _prior(prior, terms, belief.noise).update(design.T, y)
        mean, root = belief.mean, belief.noise * np.linalg.inv(belief.root)
        scale, dof, converged = belief.noise, belief.dof, True
    scale = max(scale, 1e-12 * float(robust.median_scale(np.abs(y))[0]))  # no finer than rounding
    estimate = Estimate(mean, np.linalg.norm(root, axis=1), dof)
    return Regression(
        method, terms, estimate, root, scale, table[-1] - mean @ table[:-1], converged
    )


def _prior(
    prior: Mapping[str, tuple[float, float]], terms: Sequence[str], noise: float
) -> NormalGamma:
    """A conjugate prior counts in units of the noise, for which least squares' figure stands in."""
    mean, strength = np.zeros(len(terms)), np.zeros(len(terms))
    for name, (centre, spread) in prior.items():
        if name not in terms:
            raise UserError(f"the prior names {name!r}, and the terms are {', '.join(terms)}")
        if not (0 < spread < np.inf and np.isfinite(centre)):
            raise UserError(f"the prior of {name!r} needs a mean and a standard deviation above 0")
        mean[terms.index(name)], strength[terms.index(name)] = centre, noise / spread
    return NormalGamma(mean, np.diag(strength), 0.0, len(prior) - len(terms))


def _too_few_rows(table: Floats, complete: Mask, terms: Sequence[str]) -> str:
    problem = f"too few rows: {len(terms)} coefficients need at least {len(terms) + 1}"
    if complete.all():
        return f"{problem}, and there are {len(complete)}"
    gaps = np.isnan(table).sum(axis=1)
    worst = [*map(repr, terms), "the target"][gaps.argmax()]
    return (
        f"{problem}, and {complete.sum()} of the {len(complete)} have every value. "
        f"Most gaps ({gaps.max()}) are in {worst}."
    )


def _refuse_collinear(triangle: Floats, design: Floats, terms: Sequence[str]) -> None:
    """Name the first column that those before it explain, to within rounding."""
    for c in range(1, len(terms)):
        whole, varying = np.linalg.norm(triangle[:, c]), np.linalg.norm(triangle[1:, c])
        if varying <= 1e-13 * whole:
            raise UserError(
                f"{terms[c]!r} is constant ({design[c, 0]:g}), so it is collinear with the "
                "intercept. Leave it out."
            )
        if abs(triangle[c, c]) <= 1e-7 * varying + 1e-13 * whole:
            mix = np.linalg.solve(triangle[1:c, 1:c], triangle[1:c, c])
            parts = np.abs(mix) * np.linalg.norm(triangle[1:c, 1:c], axis=0)
            others = " and ".join(
                repr(terms[1 + i]) for i in np.flatnonzero(parts > 1e-5 * varying).tolist()
            )
            raise UserError(
                f"the columns are collinear: {terms[c]!r} can be computed from {others}, "
                "so their effects cannot be told apart. Leave one out."
            )
