"""What differs between a file of tables and a file of messages, on the way in and out."""

from collections.abc import Collection, Iterable, Iterator
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.config.settings import Settings
from streamfilter.files.dead_letters import DeadLetters
from streamfilter.files.formats.csv_writer import SparseLayout
from streamfilter.files.formats.json_writer import message_lines
from streamfilter.files.formats.record_table import RecordTable
from streamfilter.files.input_file import InputFile
from streamfilter.files.message_reader import open_messages
from streamfilter.files.output_file import write_tables
from streamfilter.files.structure import find_structure
from streamfilter.files.table_reader import TableReader
from streamfilter.files.time_order import by_time, date_order
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.pipeline.streams import Observer, StoredModel, Streams
from streamfilter.pipeline.tables import TablePipeline


class Start(NamedTuple):
    model: StoredModel | None
    observer: Observer | None


class TableFeed:
    def __init__(self, source: InputFile, settings: Settings, start: Start) -> None:
        reader = TableReader(source, settings)
        self.source, self.names = source, reader.first.column_names
        settings, time = find_structure(reader, settings, self.names)
        if time:
            dates = date_order(reader, time[0])
            settings = replace(settings, file=replace(settings.file, dates=dates))
        self.pipeline = TablePipeline(settings, *start)
        self.pipeline.fix_columns(reader.first, reader.late, reader.sensors, time)
        long = self.pipeline.long
        keys = {settings.input.stream, *(long.mapping.tag + long.mapping.series if long else ())}
        self.tables: Iterable[pa.Table] = (_trimmed(table, keys) for table in reader)
        if long and not long.in_time_order:
            long.in_time_order = True  # or the pipeline would sort it in memory
            self.tables = by_time(self.tables, long.times, source)

    def cleaned(self) -> Iterator[pa.Table]:
        for table in self.tables:
            yield from self.pipeline.process(table)
        yield from self.pipeline.flush()

    def write(self, tables: Iterator[pa.Table], kind: str, file: IO[bytes]) -> None:
        if kind in ("csv", "tsv"):
            self.pipeline.layout = SparseLayout
        write_tables(tables, kind, file, self.source, self.names)


def _trimmed(table: pa.Table, names: Collection[str | None]) -> pa.Table:
    """A space beside a tag's or a stream's name does not make another."""
    for at, field in enumerate(table.schema):
        if field.name in names and pa.types.is_string(field.type):
            table = table.set_column(at, field, pc.utf8_trim_whitespace(table[at]))
    return table


class MessageFeed:
    def __init__(
        self,
        source: InputFile,
        settings: Settings,
        start: Start,
        dead: DeadLetters,
        detect: bool,
        as_table: bool,
    ) -> None:
        self.source, self.dead = source, dead
        settings, self.batches = open_messages(source, settings, detect)
        if as_table and mapping_of(settings):
            settings = replace(settings, output=replace(settings.output, shape="rows"))
        self.pipeline = MessagePipeline(settings, *start)

    def cleaned(self) -> Iterator[Cleaned]:
        count = 0
        for values, lines, keys in self.batches:
            cleaned = self.pipeline.process(keys, values, lines)
            self.dead.add(cleaned.dead)
            count += len(values)
            yield cleaned
        if self.dead.first and self.dead.count == count:
            cause = f"{self.dead.first.detail}. No line of the file is a record."
            raise self.source.problem(self.dead.first.ticket, cause)
        if count == 1 and self.source.kind == "jsonl":
            self.source.notes["one"] = (
                "The file is a single JSON message. For many records, give a list of them or one "
                'a line, as from pandas\' to_json(orient="records").'
            )
        yield self.pipeline.flush()

    def write(self, batches: Iterator[Cleaned], kind: str, file: IO[bytes]) -> None:
        if kind in ("jsonl", "lp"):
            for batch in batches:
                file.write(message_lines(batch.keys, batch.values, self.source.keyed))
                file.flush()
            return
        records = RecordTable()
        for batch in batches:
            records.add(batch.keys, batch.values)
        tables = records.tables(sensors_of(self.pipeline.streams))
        write_tables(tables, kind, file, self.source, records.names)


def sensors_of(streams: Streams) -> set[str]:
    return {name for stream in streams.by_name.values() for name in stream.fields.sensors}
