"""Split a wide stream into groups of sensors that move together, so that cost grows linearly."""

import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.filter.state import WIDTH

SMALLEST, LARGEST = 10, 20
ROWS = 400


def split(rows: Floats, alone: Mask) -> list[Ints]:
    """The columns of each group. Those that are `alone` come last, in a group each."""
    shared = np.flatnonzero(~alone)
    return [*(shared[part] for part in _cut(rows[:, shared])), *np.flatnonzero(alone)[:, None]]


def _cut(rows: Floats) -> list[Ints]:
    """Chain the columns by correlation, and cut the chain at its weakest links."""
    if rows.shape[1] <= WIDTH:
        return [np.arange(rows.shape[1])] if rows.size else []
    chain, links = _chain(_correlations(rows))
    cuts = [0]
    while len(chain) - cuts[-1] > LARGEST:
        first, last = cuts[-1] + SMALLEST, min(cuts[-1] + LARGEST, len(chain) - SMALLEST)
        cuts.append(first + int(links[first : last + 1].argmin()))
    return [np.sort(group) for group in np.split(chain, cuts[1:])]


def _correlations(rows: Floats) -> Floats:
    """Correlations of changes over a few records, which chance trends do not fake."""
    changes = np.diff(rows[:: max(len(rows) // ROWS, 2)], axis=0).clip(-4, 4).astype(np.float32)
    changes /= np.linalg.norm(changes, axis=0) + 1e-9
    correlations = changes.T @ changes
    return np.abs(correlations, out=correlations)


def _chain(correlations: Floats) -> tuple[Ints, Floats]:
    """Next comes the column most like the last few. Returns the order, and each link's strength."""
    count = len(correlations)
    chain, links, pull = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    for n in range(1, count):
        pull = 0.7 * pull + correlations[chain[n - 1]]
        pull[chain[n - 1]] = -np.inf
        chain[n] = pull.argmax()
        links[n] = pull[chain[n]]
    return chain, links
