"""Verdicts that wait for later rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Verdicts
from streamfilter.filter.filter import Filter

FILE_ROWS, MOST_ROWS = 2000, 10_000  # held in a finished file, and at most for a duration


class LookAhead:
    """Holds a filter's verdicts until later rows have had their say.

    With neither `records` nor `seconds`, the rows are those of a finished file. Verdicts have the
    filter's present columns: in rows from before a sensor was added, it is unflagged and NaN.
    """

    def __init__(self, filter: Filter, records: int | None, seconds: float | None = None) -> None:
        self.filter, self.seconds = filter, seconds
        self.records = (MOST_ROWS if seconds else FILE_ROWS) if records is None else records
        self._verdicts, self._times = Verdicts.empty(0, 0), np.empty(0)

    @property
    def held(self) -> int:
        return len(self._times)

    def process(self, rows: RowBatch) -> Verdicts:
        """The final verdicts of the oldest rows. Which are out never depends on batch sizes."""
        new = self.filter.process(rows)
        self._verdicts = Verdicts._make(map(np.concatenate, zip(self._widened(), new, strict=True)))
        self._times = np.append(self._times, rows.times)
        due = max(self.held - self.records, 0)
        if self.seconds:  # only steps forward count, and a row without a time ends the wait
            steps = np.nan_to_num(np.diff(self._times), nan=self.seconds).clip(0, self.seconds)
            due = max(due, int((steps[::-1].cumsum() >= self.seconds).sum()))
        return self._take(due)

    def flush(self) -> Verdicts:
        """All that are still held. The stream may go on afterwards."""
        return self._take(self.held)

    def remove_sensors(self, names: Iterable[str]) -> None:
        gone = set(names)
        kept = np.array([name not in gone for name in self.filter.sensors], bool)
        self._verdicts = Verdicts._make(f[:, kept] if f.ndim > 1 else f for f in self._widened())
        self.filter.remove_sensors(gone)

    def state(self) -> Any:
        return {"verdicts": self._verdicts._asdict(), "times": self._times}

    def restore(self, state: Any) -> None:
        """Carry on from `state`, with the same filter and delay."""
        self._verdicts, self._times = Verdicts(**state["verdicts"]), state["times"]

    def _take(self, count: int) -> Verdicts:
        held = self._widened()
        self._verdicts = Verdicts._make(field[count:] for field in held)
        self._times = self._times[count:]
        return Verdicts._make(field[:count].copy() for field in held)

    def _widened(self) -> Verdicts:
        if not (new := len(self.filter.sensors) - self._verdicts.flag.shape[1]):
            return self._verdicts
        return Verdicts._make(
            np.pad(f, ((0, 0), (0, new)), constant_values=np.nan if f.dtype == float else 0)
            if f.ndim > 1
            else f
            for f in self._verdicts
        )
