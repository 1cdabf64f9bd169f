"""A column's cells as readings, by the same rules as single cells."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.base.arrays import Floats, Mask, Signs
from streamfilter.codecs.cells import BLANKS, NUMBER, SPACES, Numbers, numbers
from streamfilter.codecs.stamps import StampReader, from_epoch


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, and not dictionary-encoded."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


class Column:
    def __init__(self, cells: pa.Array | np.ndarray) -> None:
        self.cells = cells  # NumPy's are plain numbers, or Python objects of mixed types

    def __len__(self) -> int:
        return len(self.cells)

    def tolist(self) -> list[Any]:
        return self.cells.tolist()

    def cell(self, row: int) -> Any:
        cell = self.cells[row]
        return cell.as_py() if isinstance(cell, pa.Scalar) else cell

    @property
    def numbers(self) -> Floats:
        """NaN where a cell is no number."""
        return self._read[0]

    @property
    def unreadable(self) -> Mask | None:
        """The cells that are neither numbers nor blank. None with no such cell."""
        return self._read[1]

    @property
    def censored(self) -> Signs | None:
        return self._read[2]

    def times(self, reader: StampReader) -> Floats:
        """The cells as time stamps. Arrow reads the usual kinds faster than `reader` does."""
        cells = self.cells
        if isinstance(cells, pa.Array) and is_text(cells.type):
            for zone in (None, "UTC"):
                with suppress(pa.ArrowInvalid):  # a failing cast is slow, so try a few first
                    _, cells = (c.cast(pa.timestamp("us", zone)) for c in (cells[:20], cells))
                    break
        if isinstance(cells, pa.Array) and pa.types.is_timestamp(cells.type):
            micros = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
            return _floats(micros.view(pa.int64())) / 1e6
        if Column(cells[:20]).unreadable is None and self.unreadable is None:
            return from_epoch(self.numbers, reader.dates)
        if isinstance(cells, pa.Array) and is_text(cells.type):
            with suppress(pa.ArrowInvalid):  # a stamp without a colon
                if (times := _by_the_hour(cells, reader)) is not None:
                    return times
        return reader.times(self.tolist())

    @cached_property
    def _read(self) -> Numbers:
        cells = self.cells
        values, odd, sides = _of_numpy(cells) if isinstance(cells, np.ndarray) else _of_arrow(cells)
        return values, odd if odd is not None and odd.any() else None, sides


def joined_stamps(columns: list[pa.Array]) -> pa.Array:
    """One column of stamps: as it is, from a date and a time of day, or from year, month, ..."""
    if len(columns) == 1:
        return columns[0]
    parts = [pc.utf8_trim_whitespace(column.cast(pa.string())) for column in columns]
    if len(parts) == 2:
        day = pc.replace_substring_regex(parts[0], r"[T ]00:00:00(\.0+)?$", "")
        return pc.binary_join_element_wise(day, parts[1], " ", null_handling="replace")
    year = pc.replace_substring_regex(parts[0], r"^([7-9]\d)$", r"19\1")
    year = pc.utf8_lpad(pc.utf8_lpad(year, 3, "0"), 4, "2")
    rest = [*(pc.utf8_lpad(part, 2, "0") for part in parts[1:]), *["00"] * (6 - len(parts))]
    day = pc.binary_join_element_wise(year, *rest[:2], "-")
    return pc.binary_join_element_wise(day, pc.binary_join_element_wise(*rest[2:], ":"), " ")


def _by_the_hour(stamps: pa.Array, reader: StampReader) -> Floats | None:
    """What stands before the first colon recurs, as does the rest, so each is read only once."""
    parts = pc.split_pattern(stamps, ":", max_splits=1)
    hours, rests = (pc.list_element(parts, at).dictionary_encode() for at in (0, 1))
    if not pc.all(pc.match_substring_regex(rests.dictionary, r"^[0-5]\d(:[0-5]\d)?$")).as_py():
        return None
    on_the_hour = reader.times([f"{hour}:00" for hour in hours.dictionary.to_pylist()])
    past = reader.times([f"0:{rest}" for rest in rests.dictionary.to_pylist()])
    return _floats(pc.add(pc.take(on_the_hour, hours.indices), pc.take(past, rests.indices)))


def _of_numpy(cells: np.ndarray) -> Numbers:
    if cells.dtype.kind in "fiu":
        return cells.astype(float, copy=False), None, None
    return numbers(cells.tolist(), cells.shape)


def _of_arrow(cells: pa.Array) -> Numbers:
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _floats(cells), None, None
    if pa.types.is_decimal(kind):  # by way of text, which rounds correctly
        return _floats(cells.cast(pa.string())), None, None
    if not is_text(kind):
        return np.full(len(cells), np.nan), cells.is_valid().to_numpy(False), None
    try:
        _floats(cells[:20])  # a failing cast is slow, so try a few first
        return _floats(cells), None, None
    except pa.ArrowInvalid:
        pass
    cells = pc.ascii_trim(cells, SPACES)
    numeric = pc.match_substring_regex(cells, NUMBER)
    blank = pc.is_in(pc.ascii_lower(cells), pa.array(BLANKS, kind))
    odd = pc.invert(pc.or_(numeric, blank)).fill_null(False).to_numpy(False, writable=True)
    values, sides = _floats(pc.if_else(numeric, cells, None)), None
    if len(at := np.flatnonzero(pc.match_substring_regex(cells, "^[<>≤≥]").fill_null(False))):
        values, sides = values.copy(), np.zeros(len(cells), np.int8)
        values[at], odd[at], found = numbers(cells.take(at).to_pylist(), at.shape)
        sides[at] = 0 if found is None else found
    return values, odd, sides


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(False)
