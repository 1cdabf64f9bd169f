"""The recursion of the two-component outlier filter (Pecherková and Nagy 2006, section 3)."""

import math

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import kernel

# A signal's state. First the data component's weighted sums, for y = a x + b with x the last
# value; then the outlier component's; then the counts behind the components' weights.
N, X, Y, XX, XY, YY, WILD_N, WILD_Y, WILD_YY, GOOD, BAD = range(11)
LAST, DOUBT = 11, 12  # the last filtered value, and its variance: 0 if it was really read
SLOTS = 13

DATA_DOF, WILD_DOF = 8.0, 2.0  # real noise has tails, and an outlier may be anywhere
FURTHEST = 1e3  # an outlier teaches no more than this distance, so the next can still be seen


@kernel
def _log_student(error: float, variance: float, dof: float) -> float:
    log_norm = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2)
    fall = (dof + 1) * math.log1p(error * error / (dof * variance))
    return log_norm - 0.5 * (math.log(dof * math.pi * variance) + fall)


@kernel
def run(values: Floats, states: Floats, priors: Floats, forgetting: float, odds: Floats) -> None:
    """Filter standardised `values[row, signal]` in place, and write each one's log odds of being
    an outlier. The sums in `states` are forgotten towards those in `priors`, not towards zero.
    """
    for c in range(len(states)):
        s = states[c]
        for t in range(len(values)):
            y, x = values[t, c], s[LAST]
            covariance = s[XY] - s[X] * s[Y] / s[N]
            slope = max(-0.99, min(covariance / (s[XX] - s[X] * s[X] / s[N]), 0.995))
            noise = max(s[YY] - s[Y] * s[Y] / s[N] - slope * covariance, 1e-12) / s[N]
            predicted = (s[Y] - slope * s[X]) / s[N] + slope * x
            variance = noise + slope * slope * s[DOUBT]  # widens through a block, to a limit
            wild_mean = s[WILD_Y] / s[WILD_N]
            wild_variance = s[WILD_YY] / s[WILD_N] - wild_mean * wild_mean

            odds[t, c] = (
                math.log(min(s[BAD] / s[GOOD], 1.0))  # or a long block would outlast its end
                + _log_student(y - wild_mean, wild_variance, WILD_DOF)
                - _log_student(y - predicted, variance, DATA_DOF)
            )
            if not odds[t, c] <= 0.0:  # an outlier or a gap: the prediction takes its place
                values[t, c], s[LAST], s[DOUBT] = predicted, predicted, variance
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
            w = 1.0 - wild if s[DOUBT] == 0.0 else 0.0
            for i, term in enumerate((1.0, x, y, x * x, x * y, y * y)):
                s[i] += (1.0 - forgetting) * (priors[c, i] - s[i]) + w * term
            s[LAST], s[DOUBT] = y, 0.0
