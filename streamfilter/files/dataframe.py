"""Any table file as a DataFrame, for the commands that analyse one."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.codecs.cells import BLANKS
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.json_codec import read
from streamfilter.config.settings.file import FileSettings
from streamfilter.config.settings.input import LimitSettings
from streamfilter.files.formats.column_types import ColumnTypes
from streamfilter.files.formats.json_reader import read_messages
from streamfilter.files.formats.record_table import RecordTable
from streamfilter.files.input_file import InputFile
from streamfilter.files.table_reader import TableReader


def read_frame(path: Path | str, settings: FileSettings | None = None) -> pd.DataFrame:
    """The whole file. A column is numeric where all its cells are."""
    return _frame(pa.concat_tables(_tables(path, settings)))


def _tables(path: Path | str, settings: FileSettings | None) -> Iterator[pa.Table]:
    with InputFile(path, settings or FileSettings()) as source:
        if source.kind != "jsonl":
            yield from TableReader(source)
            return
        records, limits = RecordTable(), LimitSettings()
        for values, lines, keys in read_messages(source):
            for value, line, key in zip(values, lines, keys, strict=True):
                try:
                    records.add([key], [read(value, limits)[0]])
                except Unreadable as error:
                    raise source.problem(line, f"{error.args[1]}.") from None
        yield from records.tables()


def _frame(table: pa.Table) -> pd.DataFrame:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in columns.items():
        if pa.types.is_string(column.type):
            gap = pc.is_in(
                pc.ascii_lower(pc.ascii_trim_whitespace(column)), pa.array(BLANKS, pa.string())
            )
            column = pc.if_else(gap, None, column)
            columns[name] = (
                column.cast(pa.float64()) if column.null_count == len(column) else column
            )
    table = pa.table(columns)
    types = ColumnTypes([pa.int64(), pa.float64(), pa.bool_()])
    types.observe(table, table.column_names)
    return types.apply(table).to_pandas()
