"""How rare a size is for one sensor: counted where there are counts, and Pareto beyond.

This is the peaks-over-threshold method with Hill's estimator. Sizes are in the tail's own unit.
"""

import math

import numpy as np

from streamfilter.base.jit import inline
from streamfilter.filter.state import TAIL_BINS, Tail

OCTAVE = 4  # bins
SMALLEST = 2.0**-6
PEAKS, PEAK_SHARE = 20.0, 0.05  # the law is fitted to so many sizes, or this share if that is fewer
FARTHEST_PEAK = 6.0  # bins beyond the knee: one wild size must not flatten the law
PRIOR_PEAKS, PRIOR_EXCESS = 3.0, 1.3  # made-up peaks, and their bins beyond the knee
PRIOR_COUNT = 40.0
NEARBY = (-1, 6)  # the bins around a size, whose counts make it as common as they are


@inline
def place(size: float) -> float:
    """The bin, with its fraction. A float's bits are its logarithm, linear within each octave."""
    bits = np.float64(size / SMALLEST if size > SMALLEST else 1.0).view(np.int64)
    return bits * (OCTAVE / 2.0**52) - 1023.0 * OCTAVE


@inline
def count(tail: Tail, size: float, weight: float) -> None:
    tail.counts[min(int(place(size)), TAIL_BINS - 1)] += weight


@inline
def surprisal(tail: Tail, size: float) -> float:
    """Minus the log share of sizes that are as large."""
    at = place(size)
    first = min(int(at), TAIL_BINS - 1)
    if at < tail.knee:
        larger = tail.counts[first] * (first + 1 - at)
        for n in range(first + 1, TAIL_BINS):
            larger += tail.counts[n]
        return -math.log(max(min(larger / tail.total, 1.0), tail.share))
    nearby = 0.0
    for n in range(max(first + NEARBY[0], int(tail.knee) + 1), min(first + NEARBY[1], TAIL_BINS)):
        nearby += tail.counts[n]
    law = tail.share * math.exp(-tail.decay * (at - tail.knee))
    return -math.log(max(law, nearby / 2 / tail.total, 1e-20))


@inline
def refit(tail: Tail, keep: float) -> None:
    """Let the counts fade, and fit the law anew."""
    total = 0.0
    for n in range(TAIL_BINS):
        tail.counts[n] *= keep
        total += tail.counts[n]
    tail.total = total = max(total, 1.0)
    peaks, larger, n = min(PEAKS, PEAK_SHARE * total), 0.0, TAIL_BINS - 1
    while n > 0 and larger + tail.counts[n] < peaks:
        larger += tail.counts[n]
        n -= 1
    tail.knee = n + 1 - min((peaks - larger) / (tail.counts[n] + 1e-9), 1.0)
    excess = (peaks - larger) * (n + 1 - tail.knee) / 2
    for m in range(n + 1, TAIL_BINS):
        excess += tail.counts[m] * min(m + 0.5 - tail.knee, FARTHEST_PEAK)
    tail.share, tail.decay = (
        peaks / total,
        (peaks + PRIOR_PEAKS) / (excess + PRIOR_PEAKS * PRIOR_EXCESS),
    )
    tail.large = SMALLEST * 2.0 ** (tail.knee / OCTAVE)
