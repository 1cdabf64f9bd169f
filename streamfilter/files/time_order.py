"""Time in a table file: which way round its dates are, and long tables that are not in order."""

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import StreamfilterError, UserError
from streamfilter.codecs.stamps import SERIAL, StampReader, are_serial_days
from streamfilter.files.input_file import InputFile
from streamfilter.files.table_reader import TableReader
from streamfilter.pipeline.tables.columns import Column, plain

ROWS_A_TABLE = 10_000


def date_order(reader: TableReader, column: str) -> Any:
    """Day or month first: the dates may run for twelve days before one of them shows which."""
    clock = StampReader(reader.source.settings.dates)
    if not clock.dates and are_serial_days(column, Column(plain(reader.first[column])).numbers):
        reader.source.notes["serial"] = f"{column!r} is read as a spreadsheet's serial dates."
        return SERIAL
    with suppress(UserError):
        clock.settle_dates(reader.first[column].to_pylist())
        return clock.dates
    for table in reader.again():
        with suppress(UserError):
            clock.settle_dates(table[column].unique().to_pylist())
        if clock.dates:
            break
    return clock.dates


def by_time(
    tables: Iterable[pa.Table], times: Callable[[pa.Table], Floats], source: InputFile
) -> Iterator[pa.Table]:
    """The same rows in the order of their times, with the timeless last. SQLite sorts on disk."""
    with _scratch_database() as database:
        database.execute("create table rows (time, cells)")
        for table in tables:
            schema, cells = table.schema, map(pickle.dumps, table.to_pylist())
            rows = zip(times(table).tolist(), cells, strict=True)
            database.executemany("insert into rows values (?, ?)", rows)
            yield table[:0]  # so that progress shows
        ordered = database.execute("select rowid, cells from rows order by time nulls last, rowid")
        done = 0
        while found := ordered.fetchmany(ROWS_A_TABLE):
            if any(place != due for due, (place, _) in enumerate(found, done + 1)):
                source.notes["order"] = "The rows are put in time order, so that the tags meet."
            done += len(found)
            yield pa.Table.from_pylist([pickle.loads(cells) for _, cells in found], schema)


@contextmanager
def _scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise StreamfilterError(f"cannot sort the rows in the temporary folder: {error}.") from None
