"""What the filter is given: consecutive rows of one stream, however they were encoded."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats, Mask, Signs


class RowBatch(NamedTuple):
    """`times` has an entry a row. The others are rows by sensors, or None where none is set."""

    times: Floats  # seconds since 1970; NaN where a row has no usable stamp
    values: Floats  # NaN is a gap
    held: Mask | None = None  # left unchanged by a source that reports by exception: not stuck
    censored: Signs | None = None  # -1 where the cell said `<value`, and +1 for `>value`

    @classmethod
    def untimed(cls, values: Floats, held: Mask | None = None) -> "RowBatch":
        return cls(np.full(len(values), np.nan), values, held)
