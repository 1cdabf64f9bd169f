"""Rows of a table as arrays, to find its series in."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.errors import UserError
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings import Settings
from streamfilter.files.structure.keys import FEW_VALUES, shares_times
from streamfilter.files.table_reader import TableReader
from streamfilter.pipeline.fields import kind_by_name
from streamfilter.pipeline.tables.columns import Column, joined_stamps, plain

DEEPER = 200_000  # cells, in which each of thousands of tags comes several times


class TableSample:
    """Times, labels that may name a series, and numbers. With streams, those of the first."""

    def __init__(self, table: pa.Table, settings: Settings, time: tuple[str, ...]) -> None:
        if (stream := settings.input.stream_field) in table.column_names:
            table = table.filter(_codes(table[stream]) == 0)
        stamps = joined_stamps([plain(table[name]) for name in time])
        reader = StampReader(settings.file.dates)
        with suppress(UserError):
            reader.settle_dates(stamps.unique().to_pylist())
        reader.dates = reader.dates or "day-first"  # within a month, either keeps the order
        self.times = Column(stamps).times(reader)
        self.labels: dict[str, Ints] = {}
        self.texts: set[str] = set()  # the labels that are surely no readings
        self.numbers: dict[str, Floats] = {}
        every_field = replace(settings, input=replace(settings.input, sensors=()))
        for name, cells in zip(table.column_names, table.columns, strict=True):
            kind = kind_by_name(name, every_field)
            if kind in (None, "identifier", "label") and not pa.types.is_nested(cells.type):
                self._add(name, kind, cells)
        self.labels = dict(sorted(self.labels.items(), key=lambda item: item[0] not in self.texts))

    def _add(self, name: str, kind: str | None, cells: pa.ChunkedArray) -> None:
        column = Column(plain(cells))
        numbers = column.numbers[np.isfinite(column.numbers)]
        is_text = column.unreadable is not None and column.unreadable.sum() > len(numbers)
        moves = np.sign(np.diff(column.numbers)) == np.sign(np.diff(self.times))
        if moves.all() and shares_times(self.times):
            return  # the time again, as a number
        if not kind and (not is_text or len(np.unique(numbers)) > FEW_VALUES):
            self.numbers[name] = column.numbers
        if cells.null_count * 50 <= len(cells) and not (numbers % 1).any():
            self.labels[name] = _codes(cells)
            if is_text or kind == "identifier":
                self.texts.add(name)


def samples(
    reader: TableReader, settings: Settings, names: list[str], time: tuple[str, ...]
) -> Iterator[TableSample]:
    """The first rows. Then more, where these may hold thousands of tags, or only the first tag."""
    first = reader.first.select(names)
    yield (sample := TableSample(first, settings, time))
    constant = [name for name in sample.texts if not sample.labels[name].any()]
    measured = [n for n, column in sample.numbers.items() if len(np.unique(column)) > FEW_VALUES]
    if constant and len(measured) <= 1:
        for table in reader.again():
            both = pa.concat_tables([first, table.select(names)])
            if any(_codes(both[name]).any() for name in constant):
                yield TableSample(both, settings, time)
                break
    if shares_times(sample.times):
        head, rows = first[:0], DEEPER // len(names)
        for table in reader.again():
            if len(head := pa.concat_tables([head, table.select(names)])) >= rows:
                break
        if len(head[:rows]) > len(first):
            yield TableSample(head[:rows], settings, time)


def _codes(column: pa.ChunkedArray) -> Ints:
    """Each cell's number among the distinct ones, in the order of their first rows."""
    cells = plain(column)
    if pa.types.is_string(cells.type):
        cells = pc.utf8_trim_whitespace(cells)
    return cells.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.int64)
