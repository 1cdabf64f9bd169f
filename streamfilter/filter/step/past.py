"""A sensor's recent past, from which the fast model predicts its next change."""

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import kernel, part
from streamfilter.filter.step.state import LAGS, Record, Records

QUICK, SLOW = 0.25, 0.05


@part
def remember(past: Record, value: float) -> None:
    past.before, past.last = past.last, value
    past.quick += QUICK * (value - past.quick)
    past.slow += SLOW * (value - past.slow)


@part
def shift(past: Record, by: float) -> None:
    """Move the whole past, so that a correction does not look like a change."""
    past.last += by
    past.before += by
    past.quick += by
    past.slow += by


@part
def terms(past: Record) -> tuple[float, float, float, float]:
    """The regressors: the last value, and how the others differ from it."""
    return past.last, past.before - past.last, past.quick - past.last, past.slow - past.last


@kernel
def lay_regressors(rows: Floats, pasts: Records, regressors: Floats) -> None:
    """What the step would have regressed each row on. `pasts` ends up after the last row."""
    for t in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            for lag, term in enumerate(terms(pasts[i])):
                regressors[t, LAGS * i + lag] = term
            remember(pasts[i], rows[t, i])
