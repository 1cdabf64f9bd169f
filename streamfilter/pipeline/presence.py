"""When each sensor was heard from, and so which ones are gone.

Only rows in which some sensor was heard count, so an outage of the whole stream retires none.
"""

from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.jit import kernel

FIRST_REVIEW, REVIEW_EVERY = 16, 1024  # rows
PATIENCE = 10  # a sensor may be absent for this many times as long as it was present,
LONG_ROWS, LONG_TIME = 10_000, 7 * 86_400.0  # but not for both of these
FIRST, LAST, TIME = range(3)


class Presence:
    """Reviews fall on fixed rows, so that the size of a batch changes nothing."""

    def __init__(self) -> None:
        self.rows = self.heard_rows = 0
        self.review_at = FIRST_REVIEW
        self.heard = np.empty((3, 0))  # by column: the first and last row, and the last time
        self.all_recur = True

    def widen(self, columns: int, known: bool = False) -> None:
        """`known` sensors come from a stored model: they count as having always been there."""
        new = np.full((3, columns - self.heard.shape[1]), np.nan)
        self.heard, self.all_recur = np.hstack([self.heard, new]), False
        if known:
            self.heard[FIRST], self.heard[LAST] = -np.inf, self.heard_rows

    def add(self, heard: Floats, times: Floats) -> Mask | None:
        """`heard` is NaN where a sensor was not. Returns the gaps of those heard only once."""
        once = None
        if not self.all_recur:
            first, last, _ = self.heard
            before = 1 * (first <= last) + (first < last)
            gaps = np.isnan(heard)
            once = gaps & (before + np.cumsum(~gaps, axis=0) == 1)
            self.all_recur = bool((before == 2).all())
        self.rows += len(times)
        self.heard_rows = _note(heard, times, self.heard, self.heard_rows)
        return once

    def review(self) -> tuple[Mask, Mask]:
        """The columns that are gone, and those that were heard only once."""
        self.review_at += min(3 * self.review_at, REVIEW_EVERY)
        first, last, time = self.heard
        now = np.fmax.reduce(time, initial=np.nan)
        time[np.isnan(time)] = now
        absent, once = self.heard_rows - 1 - last, first == last
        long = (absent >= LONG_ROWS) & ~(now - time < LONG_TIME)
        # One that joined later has recurred before, perhaps slowly.
        patience = np.where(once & (first > 0), LONG_ROWS, PATIENCE * (last - first + 1))
        return long | (absent > patience), once

    def state(self) -> list[Any]:
        return [self.rows, self.heard_rows, self.review_at, self.heard]

    def restore(self, state: list[Any]) -> None:
        self.rows, self.heard_rows, self.review_at, self.heard = state


@kernel
def _note(values: Floats, times: Floats, heard: Floats, row: int) -> int:
    for i in range(len(values)):
        any_heard = False
        for column in range(values.shape[1]):
            if not np.isnan(values[i, column]):
                any_heard, heard[LAST, column] = True, row
                if np.isnan(heard[FIRST, column]):
                    heard[FIRST, column] = row
                if not np.isnan(times[i]):
                    heard[TIME, column] = times[i]
        row += any_heard
    return row
