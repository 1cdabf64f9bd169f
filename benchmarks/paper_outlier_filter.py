"""Pecherková and Nagy's experiments, on traffic counts: python paper_outlier_filter.py COUNTS.csv

Each complete detector in turn gets 20 lone outliers and blocks at items 100 to 200 and 650 to 700
of 1,000, after 1,000 clean items of history. The fourth case is one block of 700 items.
"""

import sys

import numpy as np
import pandas as pd
from tabular import show

from streamfilter.base.rows import RowBatch
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter
from streamfilter.models.quasi_bayes import QuasiBayesFilter

ITEMS = 1000
BLOCKS = [(100, 200), (650, 700)]


def corrupt(clean, case, rng):
    """Big outliers are 100 times the mean count; small ones add 1 to 5 times its amplitude."""
    lone = [(t, t + 1) for t in rng.choice(np.r_[5:95, 205:645, 705:ITEMS], 20, replace=False)]
    dirty = clean.copy()
    for start, stop in [(150, 850)] if case == "very long block" else BLOCKS + lone:
        big = case == "all big" or (case == "big, then small" and start < ITEMS / 2)
        size = 100 * clean.mean() if big else rng.uniform(1, 5) * np.ptp(clean)
        dirty[ITEMS + start : ITEMS + stop] += round(size)
    return dirty


def autoregression(series):
    slope, intercept = np.polyfit(series[:-1], series[1:], 1)
    return slope, intercept


def block_filter(dirty, others):
    """Standard filter 1: find a block by its borders, and fill it from both sides. Not causal."""
    slope, intercept = autoregression(dirty[:ITEMS])
    mean, jumps = intercept / (1 - slope), np.diff(dirty)
    limit = 6 * jumps[:ITEMS].std()
    out, start = dirty.copy(), None
    for t in np.flatnonzero(np.abs(jumps) > limit) + 1:
        if start is None:
            start = t if t >= ITEMS and abs(dirty[t] - mean) > np.ptp(dirty[:ITEMS]) / 2 else None
        elif abs(dirty[t] - dirty[start - 1]) < abs(dirty[start] - dirty[start - 1]) / 2:
            age = np.arange(1, t - start + 1)
            forwards = slope**age * (dirty[start - 1] - mean)
            backwards = slope ** age[::-1] * (dirty[t] - mean)
            out[start:t] = mean + (age[::-1] * forwards + age * backwards) / (len(age) + 1)
            start = None
    return out


def median_filter(dirty, others):
    """Standard filter 2: the median of the last 200 items replaces those over 3 σ from it."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(dirty, (199, 0), "edge"), 200)
    median = np.median(windows, axis=1)
    sigma = 1.4826 * np.median(np.abs(windows - median[:, None]), axis=1)
    return np.where(np.abs(dirty - median) > 3 * sigma, median, dirty)


def quasi_bayes(dirty, others):
    return QuasiBayesFilter(dirty[:ITEMS]).process(dirty).value


def default_with_neighbours(dirty, others, mode="repair"):
    rows = np.column_stack([dirty, others])
    stream = Filter(FilterSettings(mode=mode))
    stream.add_sensors(map(str, range(rows.shape[1])))
    return stream.process(RowBatch.untimed(rows)).value[:, 0]


def default_alone(dirty, others):
    return default_with_neighbours(dirty, others[:, :0])


def reconciled_with_neighbours(dirty, others):
    return default_with_neighbours(dirty, others, "reconcile")


def prediction_error(filtered, clean):
    """The paper's PE: how well an autoregression on the filtered items predicts the true ones."""
    slope, intercept = autoregression(filtered)
    return np.sqrt(np.mean((clean[1:] - intercept - slope * filtered[:-1]) ** 2) / clean.var())


def main(path):
    counts = pd.read_csv(path).select_dtypes("number").iloc[: 2 * ITEMS].dropna(axis=1)
    counts = counts.to_numpy(float)
    filters = quasi_bayes, block_filter, median_filter, default_alone, default_with_neighbours
    filters, results = (*filters, reconciled_with_neighbours), []
    for case in "all big", "all small", "big, then small", "very long block":
        for c, clean in enumerate(counts.T):
            dirty = corrupt(clean, case, np.random.default_rng(c))
            bad = (dirty != clean)[ITEMS:]
            for method in filters:
                filtered = method(dirty, np.delete(counts, c, axis=1))[ITEMS:]
                changed = filtered != dirty[ITEMS:]
                error = prediction_error(filtered, clean[ITEMS:])
                shares = 100 * changed[bad].mean(), 100 * changed[~bad].mean()
                results.append((case, method.__name__, error, *shares))
    table = pd.DataFrame(results, columns=["case", "filter", "PE", "caught %", "good changed %"])
    print(f"Means over {counts.shape[1]} detectors")
    show(table.columns, table.groupby(["case", "filter"], sort=False).mean().reset_index().values)
    floor = np.mean([prediction_error(clean, clean) for clean in counts[ITEMS:].T])
    print(f"PE with no outliers at all: {floor:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
