"""What each sensor's signal is like over a window. The tuples' fields are named as in `Fit`."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.filter.state import DENSITY_BINS

TAIL = 0.003  # the share of signals beyond each end of the usual range
FARTHEST = 30.0  # in σ
ROOM = 2.9  # in spreads, for a course that amounts to one independent value
BLOCK = 16  # records: the smoothing of the alarms
YOUNG = 500  # signals
OFTEN_ABSENT = 0.05  # of the window: the least that a cue must explain
EXPLAINED = 0.6  # and of the sensor's absences


class Scaling(NamedTuple):
    """The units that a model works in."""

    centre: Floats
    sigma: Floats


class Habits(NamedTuple):
    usual_low: Floats
    usual_high: Floats
    floor_share: Floats
    density: Floats


class Baseline(NamedTuple):
    baseline: Floats
    baseline_spread: Floats


class Cues(NamedTuple):
    cue: Ints
    cue_low: Floats
    cue_high: Floats


class Statistics(NamedTuple):
    scaling: Scaling
    habits: Habits
    baseline: Baseline
    ends: Floats  # the least and the greatest signal
    scaled: Floats  # the window in σ


def measure(rows: Floats, good: Mask, resolution: Floats) -> Statistics:
    counts, columns = good.sum(axis=0), np.arange(rows.shape[1])
    ordered = np.where(good, rows, np.nan).T.copy()
    ordered.sort()
    beyond = np.maximum(TAIL * counts, 1).astype(int)
    ranks = np.array([0 * counts, counts - 1, beyond, counts - 1 - beyond])
    _, _, low, high = ends = ordered[columns, ranks]
    tamed = np.fmax(ordered.clip(max=high[:, None]) - low[:, None], 0)
    mean = tamed.sum(axis=1) / counts
    sigma = np.sqrt(np.maximum(np.einsum("ij,ij->i", tamed, tamed) / counts - mean**2, 0))
    least = np.where(resolution < np.inf, resolution / 2, 1e-3 * np.where(low, np.abs(low), 1))
    centre, sigma = low + mean, np.maximum(sigma, least).clip(min=1e-100)

    scaled = standardise(rows, centre, sigma)
    middle, spread = _course(scaled)
    young = counts < min(len(rows) / 2, YOUNG)  # its course is mostly holes
    middle[young], spread[young] = 0.0, ROOM
    habits = Habits(
        low,
        high,
        (ordered <= low[:, None]).sum(axis=1) / counts,
        _densities(ordered, counts, low, high),
    )
    baseline = Baseline(centre + sigma * middle, sigma * spread)
    return Statistics(Scaling(centre, sigma), habits, baseline, ends[:2], scaled)


def _densities(ordered: Floats, counts: Ints, low: Floats, high: Floats) -> Floats:
    edges = np.linspace(low, high, DENSITY_BINS + 1).T[:, 1:-1]
    below = [np.searchsorted(signals, cuts) for signals, cuts in zip(ordered, edges, strict=True)]
    return np.diff(below, prepend=0, append=counts[:, None]) / counts[:, None]


def standardise(rows: Floats, centre: Floats, sigma: Floats) -> Floats:
    """In σ from the centre, with the last known value in each hole."""
    scaled = ((rows - centre) / sigma).clip(-FARTHEST, FARTHEST)
    for column in np.flatnonzero(np.isnan(scaled.sum(axis=0))):
        known = np.flatnonzero(~np.isnan(scaled[:, column]))
        latest = np.searchsorted(known, np.arange(len(rows)), "right") - 1
        scaled[:, column] = scaled[known[latest.clip(0)], column] if len(known) else 0.0
    return scaled


def cues(rows: Floats, good: Mask, absent: Mask) -> Cues:
    """For a sensor that falls silent again and again in one state of the process, as an inverter
    does at night: the column that shows this state, and its range while the sensor reports."""
    found = Cues(np.zeros(rows.shape[1], np.int64), *np.zeros((2, rows.shape[1])))
    for n in np.flatnonzero(absent.mean(axis=0) > OFTEN_ABSENT):
        seen = rows[good[:, n]]
        low, high = np.fmin.reduce(seen, initial=np.inf), np.fmax.reduce(seen, initial=-np.inf)
        unseen = ((rows < low) | (rows > high)) & good & absent[:, n, None]
        best = unseen.sum(axis=0).argmax()
        spells = len(np.unique(np.cumsum(good[:, n])[unseen[:, best]]))
        if spells > 1 and unseen[:, best].sum() > EXPLAINED * absent[:, n].sum():
            found.cue[n], found.cue_low[n], found.cue_high[n] = 1 + best, low[best], high[best]
    return found


def _course(scaled: Floats) -> tuple[Floats, Floats]:
    """The centre and spread of each column's smoothed course.

    A column that wanders slowly has shown little of its range, and is given more room. No
    place where it has already stayed is far enough out to raise an alarm.
    """
    sums = np.cumsum(scaled, axis=0)[:: BLOCK // 4]
    smooth = (sums[4:] - sums[:-4]) / BLOCK
    centre, spread = smooth.mean(axis=0), smooth.std(axis=0) + 0.05
    change = (((smooth[2:] - smooth[:-2]) ** 2).mean(axis=0) / (2 * spread**2)).clip(1e-3, 1)
    independent = np.maximum(len(scaled) / BLOCK * change / (2 - change), 0.3)
    widest = np.abs(smooth - centre).max(axis=0)
    return centre, np.maximum(spread * (1 + ROOM / independent), 0.3 * widest)
