"""First guesses at what the step will track, for a sensor that a model newly covers."""

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.records import Records
from streamfilter.filter.prediction.weighting import FEWEST
from streamfilter.filter.signals.tails import OCTAVE, PRIOR_COUNT, SMALLEST
from streamfilter.filter.state import AGES, TAIL_BINS

WEIGHTS = np.linspace([0.05, 0.9, 0, 0.05, 0, 0], [0.15, 0.4, 0.1, 0.15, 0.15, 0.05], AGES)
CYCLE_WEIGHTS = (0.1, 0.2, 0.1, 0.2, 0.2, 0.2)
REACHES = np.geomspace(2.5, 5, AGES)
OPTIMISM = 1.2  # errors out of sample, over those within it
EDGES = SMALLEST * 2.0 ** (np.arange(TAIL_BINS + 1) / OCTAVE)


def start(sensors: Records, signals: Floats, good: Mask, errors: Floats) -> Records:
    """`signals` is the window without holes, and `errors` the forecast's mean error in it."""
    fit, track, sigma, latest = (
        sensors["fit"],
        sensors["track"],
        sensors["fit"]["sigma"],
        signals[-1],
    )
    steps = np.abs(np.diff(signals, axis=0)) * good[1:]
    errors = (
        np.maximum(OPTIMISM * errors, 0.5 * steps.sum(axis=0) / good.sum(axis=0).clip(1))
        + 1e-5 * sigma
    )
    sensors["track"] = sensors["episode"] = sensors["jump"] = sensors["trail"] = 0
    fit["modelled"], fit["unit"], sensors["smoothed"] = True, errors, fit["baseline"]
    track["past"] = track["anchor"]["value"] = sensors["signal"]["last"] = latest
    trail = sensors["trail"]
    trail["odds"] = -np.inf
    trail["value"] = trail["level"] = latest
    trail["values"] = trail["levels"] = latest[:, None, None]
    track["age"], track["volatility"] = sensors["signal"]["silence"], errors
    track["usual_zigzag"], track["peak_zigzag"] = errors / 2, 3 * errors
    track["level_error"] = trail["widest"] = sigma / 2
    track["usual_scale"] = np.sqrt(errors * sigma / 2)
    blends = track["blends"]
    blends["weights"], blends["reach"], blends["count"] = WEIGHTS, REACHES, FEWEST
    blends["error"] = np.geomspace(errors, np.maximum(errors, 0.6 * sigma), AGES).T
    blends["held_error"] = np.geomspace(errors, np.maximum(errors, sigma), AGES).T
    cycle = sensors["cycle"]
    cycle["blend"], cycle["expected"], track["anchor"]["off_cycle"] = (
        0,
        fit["centre"],
        latest - fit["centre"],
    )
    cycle["blend"]["weights"], cycle["blend"]["count"] = CYCLE_WEIGHTS, FEWEST
    cycle["blend"]["error"] = 0.8 * sigma
    track["surprises"]["counts"] = track["scaled_surprises"]["counts"] = _student_counts(1.0)
    track["residuals"]["counts"] = _student_counts((sigma / errors / 2)[:, None])
    for tail in ("surprises", "scaled_surprises", "residuals"):
        track[tail]["total"] = 0  # until the step has fitted it
    return sensors


def _student_counts(scale: Floats | float) -> Floats:
    """A histogram of sizes whose tail falls as that of Student's law with four degrees."""
    return -PRIOR_COUNT * np.diff((1 + (EDGES / scale) ** 2 / 2.5) ** -2)
