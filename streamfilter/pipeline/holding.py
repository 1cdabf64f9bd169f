"""Report by exception: a sensor's silence means that its value has not changed."""

from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Mask, Signs

HOLD = 7 * 86_400.0  # seconds: a tag may rest for a night, or a long weekend
FEWEST_ROWS = 100  # unless an age is set, a value also holds for this many rows


class Holder:
    """Each sensor's last report: its value, time and row, and its side if it was a bound."""

    def __init__(self, age: float | None) -> None:
        self.age, self.least = (HOLD, FEWEST_ROWS) if age is None else (age, 0)
        self.last = np.empty((4, 0))
        self.rows = 0

    def fill(
        self, values: Floats, silent: Mask, times: Floats, censored: Signs | None
    ) -> tuple[Mask, Signs | None]:
        """Write held values into the silent cells, and say which they are. A bound stays one.

        A reported gap ends the hold. Without time stamps (NaN), values hold for good.
        """
        rows, width = values.shape
        last = np.full((4, width), np.nan)
        last[: len(self.last), : self.last.shape[1]] = self.last
        counts = self.rows + np.arange(rows)
        sides: Any = 0 if censored is None else censored
        reports = np.stack(np.broadcast_arrays(values, times[:, None], counts[:, None], sides))
        latest = np.maximum.accumulate(~silent * np.arange(1, rows + 1)[:, None])
        known = np.concatenate([last[:, None], reports], axis=1)[:, latest, np.arange(width)]
        stale = (reports[1] - known[1] > self.age) & (reports[2] - known[2] > self.least)
        held = silent & ~stale & ~np.isnan(known[0])
        values[held] = known[0][held]
        self.last, self.rows = known[:, -1].copy(), self.rows + rows
        sides = np.nan_to_num(known[3]).astype(np.int8)
        return held, sides if sides.any() else None
