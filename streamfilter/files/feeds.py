"""What differs between a file of tables and a file of messages, on the way in and out."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import InputSettings
from streamfilter.files.dead_letters import DeadLetters
from streamfilter.files.formats.csv_writer import SparseLayout
from streamfilter.files.formats.json_writer import message_lines
from streamfilter.files.formats.record_table import RecordTable
from streamfilter.files.input_file import InputFile
from streamfilter.files.message_reader import open_messages
from streamfilter.files.output_file import write_tables
from streamfilter.files.table_reader import TableReader
from streamfilter.files.time_order import by_time, date_order
from streamfilter.pipeline.fields import kind_by_name
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.pipeline.streams import Observer, StoredModel, Streams
from streamfilter.pipeline.tables import TablePipeline
from streamfilter.pipeline.tables.headings import long_mapping


class Start(NamedTuple):
    model: StoredModel | None
    observer: Observer | None


class TableFeed:
    def __init__(self, source: InputFile, settings: Settings, start: Start) -> None:
        reader = TableReader(source, settings)
        self.source, self.names = source, reader.first.column_names
        settings = _inferred(settings, reader)
        self.pipeline = TablePipeline(settings, *start)
        self.pipeline.fix_columns(reader.first, late=reader.late)
        self.tables: Iterable[pa.Table] = reader
        if (long := self.pipeline.long) and not long.in_time_order:
            long.in_time_order = True  # or the pipeline would sort it in memory
            self.tables = by_time(reader, long.times, source)

    def cleaned(self) -> Iterator[pa.Table]:
        yield from map(self.pipeline.process, self.tables)
        if (rest := self.pipeline.flush()) is not None:
            yield rest

    def write(self, tables: Iterator[pa.Table], kind: str, file: IO[bytes]) -> None:
        if kind in ("csv", "tsv"):
            self.pipeline.layout = SparseLayout
        write_tables(tables, kind, file, self.source, self.names)


def _inferred(settings: Settings, reader: TableReader) -> Settings:
    """The settings, with what the file itself shows of its shape and its times."""
    names, given = reader.first.column_names, settings.input
    try:
        if given.format not in ("json", "tags") or given.items or given.fields:
            long_mapping(names, settings)
    except UserError:
        # These settings describe a topic's nested messages, and this is a table of its history.
        given = InputSettings(stream=given.stream, sensors=given.sensors, ignore=given.ignore)
    timed = given.time or any(kind_by_name(name, settings) == "time" for name in names)
    if not timed and len(reader.stamps) == 1:
        given = replace(given, time=reader.stamps[0])
    settings = replace(settings, input=given)
    if mapping := long_mapping(names, settings):
        dates = date_order(reader, mapping.time[0])
        return replace(settings, file=replace(settings.file, dates=dates))
    return settings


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
        if count == 1:
            self.source.notes["one"] = (
                "The file is a single JSON message. For many records, give a list of them or one "
                'a line, as from pandas\' to_json(orient="records").'
            )
        yield self.pipeline.flush()

    def write(self, batches: Iterator[Cleaned], kind: str, file: IO[bytes]) -> None:
        if kind == "jsonl":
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
