"""The joint conditional mean of all gaps, under a vector autoregression with Student errors."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from streamfilter.base.arrays import Floats, Mask
from streamfilter.filter.state import DOF

ORDER = 2  # lags
RIDGE = 3.0  # in rows, for each sensor in the group
SHRINKAGE = 0.02  # of the errors' covariance, towards its diagonal


class Autoregression(NamedTuple):
    """Σ lags[k] @ x[t - k] - intercept is white, with unit scale."""

    lags: Floats  # [ORDER + 1, d, d]
    intercept: Floats

    def errors(self, rows: Floats) -> Floats:
        """Of each row from the ORDER-th on."""
        terms = (rows[ORDER - k : len(rows) - k] @ lag.T for k, lag in enumerate(self.lags))
        return sum(terms) - self.intercept


def fit(rows: Floats, good: Mask) -> Autoregression:
    """Ridge regression of each change on the last level and the change before."""
    size, changes = rows.shape[1], np.diff(rows, axis=0)
    past = np.hstack([rows[1:-1], changes[:-1], np.ones((len(rows) - ORDER, 1))])
    changes, read = changes[1:], good[ORDER:]
    weights = _weights(changes / (1.25 * np.abs(changes).mean(axis=0) + 1e-6))
    weights *= read.mean(axis=1) ** 2 + 1e-3
    gram, cross = (past.T * weights) @ past, (past.T * weights) @ changes
    own = np.arange(2 * size + 1) % size == np.arange(size)[:, None]
    strength = np.where(own, 0.1, RIDGE * size) / len(rows) * gram.diagonal() + 1e-9
    grams = gram + strength[:, :, None] * np.eye(2 * size + 1)
    slopes = np.linalg.solve(grams, cross.T[:, :, None])[:, :, 0]

    errors = (changes - past @ slopes.T) * read / np.sqrt(read.mean(axis=0) + 1e-3)
    scale = (errors.T * weights) @ errors / weights.sum()
    floors = np.where(scale.diagonal() > 1e-12, SHRINKAGE * scale.diagonal(), 1e-2)
    whiten, identity = np.linalg.inv(np.linalg.cholesky(scale + np.diag(floors))), np.eye(size)
    level, change = slopes[:, :size], slopes[:, size:-1]
    lags = np.array([identity, -identity - level - change, change])
    return Autoregression(whiten @ lags, whiten @ slopes[:, -1])


def smooth(model: Autoregression, rows: Floats, unknown: Mask) -> Floats:
    """`rows` has a first guess in each unknown cell. Its first ORDER rows must be known.

    The normal equations are banded, as a cell shares an equation only with those ORDER rows away.
    """
    rows, (row, column) = rows.copy(), np.nonzero(unknown)
    count = len(row)
    width = (np.searchsorted(row, row + ORDER, "right") - np.arange(count)).max()
    later = np.arange(count) + np.arange(width)[:, None]
    within, later = later < count, later.clip(max=count - 1)
    apart = np.where(within, row[later] - row, ORDER + 1).clip(max=ORDER + 1)
    products = np.zeros((ORDER + 1, ORDER + 2, *model.lags.shape[1:]))
    for k in range(ORDER + 1):
        products[k, : ORDER + 1 - k] = model.lags[k:].mT @ model.lags[k]
    terms = products[:, apart, column, column[later]]

    weights = np.pad(np.ones(len(rows) - ORDER), ORDER)
    for _ in range(2):
        errors = np.pad(model.errors(rows), ((ORDER, ORDER), (0, 0))) * weights[:, None]
        slope = sum((errors @ lag)[row + k, column] for k, lag in enumerate(model.lags))
        band = np.sum([terms[k] * weights[row[later] + k] for k in range(ORDER + 1)], axis=0)
        band[0] *= 1 + 1e-9
        rows[row, column] -= solveh_banded(band, slope, lower=True, check_finite=False)
        weights[ORDER:-ORDER] = _weights(model.errors(rows)).clip(1e-3, 1)
    return rows


def _weights(errors: Floats) -> Floats:
    return (DOF + errors.shape[1]) / (DOF + np.einsum("ij,ij->i", errors, errors))
