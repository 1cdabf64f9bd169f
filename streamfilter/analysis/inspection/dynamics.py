"""One sensor's course through time, as fuzzy rules identified on the model's window."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from streamfilter.analysis import plots
from streamfilter.analysis.document import Block, Heading, Picture, Table
from streamfilter.base.arrays import Floats
from streamfilter.base.words import listed, percent
from streamfilter.models.formula import figure, give_or_take
from streamfilter.models.local import best_predictors
from streamfilter.models.narx import Narx
from streamfilter.models.student import StudentMixture

ROWS_A_RULE, MOST_RULES = 200, 4
HELD_OUT = 0.25


def describe_dynamics(sensor: str, names: Sequence[str], rows: Floats) -> Iterator[Block]:
    """Rules for the sensor from its last reading and the present readings of a few others."""
    yield Heading(f"How {sensor} moves")
    series, split = rows[:, names.index(sensor)], int(len(rows) * (1 - HELD_OUT))
    known, tested = (part[np.isfinite(part)] for part in np.split(series, [split]))
    if len(known) < 50 or len(tested) < 10 or np.ptp(known) == 0:
        yield "The window has too few different readings of it to tell."
        return
    chosen = _inputs(rows[:split], names.index(sensor))
    inputs = rows[:, chosen] if chosen else None
    training, test = (None, None) if inputs is None else np.split(inputs, [split])
    count = int(np.clip(len(known) // ROWS_A_RULE, 1, MOST_RULES))
    model = Narx(count, delay=0, random_state=0).fit(series[:split], training)

    regressors = model.regressors(sensor, [names[c] for c in chosen])
    yield (
        "These local linear models were identified on the older three quarters of the window. "
        "A prediction blends them, each by how well its condition holds."
    )
    lines = []
    for share, rule in zip(model.mixture.weights, model.rules(), strict=True):
        ranges = zip(regressors, rule.middle, rule.reach, strict=True)
        condition = listed([f"{name} is {give_or_take(x, reach)}" for name, x, reach in ranges])
        outcome = f"{sensor}(t) = {rule.outcome(regressors)}, ± {figure(rule.noise)}"
        lines += [(percent(share), "if", condition), ("", "then", outcome)]
    yield Table(("share", "", "rule"), "><<", lines)

    measured = series[split:]
    predictions = {
        "one step ahead": model.predict(series, inputs)[split:],
        "free run": model.simulate(tested[0], test, steps=len(measured)),
    }
    rivals = predictions | {"its last reading": series[split - 1 : -1]}
    step, free, held = (figure(float(np.nanmean(abs(x - measured))), 3) for x in rivals.values())
    yield (
        f"On the newest quarter, the mean error is {step} one step ahead, and {free} in a "
        f"free run that never sees the sensor again. Repeating its last reading gives {held}."
    )
    yield Picture("The newest quarter.", partial(plots.traces, sensor, measured, predictions))


def _inputs(rows: Floats, output: int) -> list[int]:
    """The column that says most of the output, and one more if it adds to the last reading."""
    read = np.flatnonzero(np.isfinite(rows[1:]).any(axis=0)).tolist()
    patterns = np.column_stack([rows[1:, read], rows[:-1, output]])
    scale = StudentMixture(1).fit(patterns).scales_[0]
    target, lag = read.index(output), len(read)
    closest = best_predictors(scale, target, without=[lag], most=1)
    chosen = best_predictors(scale, target, first=[lag, *closest], gain=0.02)
    return [read[c] for c in chosen[1:]]
