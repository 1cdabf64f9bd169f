"""Parquet files."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from streamfilter.base.errors import UserError
from streamfilter.codecs.quality import free_name
from streamfilter.files.formats.column_types import ColumnTypes
from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.layout import SAMPLE
from streamfilter.files.sheet.table_builder import Chunk

GROUP_BYTES = 16 << 20
INDEX = "__index_level_0__"


def read_parquet(source: InputFile) -> Iterator[Chunk]:
    try:
        file = parquet.ParquetFile(source.seekable(), buffer_size=1 << 16, pre_buffer=False)
        schema = file.schema_arrow
        if len(set(schema.names)) < len(schema):
            raise UserError(f"{source.name} has two columns of one name. Rename one.")
        index = _index_columns(schema, source.name)
        rows, done = max(SAMPLE, source.block // (8 * len(schema) or 1)), 0
        for batch in file.iter_batches(rows, use_threads=False):
            table = _index_first(pa.table(batch), index)
            for part in [table] if done else [table.slice(0, SAMPLE), table.slice(SAMPLE)]:
                yield Chunk(part, range(done + 1, done + 1 + len(part)))
                done += len(part)
        if not done:
            yield Chunk(_index_first(schema.empty_table(), index), [])
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{source.name} is damaged or cut short: {error}") from None


def _index_columns(schema: pa.Schema, file_name: str) -> list[str]:
    try:
        levels = (schema.pandas_metadata or {}).get("index_columns", [INDEX])
        return [name for name in levels if name in schema.names]
    except (ValueError, TypeError, AttributeError):
        raise UserError(f"{file_name} is damaged: its pandas metadata cannot be read.") from None


def _index_first(table: pa.Table, index: list[str]) -> pa.Table:
    """pandas stores an index last, and a nameless one under a name of its own."""
    names = list(dict.fromkeys(index + table.column_names))
    table = table.select(names).replace_schema_metadata()
    if INDEX in names:
        name = "time" if pa.types.is_timestamp(table[INDEX].type) else "index"
        return table.rename_columns({INDEX: free_name(name, names)})
    return table


def write_parquet(tables: Iterable[pa.Table], file: IO[bytes], untyped: Collection[str]) -> None:
    """The types of the `untyped` columns are known only at the end, so the tables wait on disk."""
    types, tables = ColumnTypes(), iter(tables)
    first = next(tables)
    with tempfile.TemporaryFile() as spool:
        with pa.ipc.new_stream(spool, first.schema) as stream:
            for table in chain([first], tables):
                types.observe(table, (name for name in table.column_names if name in untyped))
                stream.write(table)
        spool.seek(0)
        group = empty = types.apply(first.schema.empty_table())
        with parquet.ParquetWriter(file, empty.schema, compression="zstd") as writer:
            for batch in pa.ipc.open_stream(spool):
                group = pa.concat_tables([group, types.apply(pa.table(batch))])
                if group.nbytes > GROUP_BYTES:
                    writer.write_table(group)
                    group = empty
            writer.write_table(group)
