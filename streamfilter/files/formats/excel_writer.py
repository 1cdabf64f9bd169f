"""Write Excel workbooks (.xlsx)."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from datetime import date, datetime, time
from itertools import repeat
from typing import IO, Any

import msgspec
import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell

from streamfilter.base.errors import UserError
from streamfilter.files.formats.excel_reader import MOST_ROWS, as_text

MOST_COLUMNS, LONGEST_CELL = 16_384, 32_767
NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LOCAL_TIME = re.compile(r"(19|2\d)\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,3}0*)?)?)?")


def write_excel(tables: Iterable[pa.Table], file: IO[bytes], untyped: Collection[str]) -> None:
    """Cells of the `untyped` columns become numbers and dates where that loses nothing."""
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("cleaned")
    sheet.freeze_panes, sheet.column_dimensions["A"].width = "A2", 20
    rows = 1
    with closing(sheet):
        for number, table in enumerate(tables):
            rows += len(table)
            if rows > MOST_ROWS or table.num_columns > MOST_COLUMNS:
                raise UserError(
                    f"an Excel sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and "
                    "the output has more. Write .csv or .parquet."
                )
            if number == 0:
                sheet.append([_cell(sheet, name, False) for name in table.column_names])
            loose = [name in untyped for name in table.column_names]
            for batch in table.to_batches(1000):
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    sheet.append(list(map(_cell, repeat(sheet), row, loose)))
    workbook.save(file)


def _cell(sheet: Any, value: Any, untyped: bool) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, date | time) and not getattr(value, "tzinfo", None):
        return value
    if isinstance(value, list | dict | bytes):
        value = msgspec.json.encode(value).decode()
    text = as_text(value)
    if untyped and LOCAL_TIME.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if len(text) > LONGEST_CELL:
        raise UserError(f"{text!r:.30}… is too long for an Excel cell. Write .csv instead.")
    numeric = untyped or not isinstance(value, str)
    numeric = numeric and bool(NUMBER.fullmatch(text)) and math.isfinite(float(text))
    cell = WriteOnlyCell(sheet, NOT_XML.sub(_escaped, text))
    cell.data_type = "n" if numeric else "s"  # all 17 digits, and never a formula
    return cell


def _escaped(control: re.Match[str]) -> str:
    return f"_x{ord(control[0]):04X}_"
