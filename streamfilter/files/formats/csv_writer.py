"""Write tables as CSV, with decimal points, and with quotes only where a cell needs them."""

from collections.abc import Collection, Iterable
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.base.arrays import Codes, Ints
from streamfilter.files.formats.csv_lines import measure, place
from streamfilter.files.sheet.cells import casts, may_hold
from streamfilter.pipeline.tables.verdict_columns import Layout

FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
HARMLESS = r"(?i)^ *[-+]?([\d.]+(e[-+]?\d+)?|inf|infinity|nan|-*) *$"


class SparseLayout(Layout):
    """Most added cells are empty. As dictionaries, their columns hold only the others."""

    def pick(self, values: pa.Array, index: Any) -> pa.Array:
        return pa.DictionaryArray.from_arrays(index, values, safe=False)


class Cells(NamedTuple):
    """A column's filled rows, which text each has, and the texts."""

    rows: Ints
    picks: Ints
    offsets: np.ndarray
    data: Codes


def write_csv(
    tables: Iterable[pa.Table], file: IO[bytes], separator: str, verbatim: Collection[str]
) -> None:
    """`verbatim` names the columns that came from CSV. Other text is kept from running."""
    verbatim = set(verbatim)
    for number, table in enumerate(tables):
        kept = [name in verbatim for name in table.column_names]
        if number == 0:
            names = pa.array(table.column_names, pa.string())
            header = _quoted(pc.if_else(kept, names, _defused(names)), separator)
            file.write(separator.join(header.to_pylist()).encode() + b"\n")
        for batch in filter(len, table.to_batches()):
            known: dict[Any, tuple[Ints, Ints]] = {}
            pairs = zip(batch.columns, kept, strict=True)
            columns = [_cells(*pair, separator, known) for pair in pairs]
            file.write(_lines(columns, len(batch), separator).data)
        file.flush()


def _lines(columns: list[Cells], count: int, separator: str) -> Codes:
    lengths = np.full(count, len(columns))
    for cells in columns:
        measure(lengths, cells.rows, cells.picks, cells.offsets)
    ends = lengths.cumsum()
    lines, cursors = np.full(lengths.sum(), ord(separator), np.uint8), ends - lengths
    for separators, cells in enumerate(columns):
        place(lines[separators:], cursors, *cells)
    lines[ends - 1] = ord("\n")
    return lines


def _cells(
    column: pa.Array, verbatim: bool, separator: str, known: dict[Any, tuple[Ints, Ints]]
) -> Cells:
    """`known` has the rows and picks of earlier columns: a sensor's five share one index."""
    index = None
    if pa.types.is_dictionary(column.type):
        index, column = column.indices, column.dictionary
    key = index and (index.buffers()[1].address, index.offset)
    if key not in known:
        known[key] = _picks(index) if index else (np.arange(len(column)),) * 2
    texts = _as_text(column)  # a null has no bytes
    if not pa.types.is_primitive(column.type):
        texts = _quoted(texts if verbatim else _defused(texts), separator)
    offsets = _buffer(texts, 1, "int32")[texts.offset :]
    return Cells(*known[key], offsets, _buffer(texts, 2, "uint8"))


def _picks(index: pa.Array) -> tuple[Ints, Ints]:
    picks = _buffer(index, 1, str(index.type))[index.offset :][: len(index)]
    if not index.null_count:
        return np.arange(len(index)), picks.astype(np.int64)
    filled = np.unpackbits(_buffer(index, 0, "uint8"), bitorder="little").view(bool)
    rows = filled[index.offset :][: len(index)].nonzero()[0]
    return rows, picks[rows].astype(np.int64)


def _buffer(column: pa.Array, number: int, kind: str) -> np.ndarray:
    """Read-only, so that the kernels meet one type of array."""
    return np.frombuffer(memoryview(column.buffers()[number] or b"").toreadonly(), kind)


def _quoted(column: pa.Array, separator: str) -> pa.Array:
    marks = f'"{separator}\r\n'
    if not may_hold(column, marks.encode()):
        return column
    wrapped = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(column, f"[{marks}]"), wrapped, column)


def _as_text(column: pa.Array) -> pa.Array:
    """Any column as strings. Lists, records and bytes become JSON."""
    if column.type == pa.string():
        return column
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cells = column.to_pylist()
        return pa.array([c if c is None else msgspec.json.encode(c) for c in cells], pa.string())


def _defused(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run."""
    if not may_hold(column, b"-+=@\t\r\xef") or casts(column, pa.float64()):
        return column
    formula = pc.match_substring_regex(column, FORMULA)
    runs = pc.and_not(formula, pc.match_substring_regex(column, HARMLESS))
    return pc.if_else(runs, pc.binary_join_element_wise("'", column, ""), column)
