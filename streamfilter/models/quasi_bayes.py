"""The quasi-Bayes outlier filter (Pecherková and Nagy 2006).

A signal is a mixture of a first-order autoregression and a wide, static outlier component. Where
the second is likelier, the first one's prediction replaces the reading, in later regressors too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.errors import UserError
from streamfilter.base.jit import kernel
from streamfilter.models.inputs import as_columns, quantiles

FEWEST_ROWS = 10
PRIOR_ROWS = 20.0  # the weight of the prior analysis, which forgetting never removes
WILD_VARIANCE = 100.0  # the outlier component's prior, in the signal's own variances
ABSURD = 50.0  # times the range of a sensor's other readings

# A signal's state. First the data component's weighted sums, for y = a x + b with x the last
# value; then the outlier component's; then the counts behind the components' weights.
N, X, Y, XX, XY, YY, WILD_N, WILD_Y, WILD_YY, GOOD, BAD = range(11)
LAST, VARIANCE = 11, 12  # the last filtered value, and its variance: 0 if it was really read
SLOTS = 13

DATA_DOF, WILD_DOF = 8.0, 2.0  # real noise has tails, and an outlier may be anywhere
FURTHEST = 1e3  # an outlier teaches no more than this distance, so the next can still be seen


class Filtered(NamedTuple):
    """An entry for each reading."""

    value: Floats  # the reading, or the prediction in place of an outlier or a gap
    outlier: Mask
    probability: Floats  # of being an outlier; NaN for a gap


class QuasiBayesFilter:
    """Filters one signal, or each column of a table on its own. State carries on between calls.

    `history` is a sample of the signal for the paper's prior analysis; some outliers do no harm.
    The filter remembers about 1 / (1 - `forgetting`) readings.
    """

    def __init__(self, history: ArrayLike, forgetting: float = 0.99) -> None:
        rows = as_columns(history)
        if not 0.5 <= forgetting <= 1:
            raise UserError(f"forgetting must lie between 0.5 and 1, and is {forgetting}")
        if len(rows) < FEWEST_ROWS:
            raise UserError(f"too few rows: the history has {len(rows)}, and needs {FEWEST_ROWS}")
        if len(empty := np.flatnonzero(np.isnan(rows).all(axis=0))):
            raise UserError(f"the history has no values in column {empty[0]}")
        self.forgetting = float(forgetting)
        low, self._centre, high = quantiles(rows, [0.25, 0.5, 0.75])
        jumps = np.abs(np.diff(rows, axis=0))
        # Most jumps of a coarse or resting signal are zero, and say nothing of the others' size.
        jump = quantiles(np.where(jumps > 0, jumps, np.nan), [0.5])[0] / 0.6745
        spread = np.maximum((high - low) / 1.349, jump / np.sqrt(2))
        size = np.where(self._centre == 0, 1.0, np.abs(self._centre))  # all that a constant tells
        self._spread = np.where(spread > 0, spread, size)
        correlation = np.where(jump > 0, 1 - (jump / self._spread) ** 2 / 2, 0.0).clip(0, 1 - 1e-9)

        self._priors = np.zeros((rows.shape[1], SLOTS))
        self._priors[:, [N, XX, YY, GOOD]] = PRIOR_ROWS
        self._priors[:, XY] = PRIOR_ROWS * correlation
        self._priors[:, [WILD_N, BAD, VARIANCE]] = 1.0
        self._priors[:, WILD_YY] = WILD_VARIANCE
        self._states = self._priors.copy()

    def process(self, readings: ArrayLike) -> Filtered:
        """Filter the next readings, in order. NaN is a gap."""
        rows = as_columns(np.atleast_1d(readings))
        if rows.shape[1] != len(self._states):
            raise UserError(f"expected {len(self._states)} column(s), and got {rows.shape[1]}")
        values = np.ascontiguousarray(((rows - self._centre) / self._spread).clip(-1e30, 1e30))
        odds = np.empty_like(values)
        _run(values, self._states, self._priors, self.forgetting, odds)
        predicted = self._centre + self._spread * values
        parts: list[Any] = [np.where(odds <= 0, rows, predicted), odds > 0, expit(odds)]
        return Filtered(*(part.reshape(np.shape(readings)) for part in parts))


def screen(rows: Floats) -> Mask:
    """The cells of a window that a fit should not learn from. NaN is a gap, and is never marked.

    They are outliers both forwards and backwards in time, which spares a lasting step, and lie far
    outside the sensor's other readings. A switch is spared, and so is a move that several sensors
    make together, unless it is absurdly large.
    """
    if len(rows) < FEWEST_ROWS or not rows.size:
        return np.zeros(rows.shape, bool)
    rows = as_columns(rows)
    both = np.hstack([rows, rows[::-1]])
    both[:, np.isnan(both).all(axis=0)] = 0.0
    forwards, backwards = np.hsplit(QuasiBayesFilter(both).process(both).outlier, 2)
    doubted = forwards & backwards[::-1]
    low, high = quantiles(np.where(doubted, np.nan, rows), [0.0, 1.0])
    ranges = np.abs(rows - (low + high) / 2) / np.where(high > low, high - low, np.inf)
    together = doubted.sum(axis=1) >= np.maximum(2, np.isfinite(rows).sum(axis=1) / 5)
    return doubted & (ranges > np.where(together, ABSURD, 1.0)[:, None])


@kernel
def _log_student(error: float, variance: float, dof: float) -> float:
    log_norm = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2)
    fall = (dof + 1) * math.log1p(error * error / (dof * variance))
    return log_norm - 0.5 * (math.log(dof * math.pi * variance) + fall)


@kernel
def _run(values: Floats, states: Floats, priors: Floats, forgetting: float, odds: Floats) -> None:
    """Filter standardised `values[row, signal]` in place, and write each one's log odds of being
    an outlier (section 3). The sums in `states` are forgotten towards `priors`, not towards zero.
    """
    for c in range(len(states)):
        s = states[c]
        for t in range(len(values)):
            y, x = values[t, c], s[LAST]
            covariance = s[XY] - s[X] * s[Y] / s[N]
            slope = max(-0.99, min(covariance / (s[XX] - s[X] * s[X] / s[N]), 0.995))
            noise = max(s[YY] - s[Y] * s[Y] / s[N] - slope * covariance, 1e-12) / s[N]
            predicted = (s[Y] - slope * s[X]) / s[N] + slope * x
            variance = noise + slope * slope * s[VARIANCE]  # widens through a block, to a limit
            wild_mean = s[WILD_Y] / s[WILD_N]
            wild_variance = s[WILD_YY] / s[WILD_N] - wild_mean * wild_mean

            odds[t, c] = (
                math.log(min(s[BAD] / s[GOOD], 1.0))  # or a long block would outlast its end
                + _log_student(y - wild_mean, wild_variance, WILD_DOF)
                - _log_student(y - predicted, variance, DATA_DOF)
            )
            if not odds[t, c] <= 0.0:  # an outlier or a gap: the prediction takes its place
                values[t, c], s[LAST], s[VARIANCE] = predicted, predicted, variance
            if y != y:
                continue

            wild = 1.0 / (1.0 + math.exp(-odds[t, c]))  # equation 4
            near = max(-FURTHEST, min(y, FURTHEST))
            for i in range(WILD_N, LAST):
                s[i] += (1.0 - forgetting) * (priors[c, i] - s[i])
            s[WILD_N] += wild
            s[WILD_Y] += wild * near
            s[WILD_YY] += wild * near * near
            s[GOOD] += 1.0 - wild
            s[BAD] += wild
            if odds[t, c] > 0.0:
                continue  # the data component neither learns nor forgets during a block
            w = 1.0 - wild if s[VARIANCE] == 0.0 else 0.0
            for i, term in enumerate((1.0, x, y, x * x, x * y, y * y)):
                s[i] += (1.0 - forgetting) * (priors[c, i] - s[i]) + w * term
            s[LAST], s[VARIANCE] = y, 0.0
