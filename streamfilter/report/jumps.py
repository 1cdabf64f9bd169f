"""Where a stream's time jumps: a stretch with no rows, or a step back."""

import numpy as np

from streamfilter.base.arrays import Floats, Ints

JUMP = 10  # a jump is this many times the step that 9 in 10 rows stay within
MOST_JUMPS = 500


class JumpFinder:
    """Keeps a stream's longest steps in time, block by block."""

    def __init__(self) -> None:
        self._last = np.nan
        self._usual: list[float] = []
        self._rows, self._steps = np.empty(0, np.int64), np.empty(0)

    def add(self, start: int, times: Floats) -> None:
        rows = np.flatnonzero(~np.isnan(times))
        if not len(rows):
            return
        steps = np.nan_to_num(np.diff(times[rows], prepend=self._last))
        self._last = times[rows[-1]]
        if steps.any():
            self._usual.append(np.quantile(abs(steps[steps != 0]), 0.9, method="lower"))
        rows, steps = np.append(self._rows, start + rows), np.append(self._steps, steps)
        longest = np.argsort(-abs(steps), kind="stable")[:MOST_JUMPS]
        self._rows, self._steps = rows[longest], steps[longest]

    def found(self) -> tuple[Ints, Floats]:
        """The first row after each jump, in order, and the jump's seconds."""
        jumps = np.flatnonzero(abs(self._steps) > JUMP * np.median(self._usual or [np.inf]))
        jumps = jumps[self._rows[jumps].argsort()]
        return self._rows[jumps], self._steps[jumps]
