"""The rows from which models are refitted, and their correction in hindsight."""

from typing import NamedTuple

from streamfilter.base.arrays import Codes, Floats
from streamfilter.base.jit import inline
from streamfilter.filter.state import HINDSIGHT, Origin


class Window(NamedTuple):
    """Rings of rows by sensors, in the readings' units."""

    values: Floats  # the reading, or its estimate
    origins: Codes
    others: Floats  # of the latest rows: the estimate beside a reading, and the reverse


@inline
def revise(window: Window, rows: int, column: int, count: int, faulty: bool) -> None:
    """Change the verdict on a sensor's readings in the `count` rows before row `rows`."""
    values, origins, others = window
    was, now = Origin.READ.value, Origin.FAULTY.value
    for t in range(rows - min(count, rows, HINDSIGHT, len(values)), rows):
        row, recent = t % len(values), t % HINDSIGHT
        if origins[row, column] == (was if faulty else now):
            origins[row, column] = now if faulty else was
            value = values[row, column]
            values[row, column], others[recent, column] = others[recent, column], value
