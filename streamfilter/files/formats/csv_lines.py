"""Lay columns of text out as lines. An empty cell costs next to nothing.

Row r of a column has the text `data[offsets[i]:offsets[i + 1]]`, for r = rows[k] and i = picks[k].
"""

import numpy as np
from numpy.typing import NDArray

from streamfilter.base.arrays import Codes, Ints
from streamfilter.base.jit import kernel


@kernel
def measure(lengths: Ints, rows: Ints, picks: Ints, offsets: NDArray[np.int32]) -> None:
    """Add a column's bytes to each line's length."""
    for k in range(len(rows)):
        pick = np.uint64(picks[k])  # unsigned indices need no check for wrapping round
        lengths[np.uint64(rows[k])] += offsets[pick + np.uint64(1)] - offsets[pick]


@kernel
def place(
    lines: Codes, cursors: Ints, rows: Ints, picks: Ints, offsets: NDArray[np.int32], data: Codes
) -> None:
    """Copy a column's cells to their lines' cursors, and move those on."""
    for k in range(len(rows)):
        row, pick = np.uint64(rows[k]), np.uint64(picks[k])
        start, stop = np.uint64(offsets[pick]), np.uint64(offsets[pick + np.uint64(1)])
        at = np.uint64(cursors[row])
        for i in range(stop - start):
            lines[at + i] = data[start + i]
        cursors[row] = at + stop - start
