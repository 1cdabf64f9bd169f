"""How far a repair lies from the truth, beside what simple methods would have put there."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.verdicts import Flag, Verdicts

MEDIAN_OF = 15  # the good readings in the rolling median
WRITTEN = Flag.REPLACED, Flag.IMPUTED  # the value is an estimate


class Errors(NamedTuple):
    """Mean absolute errors over a fault, in the sensor's units."""

    repair: float
    last_value: float
    rolling_median: float


def estimates(verdicts: Verdicts) -> Floats:
    """Each estimate, whether it was written in place or beside a kept reading. NaN for none."""
    return np.where(np.isin(verdicts.flag, WRITTEN), verdicts.value, verdicts.estimate)


def errors(past: Floats, truth: Floats, cleaned: Floats) -> Errors:
    """Score one fault of one sensor. NaN is unknown, and `past` holds at least one reading.

    The baselines bridge the fault from the good readings in `past`.
    Where the filter gave no estimate, it is charged with the last value.
    """
    recent = past[np.isfinite(past)][-MEDIAN_OF:]
    guesses = np.where(np.isnan(cleaned), recent[-1], cleaned), recent[-1], np.median(recent)
    return Errors(*(float(np.nanmean(abs(guess - truth))) for guess in guesses))
