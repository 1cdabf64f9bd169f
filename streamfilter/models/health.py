"""Maintenance indicators for each sensor, from its flags (Obele et al. 2024, section 6).

All durations are in records. An incident is any run of bad readings; a failure is one that lasts.
"""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.verdicts import Cause, Flag
from streamfilter.models.bayes import NormalGamma

LASTING = 5  # the bad readings in a row that make a failure
FEWEST_PERIODS = 4
RECENT_PERIODS = 36  # the forecast looks no further back
TREND_PRECISION = 0.3  # the prior on the trend is N(0, σ² / this²) over the whole history


def bad_readings(flag: Codes, cause: Codes) -> Mask:
    """Every flagged reading, but for those that were kept as merely unusual."""
    return (flag > Flag.SUSPECT) | ((flag == Flag.SUSPECT) & (cause != Cause.UNUSUAL))


class Indicators:
    """Running indicators, an entry for each sensor. How the rows are batched changes nothing."""

    def __init__(self, lasting: int = LASTING) -> None:
        self.lasting = lasting
        self._counts = np.zeros((6, 0), np.int64)
        self._widen(0)

    def _widen(self, sensors: int) -> None:
        self._counts = np.pad(self._counts, [(0, 0), (0, sensors - self._counts.shape[1])])
        self.records, self.downtime, self.incidents, self.failures = self._counts[:4]
        self.failed_time = self._counts[4]  # the part of the downtime that lies in failures
        self.down_for = self._counts[5]  # the length of the incident now open, or 0

    def keep(self, sensors: Mask) -> None:
        """Drop the other sensors' entries."""
        self._counts = self._counts[:, sensors[: self._counts.shape[1]]]
        self._widen(self._counts.shape[1])

    def add(self, bad: Mask) -> None:
        """Count the next rows, [row, sensor]. Later batches may have more sensors, at the end."""
        rows, sensors = bad.shape
        if sensors > len(self.records):
            self._widen(sensors)
        self.records += rows
        if not bad.any():
            if rows:
                self.down_for[:] = 0
            return
        framed = np.zeros((sensors, rows + 2), bool)
        framed[:, 1:-1] = bad.T
        edges = np.flatnonzero(framed[:, 1:] != framed[:, :-1])
        sensor, first = np.divmod(edges[::2], rows + 1)
        added = edges[1::2] - edges[::2]
        before = np.where(first == 0, self.down_for[sensor], 0)
        length = before + added
        was, now = before >= self.lasting, length >= self.lasting
        news = added, before == 0, now & ~was, length * now - before * was
        for count, new in zip(self._counts[1:5], news, strict=True):
            np.add.at(count, sensor, new.astype(np.int64))
        still_open = first + added == rows
        self.down_for[:] = 0
        self.down_for[sensor[still_open]] = length[still_open]

    @property
    def mttr(self) -> Floats:
        """Mean time to repair: a failure's mean length, open ones included. NaN with none."""
        return self._per_failure(self.failed_time)

    @property
    def mtbf(self) -> Floats:
        """Mean time between failures: the time not spent in failures, for each. NaN with none."""
        return self._per_failure(self.records - self.failed_time)

    def _per_failure(self, time: Ints) -> Floats:
        return np.where(self.failures > 0, time / np.maximum(self.failures, 1), np.nan)


class Forecast(NamedTuple):
    """Each sensor's downtime in the next `period` records, with a predictive interval."""

    period: int
    expected: Floats
    low: Floats
    high: Floats


class DowntimeHistory(Indicators):
    """Indicators that also remember when the downtime fell, in bounded memory, to forecast it.

    It marks the running downtime every `stride` rows, and thins its marks as they pile up.
    """

    MARKS = 1024

    def __init__(self, lasting: int = LASTING, period: int | None = None) -> None:
        super().__init__(lasting)
        self.period = period  # name it here if it may be under a 32nd of all the rows
        self.rows = 0
        self._stride = 1
        self._marked = np.zeros(1, np.int64)
        self._marks = np.zeros((1, 0), np.int64)

    def add(self, bad: Mask) -> None:
        super().add(bad)
        start, self.rows = self.rows, self.rows + len(bad)
        span = min(self.rows, self.period * RECENT_PERIODS) if self.period else self.rows
        while span > self._stride * self.MARKS:
            self._stride *= 2
        due = np.arange(start // self._stride + 1, self.rows // self._stride + 1) * self._stride
        marks = np.zeros((len(self._marks) + len(due), len(self.records)), np.int64)
        marks[: len(self._marks), : self._marks.shape[1]] = self._marks
        marks[len(self._marks) :] = self.downtime
        if len(due):
            running = bad.cumsum(axis=0, dtype=np.int32)
            marks[len(self._marks) :, : bad.shape[1]] -= running[-1] - running[due - start - 1]
        marked = np.append(self._marked, due)
        kept = (marked % self._stride == 0) & (marked > self.rows - span - self._stride)
        self._marked, self._marks = marked[kept], marks[kept]

    def downtimes(self, period: int) -> Floats:
        """The downtime in each recent period, [period, sensor]. The last ends at the last row."""
        ends = self.rows - period * np.arange(min(self.rows // period, RECENT_PERIODS), -1, -1)
        marked, marks = np.append(self._marked, self.rows), np.vstack([self._marks, self.downtime])
        running = np.array([np.interp(ends, marked, column) for column in marks.T])
        return np.diff(running.reshape(-1, len(ends)).T, axis=0)

    def forecast(self, period: int | None = None, level: float = 0.95) -> Forecast | None:
        """The next period, by default a twelfth of the rows so far. None with too few periods."""
        period = period or self.period or max(self.rows // 12, 1)
        history = self.downtimes(period)
        if len(history) < FEWEST_PERIODS:
            return None
        forecasts = np.array([forecast(downtime, level) for downtime in history.T]).reshape(-1, 3)
        expected, low, high = forecasts.T.clip(0, period)
        # A failure that is still open may last as long again, or for good.
        failing = self.down_for >= self.lasting
        expected = np.maximum(expected, failing * np.minimum(self.down_for, period))
        return Forecast(period, expected, low, np.where(failing, period, high))


def forecast(downtime: Floats, level: float = 0.95) -> tuple[float, float, float]:
    """The next value of a series of downtimes, and its interval, by regression on time.

    Downtime is skewed and often zero. So the interval is made for its square root, and reaches
    at least as high as the same share of past periods did.
    """
    n = len(downtime)
    design = np.column_stack([np.ones(n + 1), (np.arange(n + 1) - (n - 1) / 2) / n])
    past, coming = design[:-1], design[-1:]
    prior = NormalGamma(np.zeros(2), np.diag([0.0, TREND_PRECISION]), squares=1.0, dof=0.0)
    trend = prior.update(past, downtime).credible(coming).value[0]
    expected = max(trend, downtime.mean() / 2)  # one early failure is no trend towards none
    roots = prior.update(past, np.sqrt(downtime)).predictive(coming).interval(level)
    low, high = np.ravel(roots).clip(0) ** 2
    high = np.ceil(max(high, np.quantile(downtime, level, method="higher")))
    return float(np.clip(expected, np.floor(low), high)), float(np.floor(low)), float(high)
