"""What one cell holds: a number, nothing, or something else."""

import re
from collections.abc import Sequence
from decimal import Decimal
from math import inf, isnan, nan
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from streamfilter.base.arrays import Floats, Mask, Signs

NUMBER = (
    r"(?i)^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)$"  # Arrow reads this pattern too
)
BOUND = re.compile(r"([<>≤≥])=? *([-+]?[\d.,]{1,30}(?:[eE][-+]?\d{1,2})?)", re.ASCII)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "nat"})
SPACES = " \t\r\n"
LONGEST_NAME = 256  # of a sensor or a stream

_is_number = re.compile(NUMBER, re.ASCII).match

Numbers = tuple[Floats, Mask | None, Signs | None]  # values; unreadable and censored cells


class Plain(msgspec.Struct, array_like=True):
    """Checks the types of many cells at once."""

    cells: list[float | int | None]


def number(cell: Any) -> float:
    """The cell as a reading, or NaN. Text that spells a number is one; a boolean is not."""
    if type(cell) is float:
        return cell
    if isinstance(cell, str):
        text = cell.strip(SPACES)
        return float(text) if _is_number(text) else nan
    if cell is None or isinstance(cell, bool) or not isinstance(cell, int | Real | Decimal):
        return nan
    try:
        return float(cell)
    except OverflowError:
        return -inf if cell < 0 else inf


def bound(cell: Any) -> tuple[int, float]:
    """-1 and x for text such as `<x`, and +1 and x for `>x`. Else 0 and NaN.

    `<1,000` may be read in two ways, and gives the looser bound, which holds for both.
    """
    if not isinstance(cell, str) or not (match := BOUND.fullmatch(cell.strip(SPACES))):
        return 0, nan
    side, text = -1 if match[1] in "<≤" else 1, match[2]
    ways = [text.replace(".", "").replace(",", ".") if text.rfind(",") > text.rfind(".") else text]
    ways += [text.replace(",", "")] if THOUSANDS.fullmatch(text) else []
    limits = [limit for limit in map(number, ways) if limit == limit]
    return (side, min(limits) if side > 0 else max(limits)) if limits else (0, nan)


def is_reading(cell: Any) -> bool:
    """Whether the cell is a number, or a bound on one."""
    return not isnan(number(cell)) or bound(cell)[0] != 0


def is_blank(cell: Any) -> bool:
    """Whether a cell that is no number is a plain gap, rather than text or an object."""
    if cell is None:
        return True
    return not isinstance(cell, dict | list) and str(cell).strip(SPACES).lower() in BLANKS


def numbers(cells: Sequence[Any], shape: tuple[int, ...]) -> Numbers:
    """The cells as readings, those that hold text or objects instead, and those that are bounds."""
    try:
        plain = msgspec.convert((cells,), Plain).cells
        return np.fromiter(plain, float, len(cells)).reshape(shape), None, None
    except (msgspec.ValidationError, OverflowError):
        values = np.fromiter(map(number, cells), float, len(cells))
    unreadable, censored = np.zeros(len(cells), bool), np.zeros(len(cells), np.int8)
    for at in np.flatnonzero(np.isnan(values)).tolist():
        if not is_blank(cells[at]):
            side, limit = bound(cells[at])
            values[at], unreadable[at], censored[at] = limit, not side, side
    sides = censored.reshape(shape) if censored.any() else None
    return values.reshape(shape), unreadable.reshape(shape), sides


def written(value: float) -> float | int | None:
    """An estimate as it goes into a record. A whole one suits a field of integers too."""
    if value != value:
        return None
    return int(value) if value.is_integer() and abs(value) < 1e16 else value


def label(cell: Any) -> str:
    """A cell as the name of a stream or tag: the same from JSON, from CSV and from a frame."""
    if type(cell) is str:
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    cell = written(float(cell)) if isinstance(cell, float) else cell
    return "" if cell is None else str(cell)
