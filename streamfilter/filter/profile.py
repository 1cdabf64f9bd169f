"""What each sensor is like on its own, as far as a window shows.

The tuples' fields are named as in the step's state.
"""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Mask
from streamfilter.base.verdicts import Role
from streamfilter.filter.step.evidence import DENSITY_SPAN
from streamfilter.filter.step.state import BINS, RESTS, Records

FEWEST_READINGS = 30
RISES_A_FALL = 30  # more than this make a counter
TAIL = 0.003  # the share of readings beyond each end of the usual range
FARTHEST = 30.0  # in σ
ROOM = 2.9  # in spreads, for a course that amounts to one independent value
BLOCK = 16  # records: the smoothing of the monitor


class Scaling(NamedTuple):
    """The units that a model works in."""

    centre: Floats
    sigma: Floats
    density: Floats


class Ranges(NamedTuple):
    """Where each sensor has been, in its own units."""

    low: Floats
    high: Floats
    usual_low: Floats
    usual_high: Floats


class Ground(NamedTuple):
    """Where each sensor's smoothed reading raises no alarm."""

    watch_centre: Floats
    watch_spread: Floats


class Profile(NamedTuple):
    scaling: Scaling
    ranges: Ranges
    ground: Ground
    scaled: Floats  # the window in σ


def roles(sensors: Records, good: Mask) -> Codes:
    codes = np.where(sensors["fractional"], 2, RESTS)
    rising = sensors["rises"] > RISES_A_FALL * sensors["falls"] + RESTS
    return np.select(
        [good.sum(axis=0) < FEWEST_READINGS, sensors["distinct"] <= codes, rising],
        [Role.LEARNING, Role.STATE, Role.COUNTER],
        Role.SENSOR,
    ).astype(np.uint8)


def measure(sensors: Records, rows: Floats, good: Mask) -> Profile:
    """σ falls only slowly, lest a quiet spell make every move look huge."""
    counts, columns = good.sum(axis=0), np.arange(rows.shape[1])
    ordered = np.where(good, rows, np.nan).T.copy()
    ordered.sort()
    beyond = np.maximum(TAIL * counts, 1).astype(int)
    ranks = np.array([0 * counts, counts - 1, beyond, counts - 1 - beyond])
    _, _, low, high = ends = ordered[columns, ranks]
    tamed = np.fmax(ordered.clip(max=high[:, None]) - low[:, None], 0)
    mean = tamed.sum(axis=1) / counts
    sigma = np.sqrt(np.maximum(np.einsum("ij,ij->i", tamed, tamed) / counts - mean**2, 0))
    moved = np.isfinite(sensors["resolution"])
    least = np.where(moved, 0.5 * sensors["resolution"], 1e-3 * np.where(low, np.abs(low), 1))
    centre, sigma = low + mean, np.maximum(np.maximum(sigma, least), 0.95 * sensors["sigma"])
    sigma = sigma.clip(min=1e-100)

    scaled = standardise(rows, centre, sigma)
    middle, spread = _course(scaled)
    ends[:2] = ends[:2].clip(sensors["low"], sensors["high"])
    ground = Ground(centre + sigma * middle, sigma * spread)
    return Profile(Scaling(centre, sigma, _densities(scaled[::2])), Ranges(*ends), ground, scaled)


def standardise(rows: Floats, centre: Floats, sigma: Floats) -> Floats:
    """In σ from the centre, with the last known value in each hole."""
    scaled = ((rows - centre) / sigma).clip(-FARTHEST, FARTHEST)
    for column in np.flatnonzero(np.isnan(scaled.sum(axis=0))):
        known = np.flatnonzero(~np.isnan(scaled[:, column]))
        latest = np.searchsorted(known, np.arange(len(rows)), "right") - 1
        scaled[:, column] = scaled[known[latest.clip(0)], column] if len(known) else 0.0
    return scaled


def _densities(scaled: Floats) -> Floats:
    """Each column's histogram, as shares."""
    count, size = scaled.shape
    bins = (scaled * (BINS / DENSITY_SPAN) + BINS / 2).clip(0, BINS - 1).astype(np.intp)
    tallies = np.bincount((bins + BINS * np.arange(size)).ravel(), minlength=BINS * size)
    return tallies.reshape(size, BINS) / count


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
