"""Read any table file as chunks of Arrow columns."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.base.errors import UserError
from streamfilter.base.words import listed
from streamfilter.config.settings import Settings
from streamfilter.files.formats.csv_reader import CsvReader
from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import CellType, casts, cell_type
from streamfilter.files.sheet.numbers import NumberFormat, is_number
from streamfilter.files.sheet.table_builder import Chunk
from streamfilter.files.sheet.time_columns import require_same_times, time_column_of_each_tag
from streamfilter.files.sheet.units import unit_of, without_units
from streamfilter.pipeline.fields import AFTER_TEXT, kind_by_name

MOST_WORDS = 8
LOOK_AHEAD = 100_000  # rows in which a column that starts as text may turn numeric


class TableReader:
    """Chunks with one schema. Cells of CSV and Excel are strings, with numbers spelled plainly.

    The first chunk is the same whatever the block size, and may have no rows.
    """

    def __init__(self, source: InputFile, settings: Settings | None = None) -> None:
        if source.kind == "lp":
            raise UserError(f"{source.name} is line protocol, which this command does not read.")
        self.source, self._chunks = source, _chunks(source)
        first = next(self._chunks)
        columns = dict(zip(first.table.column_names, first.table.columns, strict=True))
        types = {name: _column_type(column) for name, column in columns.items()}
        self.stamps = [name for name in types if types[name] is CellType.STAMP]
        self._settings = settings = settings or Settings()
        kinds = {name: kind_by_name(name, settings) for name in types}
        ignored = [n for n in types for pattern in settings.input.ignore if fnmatchcase(n, pattern)]
        self._times = time_column_of_each_tag(types, {*ignored, *settings.input.ignore})
        # A serial such as `123 456` is no number.
        spelled = [n for n in types if source.kind != "parquet" and kinds[n] != "identifier"]
        texts = {name for name in spelled if types[name] is CellType.TEXT}
        self._units = {
            name: unit
            for name in spelled
            if name in texts and not kinds[name] and (unit := unit_of(columns[name]))
        }
        if self._units:
            named = listed([f"{name} ({unit})" for name, unit in self._units.items()], 8)
            source.notes["with units"] = f"These are written as bare numbers: {named}."
        self.late = self._look_ahead(texts - {*self._units})  # start as text, and turn numeric
        numeric = {name for name in spelled if types[name] in (CellType.NUMBER, CellType.EMPTY)}
        coded = {name for name in texts - {*self._units} if _holds_readings(columns[name])}
        self._numbers = NumberFormat(source, numeric | self.late | coded | {*self._units})
        self.first = self._plain(first)
        # Sensors from the first row on, though words such as `#DIV/0!` stand among their numbers.
        self.sensors = {n for n in types if not kinds[n] and _holds_readings(self.first[n])}

    def __iter__(self) -> Iterator[pa.Table]:
        yield self.first
        yield from (self._plain(chunk) for chunk in self._chunks if len(chunk.table))

    def again(self) -> Iterator[pa.Table]:
        """The tables from the start, to look ahead in. A pipe gives none."""
        if ahead := self.source.again():
            with ahead:
                yield from TableReader(ahead, self._settings)

    def _plain(self, chunk: Chunk) -> pa.Table:
        require_same_times(chunk, self._times, self.source)
        return self._numbers.respell(without_units(chunk, self._units, self.source))

    def _look_ahead(self, texts: set[str]) -> set[str]:
        ahead = self.source.again()
        if not texts or ahead is None:
            return set()
        runs = dict.fromkeys(texts, b"")  # the latest filled cells: 1 for a number, 0 for text
        with ahead:
            left = LOOK_AHEAD
            for chunk in _chunks(ahead):
                table = chunk.table.slice(0, left)
                for name in list(runs):
                    numeric = is_number(table[name].drop_null().combine_chunks())
                    runs[name] = runs[name][-AFTER_TEXT:] + bytes(numeric.to_numpy(False))
                    if b"\1" * AFTER_TEXT in runs[name]:
                        del runs[name]
                left -= len(table)
                if not runs or not left:
                    break
        return texts - set(runs)


def _chunks(source: InputFile) -> Iterator[Chunk]:
    if source.kind == "parquet":
        from streamfilter.files.formats.parquet import read_parquet

        return read_parquet(source)
    if source.kind == "xlsx":
        from streamfilter.files.formats.excel_reader import read_excel

        return read_excel(source)
    return iter(CsvReader(source))


def _holds_readings(column: pa.ChunkedArray) -> bool:
    """Whether it has many different numbers, and among them a few words for a missing one."""
    if not pa.types.is_string(column.type) or casts(column, pa.float64()):
        return False
    cells = column.drop_null().unique()
    numbers = pc.and_not(is_number(cells), pc.match_substring_regex(cells, r"^0\d+$")).true_count
    return len(cells) - numbers <= min(MOST_WORDS, numbers // 3)


def _column_type(column: pa.ChunkedArray) -> CellType:
    if not pa.types.is_string(column.type):
        return CellType.STAMP if pa.types.is_timestamp(column.type) else CellType.NUMBER
    cells = column.drop_null().combine_chunks()
    if casts(cells, pa.float64()) or is_number(cells).true_count * 2 > len(cells):
        return CellType.NUMBER
    return mode(
        [s for s in map(cell_type, cells.to_pylist()) if s is not CellType.EMPTY]
        or [CellType.EMPTY]
    )
