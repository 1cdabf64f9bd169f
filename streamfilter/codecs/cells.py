"""What one cell holds: a number, nothing, or something else."""

import re
from collections.abc import Sequence
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from streamfilter.base.arrays import Floats, Mask

NUMBER = (
    r"(?i)^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)$"  # Arrow reads this pattern too
)
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "nat"})
SPACES = " \t\r\n"
LONGEST_NAME = 256  # of a sensor or a stream

_is_number = re.compile(NUMBER, re.ASCII).match


class _Plain(msgspec.Struct, array_like=True):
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


def is_blank(cell: Any) -> bool:
    """Whether a cell that is no number is a plain gap, rather than text or an object."""
    if cell is None:
        return True
    return not isinstance(cell, dict | list) and str(cell).strip(SPACES).lower() in BLANKS


def numbers(cells: Sequence[Any], shape: tuple[int, ...]) -> tuple[Floats, Mask | None]:
    """The cells as readings, and those that hold text or objects instead."""
    try:
        plain = msgspec.convert((cells,), _Plain).cells
        return np.fromiter(plain, float, len(cells)).reshape(shape), None
    except (msgspec.ValidationError, OverflowError):
        values = np.fromiter(map(number, cells), float, len(cells))
    unreadable = np.isnan(values)
    unreadable[unreadable] = [not is_blank(cells[at]) for at in np.flatnonzero(unreadable).tolist()]
    return values.reshape(shape), unreadable.reshape(shape)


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
