"""One group's model, fitted on standardised rows: regimes of levels, and a forecast of changes."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.filter.fitting.kinds import FEWEST_READINGS
from streamfilter.filter.prediction.past import lay_regressors
from streamfilter.filter.state import DOF, LAGS, REGIMES, Components, Group, Past
from streamfilter.models import em
from streamfilter.models.expectation import score
from streamfilter.models.mixture import Mixture

ROWS_A_REGIME = 15  # for each sensor
EM_ROWS, EM_ITERATIONS = 900, 3
ERROR_ROWS = 1600
RIDGE, OWN_RIDGE = 5.0, 0.5  # in rows: for each sensor in the group, and on a sensor's own past
FLOOR, LEVEL_FLOOR = 5e-4, 1e-3  # on the variances
FINE_FLOOR = 0.1  # of its mean square error, for a sensor whose errors are finer than the floor
TWINS, TWIN_MOVES, MOVE = 0.99, 0.9, 8  # their least correlations: of levels, and of moves so long
POOLING = 2.0  # rows for each sensor that pull a regime's errors towards all regimes'
RECENT = 200  # rows on which two models are compared


class Model(NamedTuple):
    """In σ from each sensor's centre."""

    level: Mixture
    intercepts: Floats  # [d]
    slopes: Floats  # [d, LAGS × d]: of each sensor's change on the past
    errors: Floats  # [k, d, d]: the scale of that forecast's errors in each regime
    redundant: Mask  # [d, d]: which sensors measure nearly the same thing


class Sample(NamedTuple):
    """A group's window in σ, with estimates wherever `good` is false."""

    rows: Floats
    good: Mask
    regressors: Floats
    changes: Floats

    @classmethod
    def of(cls, rows: Floats, good: Mask) -> "Sample":
        rows, pasts = np.ascontiguousarray(rows), rows[0].astype(Past.dtype)
        regressors = np.empty((len(rows), LAGS * rows.shape[1]))
        lay_regressors(rows, pasts, regressors)
        return cls(rows, good, regressors, rows - regressors[:, ::LAGS])

    def some(self, rows: slice) -> "Sample":
        return Sample(self.rows[rows], self.good[rows], self.regressors[rows], self.changes[rows])


def fit(sample: Sample) -> Model:
    level = _fit_regimes(sample)
    intercepts, slopes = _fit_changes(sample)
    rows, good, regressors, changes = sample.some(
        slice(None, None, 1 + len(sample.rows) // ERROR_ROWS)
    )
    errors = changes - intercepts - regressors @ slopes.T
    shares = score(level, rows).responsibilities
    return Model(level, intercepts, slopes, _error_scales(errors, good, shares), twins(sample.rows))


def twins(rows: Floats) -> Mask:
    """Pairs that agree in their levels and ordinary moves, not just in stops and starts."""
    moves = np.diff(rows[::MOVE], axis=0)
    usual = 3 * np.abs(moves).mean(axis=0)
    moves = np.where(np.abs(moves) <= 2 * usual, moves, 0.0)
    scatters = [part.T @ part for part in (rows - rows.mean(axis=0), moves)]
    levels, moves = (_correlations(scatter) * (scatter > 0) for scatter in scatters)
    return (levels > TWINS) & (moves > TWIN_MOVES) & ~np.eye(len(levels), dtype=bool)


def renumbered(model: Model, previous: Model) -> Model:
    """Give each regime the number of the nearest previous one, so that numbers keep a meaning."""
    means, old = model.level.means, previous.level.means[: len(model.errors)]
    distances = ((old[:, None] - means) ** 2).sum(axis=2)
    order = np.full(len(means), -1)
    for _ in old:
        number, regime = np.unravel_index(distances.argmin(), distances.shape)
        order[number] = regime
        distances[number] = distances[:, regime] = np.inf
    order[len(old) :] = np.setdiff1d(np.arange(len(means)), order)
    level = Mixture(*(part[order] for part in model.level))
    return model._replace(level=level, errors=model.errors[order])


def recent_losses(model: Model, sample: Sample, sigma: Floats) -> Floats:
    """How ill the newest rows fit, in the sensors' own units.

    Returns each sensor's mean forecast error, and its share of the negative log density of levels.
    """
    rows, good, regressors, changes = sample.some(slice(-RECENT, None))
    misses = np.abs(changes - model.intercepts - regressors @ model.slopes.T).clip(max=3)
    surprise = -score(model.level, rows).log_density.mean() / len(sigma)
    mean_miss = (misses * good).sum(axis=0) / np.maximum(good.sum(axis=0), 1)
    return np.array([sigma * mean_miss, surprise + np.log(sigma)])


def _fit_regimes(sample: Sample) -> Mixture:
    count, size = sample.rows.shape
    chosen = np.linspace(0, count - 1, min(count, EM_ROWS)).astype(int)
    rows, good = sample.rows[chosen], sample.good[chosen]
    regimes = int(np.clip(count // (ROWS_A_REGIME * size), 1, REGIMES))
    start = em.start(rows, regimes, dof=DOF)
    rows = np.where(good | ~_patchy(sample.good), rows, np.nan)
    return em.improve(
        start, rows, EM_ITERATIONS, learn_dof=False, ridge=LEVEL_FLOOR, shrinkage=size
    )


def _fit_changes(sample: Sample) -> tuple[Floats, Floats]:
    """Ridge regression with Student weights on the rows. The ridge spares a sensor's own past."""
    count, size = sample.rows.shape
    width = LAGS * size + 1
    table = np.hstack([sample.regressors, np.ones((count, 1)), sample.changes], dtype=np.float32)
    table *= np.sqrt(_student_weights(table[:, width:]))[:, None]
    whole = (table.T @ table).astype(float)[:width]
    grams = np.tile(whole, (size, 1, 1))
    for i in np.flatnonzero(_patchy(sample.good)):
        read = table[sample.good[:, i]]
        grams[i] = read[:, :width].T @ read
    sensors, terms = np.arange(size), np.arange(width)
    strength = np.where(terms // LAGS == sensors[:, None], OWN_RIDGE, RIDGE * size) / count
    strength[:, -1] = 0
    grams[:, terms, terms] += (strength + 1e-5) * whole.diagonal() + 1e-4
    solved = np.linalg.solve(grams[:, :, :width], grams[sensors, :, width + sensors, None])
    return solved[:, -1, 0], solved[:, :-1, 0]


def _patchy(good: Mask) -> Mask:
    """Scattered estimates serve as well as readings, and cost less. These sensors have too many,
    and readings enough to do without them."""
    counts = np.count_nonzero(good, axis=0)
    return (counts >= FEWEST_READINGS) & (counts < 0.8 * len(good))


def _student_weights(errors: np.ndarray) -> Floats:
    size = errors.shape[1]
    scales = 1.25 * np.abs(errors).mean(axis=0) + FLOOR**0.5
    scaled = errors / scales
    return (DOF + size) / (DOF + np.einsum("ij,ij->i", scaled, scaled))


def _error_scales(errors: Floats, good: Mask, shares: Floats) -> Floats:
    size = errors.shape[1]
    errors = errors * good / np.sqrt(np.maximum(good.mean(axis=0), 1e-3))
    weights = _student_weights(errors)
    scatters = np.array([(errors.T * (weights * share)) @ errors for share in shares.T])
    masses = weights @ shares
    prior = POOLING * size
    pooled = scatters.sum(axis=0) / masses.sum()
    variances = pooled.diagonal()
    floors = np.where(variances > 1e-12, np.minimum(FINE_FLOOR * variances, FLOOR), FLOOR)
    return (scatters + prior * pooled) / (masses + prior)[:, None, None] + np.diag(floors)


def install(model: Model, group: Group) -> Floats:
    """Lay the model out for the step. Returns how each sensor's own past moves its prediction."""
    weights, means, scales, _ = model.level
    regimes, size = means.shape
    group.width, group.regimes = size, regimes
    group.intercepts[:size] = model.intercepts
    group.slopes[:size, : LAGS * size] = model.slopes
    _install_mixture(weights, means, scales, group.level)
    _install_mixture(weights, 0 * means, model.errors, group.fast)

    errors = np.tensordot(weights, model.errors, 1)
    group.forecast_scales[:size] = np.sqrt(errors.diagonal())
    levels = np.tensordot(weights, scales, 1) + (means.T * weights) @ means
    group.correlations[:size, :size] = np.maximum(_correlations(errors), _correlations(levels))
    group.redundant[:size, :size] = model.redundant
    precision = np.linalg.inv(errors)
    moves = model.slopes.reshape(size, size, LAGS).copy()
    moves[np.arange(size), np.arange(size), 0] += 1
    return np.einsum("ij,jil->il", precision, moves) / precision.diagonal()[:, None]


def _install_mixture(weights: Floats, means: Floats, scales: Floats, laid: Components) -> None:
    regimes, size = means.shape
    precisions = np.linalg.inv(scales)
    heights = np.log(weights) - 0.5 * np.linalg.slogdet(scales)[1]
    laid.heights[:regimes] = np.exp(heights - heights.max())
    laid.means[:regimes, :size] = means
    laid.precisions[:regimes, :size, :size] = precisions
    laid.diagonals[:regimes, :size] = precisions.diagonal(axis1=1, axis2=2)


def _correlations(covariance: Floats) -> Floats:
    spread = np.sqrt(covariance.diagonal()) + 1e-12
    return np.abs(covariance / spread / spread[:, None])
