"""Decoded rows on their way through the filter, and what the source adds to its verdicts."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct

from streamfilter.base.arrays import Codes, Floats, Mask
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.models.health import bad_readings

Encode = Callable[[Any, "Batch", Verdicts], None]  # the first argument is the stream


class Batch(Struct):
    """It carries its own way out, so its verdicts may come at any later time, and in parts."""

    ARRAYS: ClassVar = ("places", "raw", "unreadable", "grades", "not_due", "crowded")

    rows: RowBatch
    sensors: tuple[str, ...]
    encode: Encode
    stamps: Any  # as they were written; needed only by an observer
    places: Any  # of the rows, in the input of all streams
    raw: Floats  # the values, and also those that the source marked bad
    unreadable: Mask | None = None  # text or an object where a number belongs
    grades: Codes | None = None  # the source's opinion
    not_due: Mask | None = None  # no reading was to be expected, or it is in maintenance
    crowded: Mask | None = None  # the rows that had sensors past the limit

    def __getitem__(self, rows: slice) -> "Batch":
        def cut(field: Any) -> Any:
            return None if field is None else field[rows]

        arrays = (cut(getattr(self, name)) for name in ("stamps", *self.ARRAYS))
        return Batch(RowBatch._make(map(cut, self.rows)), self.sensors, self.encode, *arrays)

    def amend(self, verdicts: Verdicts) -> None:
        """Add what the filter cannot know."""
        flag, cause = verdicts.flag, verdicts.cause
        if self.unreadable is not None:
            flag[self.unreadable & (flag == Flag.GOOD)] = Flag.MISSING
            cause[self.unreadable] = Cause.UNREADABLE
        if self.grades is not None:
            bad = self.grades == Grade.BAD
            doubted = (self.grades == Grade.UNCERTAIN) & (flag == Flag.GOOD)
            flag[bad & (flag == Flag.IMPUTED) & ~np.isnan(self.raw)] = Flag.REPLACED
            flag[bad & (flag == Flag.GOOD)] = Flag.MISSING
            flag[doubted], cause[bad | doubted] = Flag.SUSPECT, Cause.SOURCE
        if self.rows.censored is not None:  # a bound goes out as it came
            bounds = self.rows.censored != 0
            verdicts.value[bounds] = self.raw[bounds]
            _unflag(verdicts, bounds)
        if self.not_due is not None:
            verdicts.value[self.not_due] = self.raw[self.not_due]
            _unflag(verdicts, self.not_due)
            verdicts.status[self.not_due.all(axis=1)] = Status.WARMING_UP


def _unflag(verdicts: Verdicts, cells: Mask) -> None:
    touched = (cells & (verdicts.flag != 0)).any(axis=1)
    if touched.any():
        verdicts.flag[cells], verdicts.cause[cells] = Flag.GOOD, Cause.NONE
        verdicts.low[cells] = verdicts.high[cells] = verdicts.estimate[cells] = np.nan
        faulty = bad_readings(verdicts.flag, verdicts.cause).any(axis=1)
        sound = touched & ~faulty & (verdicts.status == Status.REPAIRED)
        doubted = verdicts.flag[sound].any(axis=1)
        verdicts.status[sound] = np.where(doubted, Status.DOUBTFUL, Status.OK)
