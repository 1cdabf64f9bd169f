"""The ring of recent rows that refits learn from. It is corrected in hindsight; output never is."""

from typing import NamedTuple

from streamfilter.base.arrays import Codes, Floats
from streamfilter.base.jit import part
from streamfilter.filter.step.state import ABSENT, FAULTY, GOOD, HINDSIGHT


class Window(NamedTuple):
    """Row number n is at n modulo an array's length."""

    values: Floats  # cleaned
    states: Codes
    others: Floats  # the estimate of a good reading, or the reading behind an estimate


@part
def revise(window: Window, rows: int, column: int, length: int, faulty: bool) -> None:
    """Overrule the verdicts on one sensor in the last `length` of `rows` rows."""
    state = FAULTY if faulty else GOOD
    for row in range(rows - min(length, rows, HINDSIGHT, len(window.values)), rows):
        at, other = row % len(window.values), row % HINDSIGHT
        if window.states[at, column] != state and window.states[at, column] != ABSENT:
            value = window.values[at, column]
            window.values[at, column] = window.others[other, column]
            window.others[other, column], window.states[at, column] = value, state
