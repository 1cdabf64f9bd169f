"""What a cell of text looks like."""

import re
from enum import Enum, auto

import pyarrow as pa

from streamfilter.codecs.cells import BLANKS, bound

ADDRESS = r"^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$"  # no number in thousands
NUMBER = re.compile(r"[-+−(]?(\d+([.,'’ \xa0\u202f]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?[-)]?")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
STAMP = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d+:\d\d|\d{8}T\d\d"
    rf"|([a-z]+,? )?(\d\d?[-./ ]*{MONTH}[-/, ]*\d\d|{MONTH} +\d\d?\b)).*",
    re.IGNORECASE,
)


class Exact(str):
    """A number that a workbook holds as a number: its point is surely a decimal point."""


class CellType(Enum):
    EMPTY = auto()
    NUMBER = auto()
    STAMP = auto()  # a date, a time of day or both
    TEXT = auto()


VALUES = (CellType.NUMBER, CellType.STAMP)


def cell_type(cell: str | None) -> CellType:
    cell = (cell or "").strip()
    if is_padding(cell) or (cell.lower() in BLANKS and cell != "-"):  # a dash may be a unit
        return CellType.EMPTY
    if (NUMBER.fullmatch(cell) and not re.match(ADDRESS, cell)) or bound(cell)[0]:
        return CellType.NUMBER
    return CellType.STAMP if STAMP.fullmatch(cell) else CellType.TEXT


def is_padding(cell: str) -> bool:
    """A spreadsheet pads rows with its own separator, which need not be the file's."""
    return not cell.strip(" \t\xa0,;\x1a")


def may_hold(column: pa.Array, marks: bytes) -> bool:
    """Whether a string column holds any of these bytes, at a small part of a search's cost."""
    buffer = column.buffers()[2]
    data = b"" if buffer is None else buffer.to_pybytes()
    return any(mark in data for mark in marks)


def casts(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> bool:
    """Whether every cell reads as this type. It spares wide files a pattern for each column."""
    try:
        column[:20].cast(kind), column.cast(kind)  # a failing cast is slow, so try a few first
    except pa.ArrowInvalid:
        return False
    return True
