"""What the filter says of a batch of rows. A code's word in the output is its lower-case name."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask

CODE, BOOL, INT = map(np.dtype, (np.uint8, np.bool_, np.int64))


class Status(IntEnum):
    WARMING_UP = 0
    OK = 1
    REPAIRED = 2
    EVENT = 3
    DOUBTFUL = 4
    NO_DATA = 5  # every sensor is absent


# From the least grave to the gravest, for whatever stands for several rows.
BY_SEVERITY = (
    Status.WARMING_UP,
    Status.OK,
    Status.DOUBTFUL,
    Status.NO_DATA,
    Status.REPAIRED,
    Status.EVENT,
)


class Flag(IntEnum):
    GOOD = 0
    SUSPECT = 1
    REPLACED = 2
    IMPUTED = 3
    MISSING = 4


class Cause(IntEnum):
    NONE = 0
    GAP = 1  # no reading
    RANGE = 2  # outside the declared range, or not finite
    SENTINEL = 3  # a code for "no reading"
    STUCK = 4
    SPIKE = 5
    OFFSET = 6
    NOISE = 7
    DRIFT = 8
    GAIN = 9  # a wrong gain or unit
    UNUSUAL = 10  # at odds with the model, but not shown to be a fault
    UNREADABLE = 11  # text or an object where a number belongs
    SOURCE = 12  # the source's own quality code
    LATE = 13  # arrived after its row was closed


class Role(IntEnum):
    """How a column behaves, as learned from its values."""

    LEARNING = 0  # too few readings so far; passed through
    SENSOR = 1
    STATE = 2  # a constant, a switch or a few codes: it predicts others, and is never replaced
    COUNTER = 3  # only ever rises: judged by its increments


class Verdicts(NamedTuple):
    """One entry a row, or one a row and sensor. `low` and `high` are NaN for good readings."""

    status: Codes
    anomaly: Mask
    p_value: Floats  # NaN while warming up
    regime: Ints  # -1 while warming up
    model: Ints  # counts the models that the stream has used; 0 while warming up
    value: Floats  # the reading itself if kept, else its estimate; NaN if missing
    flag: Codes
    cause: Codes
    low: Floats
    high: Floats
    estimate: Floats  # what would replace a reading that is kept but thought faulty; else NaN

    @classmethod
    def empty(cls, rows: int, sensors: int) -> "Verdicts":
        """Unset, but for `estimate`. A single record pays for this, so it is kept lean."""
        cells, new = (rows, sensors), np.empty
        estimate = new(cells)
        estimate.fill(np.nan)
        return cls._make(
            (
                *(new(rows, CODE), new(rows, BOOL), new(rows), new(rows, INT), new(rows, INT)),
                *(new(cells), new(cells, CODE), new(cells, CODE), new(cells), new(cells), estimate),
            )
        )
