"""A sensor's recent past, from which its next change is forecast."""

from collections.abc import Sequence

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline, kernel
from streamfilter.filter.state import LAGS, Anchor, Past

QUICK, SLOW = 0.25, 0.05  # the rates of the moving averages


@inline
def remember(past: Past, value: float) -> None:
    past.before, past.last = past.last, value
    past.quick += QUICK * (value - past.quick)
    past.slow += SLOW * (value - past.slow)


@inline
def assign(past: Past, source: Past, shift: float) -> None:
    """Copy a past and move it whole, so that a correction does not look like a change."""
    past.last, past.before = source.last + shift, source.before + shift
    past.quick, past.slow = source.quick + shift, source.slow + shift


@inline
def copy_anchor(anchor: Anchor, source: Anchor) -> None:
    anchor.value, anchor.residual = source.value, source.residual
    anchor.standing, anchor.off_cycle = source.standing, source.off_cycle


@inline
def terms(past: Past) -> tuple[float, float, float, float]:
    """The regressors: the last value, and how the others differ from it."""
    return past.last, past.before - past.last, past.quick - past.last, past.slow - past.last


@inline
def effect(own: Floats, past: Past) -> float:
    """What this past adds to the sensor's own prediction, which is linear in it."""
    last, before, quick, slow = terms(past)
    return own[0] * last + own[1] * before + own[2] * quick + own[3] * slow


@kernel
def lay_regressors(rows: Floats, pasts: Sequence[Past], regressors: Floats) -> None:
    """What the step would have regressed each row on. `pasts` ends up after the last row."""
    for t in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            for lag, term in enumerate(terms(pasts[i])):
                regressors[t, LAGS * i + lag] = term
            remember(pasts[i], rows[t, i])
