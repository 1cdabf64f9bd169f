"""Write tables as CSV, with decimal points, and with quotes only where a cell needs them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streamfilter.files.sheet.cell_types import casts, may_hold
from streamfilter.pipeline.tables.verdict_columns import ArrowColumns

FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
HARMLESS = r"(?i)^ *[-+]?([\d.]+(e[-+]?\d+)?|inf|infinity|nan|-*) *$"


class SparseLayout(ArrowColumns):
    """Most added cells are empty. As dictionaries, their columns hold only the others."""

    def pick(self, values: pa.Array, index: Any) -> pa.Array:
        return pa.DictionaryArray.from_arrays(index, values, safe=False)


def write_csv(
    tables: Iterable[pa.Table],
    file: IO[bytes],
    separator: str,
    verbatim: Collection[str],
    headed: bool = True,
) -> None:
    """`verbatim` names the columns that came from CSV. Other text is kept from running."""
    verbatim = set(verbatim)
    for number, table in enumerate(tables):
        kept = [name in verbatim for name in table.column_names]
        if number == 0 and headed:
            names = pa.array(table.column_names, pa.string())
            header = _quoted(pc.if_else(kept, names, _formulas_escaped(names)), separator)
            file.write(separator.join(header.to_pylist()).encode() + b"\n")
        for batch in filter(len, table.to_batches()):
            columns = list(map(_cells, batch.columns, kept))
            file.write(_lines(pa.record_batch(columns, table.column_names), separator))
        file.flush()


def _cells(column: pa.Array, verbatim: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary, verbatim).cast(pa.string()).take(column.indices)
    if pa.types.is_primitive(column.type):
        return column
    return _as_text(column) if verbatim else _formulas_escaped(_as_text(column))


def _lines(batch: pa.RecordBatch, separator: str) -> pa.Buffer:
    """Arrow's writer quotes all text or none, so a batch that needs quotes is joined here."""
    options = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none", batch_size=8192
    )
    with suppress(pa.ArrowInvalid):
        csv.write_csv(batch, lines := pa.BufferOutputStream(), options)
        return lines.getvalue()
    cells = (_quoted(_as_text(column), separator) for column in batch.columns)
    rows = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    ended = pa.ListArray.from_arrays([0, len(rows) + 1], pa.concat_arrays([rows, pa.array([""])]))
    return pc.binary_join(ended, "\n")[0].as_buffer()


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


def _formulas_escaped(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run."""
    if not may_hold(column, b"-+=@\t\r\xef") or casts(column, pa.float64()):
        return column
    formula = pc.match_substring_regex(column, FORMULA)
    runs = pc.and_not(formula, pc.match_substring_regex(column, HARMLESS))
    return pc.if_else(runs, pc.binary_join_element_wise("'", column, ""), column)
