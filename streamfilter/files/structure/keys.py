"""Find the columns that name each row's series, such as a tag or a station."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from streamfilter.base.arrays import Floats, Ints

MOST_CANDIDATES = 12
FEW_VALUES = 5  # a column with no more is a quality code or a switch


class Series:
    """The rows of a sample, grouped by some columns."""

    def __init__(self, names: tuple[str, ...], codes: Sequence[Ints]) -> None:
        self.names = names
        self.of_row = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
        self._order = np.argsort(self.of_row, kind="stable")
        self._same = np.diff(self.of_row[self._order]) == 0

    def steps(self, column: Floats) -> Floats:
        """The changes from each row to the next of its series."""
        steps = np.diff(column[self._order])[self._same]
        return steps[~np.isnan(steps)]

    def separates(self, column: Floats) -> bool:
        """Whether a column moves far less within a series than from one series to another."""
        across = np.diff(column)[np.diff(self.of_row) != 0]
        within, across = abs(self.steps(column)), abs(across[~np.isnan(across)])
        return bool(len(within) and len(across) and np.median(within) * 4 < np.median(across))

    def readings(self, numbers: Mapping[str, Floats]) -> list[str]:
        """The columns that are measured, rather than describing a series or a reading."""
        varying = [n for n in numbers if n not in self.names and self.steps(numbers[n]).any()]
        rich = [n for n in varying if len(np.unique(numbers[n])) > FEW_VALUES]
        return rich or varying


def find_series(
    times: Floats, labels: Mapping[str, Ints], texts: set[str], numbers: Mapping[str, Floats]
) -> Series | None:
    """The first one or two of `labels` within which time runs one way, where it otherwise does not.

    Where each row has its own irregular stamp, a column of `texts` counts that keeps changing, and
    with it the readings.
    """
    steps = np.diff(times)
    steps = steps[~np.isnan(steps)]
    if len(steps) < 5:
        return None
    moments, shared = len(np.unique(times, equal_nan=False)), shares_times(times)
    ordered, regular = _one_way(steps) == 1, np.mean(abs(steps - np.median(steps)) < 0.1 * steps)
    if ordered and regular > 0.9:
        return None
    recurring = [n for n in labels if 0 < labels[n].max() < len(times) / 2][:MOST_CANDIDATES]
    for names in (*combinations(recurring, 1), *combinations(recurring, 2)):
        series = Series(names, [labels[name] for name in names])
        within, changes = series.steps(times), np.diff(series.of_row) != 0
        if len(within) < len(times) / 2 or _one_way(within) < 0.98:
            continue
        if not texts >= {*names} and len(times) < 0.3 * (series.of_row.max() + 1) * moments:
            continue  # a station is there most of the time, and a sensor's whole number is not
        back = np.diff(times)[changes] * np.median(within) < 0  # one series after another
        in_turn = texts >= {*names} and changes.mean() > 0.3
        if shared or (texts >= {*names} and back.mean() > 0.5):
            return series
        if in_turn and any(series.separates(numbers[name]) for name in series.readings(numbers)):
            return series
    return None


def shares_times(times: Floats) -> bool:
    return len(np.unique(times, equal_nan=False)) <= 0.7 * len(times)


def _one_way(steps: Floats) -> float:
    return float(max(np.mean(steps > 0), np.mean(steps < 0)))
