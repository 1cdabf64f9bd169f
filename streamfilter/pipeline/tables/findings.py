"""The verdicts on a table. Few readings are flagged, so only those are listed."""

from typing import Any, NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.verdicts import Status, Verdicts


class Findings(NamedTuple):
    """The flagged readings of a column."""

    row: Ints
    changed: Mask  # `value` is written in place of the reading
    flag: Codes
    cause: Codes
    value: Floats
    low: Floats
    high: Floats
    estimate: Floats

    @classmethod
    def of(cls, verdicts: Verdicts, cells: Ints, rows: Ints, changed: Mask) -> "Findings":
        fields = (getattr(verdicts, name).take(cells) for name in cls._fields[2:])
        return cls(rows, changed, *fields)


class TableVerdicts(NamedTuple):
    status: Codes
    anomaly: Mask
    p_value: Floats
    regime: Ints
    model: Ints
    findings: dict[str, Findings]  # for each column that is, or may become, a sensor

    @classmethod
    def unjudged(cls, rows: int) -> "TableVerdicts":
        status, none = np.full(rows, Status.WARMING_UP, np.uint8), np.zeros(rows, np.int64)
        return cls(status, none.astype(bool), np.full(rows, np.nan), none - 1, none, {})


def by_column(found: list[tuple[Any, ...]], numbers: dict[str, int]) -> dict[str, Findings]:
    """`found` has runs of findings, each led by an array of their columns' numbers."""
    nothing = tuple(np.empty(0, kind) for kind in "hq?BBdddd")
    column, *fields = map(np.concatenate, zip(nothing, *found, strict=True))
    order = np.argsort(column, kind="stable")
    column, fields = column[order], [field[order] for field in fields]
    edges = np.searchsorted(column, np.arange(max(numbers.values(), default=0) + 2)).tolist()
    return {
        name: Findings(*(field[edges[number] : edges[number + 1]] for field in fields))
        for name, number in numbers.items()
    }
