"""Runs of marked rows, found block by block. Only the heaviest are remembered."""

import numpy as np
from numpy.typing import NDArray

from streamfilter.base.arrays import Floats, Ints

Runs = NDArray[np.void]
RUN = np.dtype(
    [
        ("stream", np.int64),
        ("column", np.int64),
        ("start", np.int64),
        ("stop", np.int64),
        ("weight", np.float64),  # summed over the run
        ("peak", np.float64),  # the greatest weight of one row
        ("peak_row", np.int64),
    ]
)


class RunFinder:
    """Counts the runs in each column, and keeps the `keep` heaviest of all streams.

    A run carries on over up to `bridge` unmarked rows.
    """

    def __init__(self, keep: int, bridge: int = 0) -> None:
        self.keep, self.bridge = keep, bridge
        self.count = 0
        self.heaviest: Runs = np.empty(0, RUN)
        self._open: Runs = np.empty(0, RUN)

    @property
    def unlisted(self) -> int:
        return self.count - len(self.heaviest)

    def add(self, stream: int, rows: Ints, columns: Ints | int, weights: Floats, stop: int) -> None:
        """Take the marks, in order of row, of the stream's next rows up to `stop`."""
        marks = np.empty(len(rows), RUN)
        for name, values in zip(
            RUN.names or (), (stream, columns, rows, rows + 1, weights, weights, rows), strict=True
        ):
            marks[name] = values
        runs = self._join(np.concatenate([self._open, marks]))
        may_go_on = runs["stop"] + self.bridge >= stop
        self._open = runs[may_go_on]
        self._close(runs[~may_go_on])

    def end_stream(self) -> None:
        self._close(self._open)
        self._open = self._open[:0]

    def _close(self, runs: Runs) -> None:
        self.count += len(runs)
        if len(runs):
            both = np.concatenate([self.heaviest, runs])
            self.heaviest = both[np.argsort(-both["weight"], kind="stable")[: self.keep]]

    def _join(self, parts: Runs) -> Runs:
        if not len(parts):
            return parts
        parts = parts[np.argsort(parts["column"], kind="stable")]
        apart = parts["start"][1:] > parts["stop"][:-1] + self.bridge
        begins = np.append(True, apart | (np.diff(parts["column"]) != 0))
        firsts, run = np.flatnonzero(begins), begins.cumsum() - 1
        runs = parts[firsts]
        runs["stop"] = np.maximum.reduceat(parts["stop"], firsts)
        runs["weight"] = np.add.reduceat(parts["weight"], firsts)
        runs["peak"] = np.maximum.reduceat(parts["peak"], firsts)
        at_peak = np.where(
            parts["peak"] == runs["peak"][run], parts["peak_row"], parts["stop"].max()
        )
        runs["peak_row"] = np.minimum.reduceat(at_peak, firsts)
        return runs
