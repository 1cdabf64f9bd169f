"""Judge tables that have a column for each sensor."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamfilter.base.arrays import Ints, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.base.words import require
from streamfilter.codecs.cells import Numbers, label
from streamfilter.codecs.quality import OF_A_ROW, OF_A_SENSOR, changed_cells
from streamfilter.codecs.stamps import StampReader, combined, joined
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.fields import AFTER_TEXT, RECURRENCES, Fields, kind_by_name, stamp_fields
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tables.columns import Column, joined_stamps
from streamfilter.pipeline.tables.findings import Findings, TableVerdicts, by_column

Table = Mapping[str, Column]

OUR_OWN = re.compile(rf"(.*)\.({'|'.join(OF_A_SENSOR)}|code)(_\d+)?")
SAMPLE = 1000
MOST_CELLS, FEWEST_ROWS = 10_000_000, 10_000  # that wait behind a stream's held rows


class Wide:
    def __init__(self, streams: Streams) -> None:
        self.streams, self.settings = streams, streams.settings
        self.clock = StampReader(self.settings.file.dates)
        self.annotated: list[str] = []
        self.fixed = False  # whether further columns may be annotated
        self.sensors: Collection[str] = ()  # known to be sensors, whatever their first cells hold
        self.split_time: tuple[str, ...] = ()  # known to hold the time together
        self._kinds: dict[str, str | None] = {}

    def fix(self, table: Table, late: Collection[str]) -> None:
        """Settle the output's columns, from the first rows and those known to turn numeric."""
        self.annotated = [n for n in self._open(table) if n in late or self._promising(n, table[n])]
        self.fixed = True

    def judge(
        self, table: Table, length: int, index: Column | None = None
    ) -> Callable[[], TableVerdicts]:
        """Returns what to call once none of the rows is held.

        `index` has the times, for a table without a column of them.
        """
        streams, start = self.streams, self.streams.clock
        most = max(MOST_CELLS // max(len(table), 1), FEWEST_ROWS)
        streams.longest_wait = min(streams.longest_wait, most)
        names = self._open(table)
        if self.fixed:
            self._note_left_out(table, (n for n in names if n not in self.annotated))
        if not self.streams.clock and not self.settings.input.stream:
            self._note_mixture(table)
        out = TableVerdicts.unjudged(length)
        groups = self._groups(table, length)
        clocks = self._time_columns(table) or ([] if index is None else [index])
        if self.settings.input.on_change and clocks:
            self.clock.settle_dates(clocks[0].tolist())
        times = combined([column.times(self.clock) for column in clocks], length)
        stamps = _stamps(clocks) if self.streams.observer else None
        offered = {name: table[name] for name in (self.annotated if self.fixed else names)}
        numbers = {name: number for number, name in enumerate(offered)}
        small = np.min_scalar_type(-1 - len(offered))  # small integers sort in linear time
        found: list[tuple[Any, ...]] = []
        judged = set(self.annotated)

        def encode(stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
            rows = batch.places - start
            block = _block(rows)
            for word in OF_A_ROW:
                getattr(out, word)[block] = getattr(verdicts, word)
            places = np.array([numbers.get(name, -1) for name in batch.sensors], small)
            at = np.flatnonzero(verdicts.flag != 0)
            row, column = np.divmod(at, max(len(places), 1))
            changed = changed_cells(verdicts.flag, batch.sensors, self.settings).take(at)
            found.append((places[column], *Findings.of(verdicts, at, rows[row], changed)))

        def decode(stream: Stream, rows: Ints) -> Batch:
            self._learn(stream, offered, rows)
            sensors, block = stream.filter.sensors, _block(rows)
            judged.update(stream.fields.sensors)
            values, unreadable, censored = _stacked(
                list(map(offered.get, sensors)), block, len(rows)
            )
            silent = None
            if self.settings.input.on_change:
                silent = np.isnan(values) if unreadable is None else np.isnan(values) & ~unreadable
            shown = None if stamps is None else stamps.take(rows)
            readings = values, unreadable, censored, silent
            switches = stream.maintenance.switches(
                lambda n: table[n].cells.take(rows).tolist() if n in table else [None] * len(rows),
                hold=silent is not None,
            )
            return stream.batch(
                encode, rows + start, times[block], shown, *readings, None, switches
            )

        for stream, rows in groups.items():
            stream.fields.meet(name for name in table if name not in offered)
            self.streams.clean(stream, rows, decode)
        if not self.fixed:
            self.annotated = [n for n in names if n in judged or _may_be_sensor(table[n])]
        annotated = {name: numbers[name] for name in self.annotated}
        return lambda: out._replace(findings=by_column(found, annotated))

    def _kind(self, name: str) -> str | None:
        if name not in self._kinds:
            self._kinds[name] = kind_by_name(name, self.settings)
        return self._kinds[name]

    def _open(self, table: Table) -> list[str]:
        """The columns whose names allow a sensor. Verdicts from an earlier run are none."""
        return [
            name
            for name in table
            if not self._kind(name)
            and not ((ours := OUR_OWN.fullmatch(name)) and f"{ours[1]}.flag" in table)
        ]

    def _promising(self, name: str, column: Column) -> bool:
        numeric = ~np.isnan(column.numbers)
        if column.unreadable is None or np.count_nonzero(numeric) >= AFTER_TEXT:
            return True
        first = np.argmax(numeric | column.unreadable)
        return bool(Fields(self.settings).learn([(name, column.cell(int(first)))], ()))

    def _note_left_out(self, table: Table, names: Iterable[str]) -> None:
        for name in names:
            if np.count_nonzero(~np.isnan(table[name].numbers)) * 2 > len(table[name]) > AFTER_TEXT:
                self.streams.note(
                    "text",
                    f"The column {name!r} starts as text and goes on as numbers, which pass "
                    "through unjudged. Give the input as a file, and they are found in time.",
                )

    def _note_mixture(self, table: Table) -> None:
        """Say so if the first rows share their times, and some column tells them apart."""
        head = {name: Column(column.cells[:SAMPLE]) for name, column in table.items()}
        stamps = _stamps(self._time_columns(head))
        times = [] if stamps is None else list(map(label, stamps.tolist()))
        if not 1 < len(set(times)) <= len(times) * 0.6:
            return
        for name, column in head.items():
            if self._kind(name) == "identifier" or column.unreadable is not None:
                cells = list(map(label, column.tolist()))
                apart = len(set(zip(times, cells, strict=True))) == len(times)
                if apart and len(set(cells)) * 2 <= len(cells):
                    self.streams.note(
                        "stream",
                        f"Rows share their times and differ in {name!r}, but are cleaned as one "
                        "stream. If it names a machine, give it as --stream (input.stream).",
                    )

    def _groups(self, table: Table, length: int) -> dict[Stream, Ints]:
        if field := self.settings.input.stream_field:
            require(field, table, setting="input.stream")
            groups = self.streams.group(map(label, table[field].tolist()))
            return {stream: np.array(rows) for stream, rows in groups.items() if stream}
        only = self.streams.admit("", length) if length else None
        return {only: np.arange(length)} if only else {}

    def _time_columns(self, table: Table) -> list[Column]:
        if self.split_time:
            return [Column(joined_stamps([table[name].cells for name in self.split_time]))]
        names = stamp_fields([name for name in table if self._kind(name) == "time"], self.settings)
        return [table[name] for name in names if name in table]

    def _learn(self, stream: Stream, table: Table, rows: Ints) -> None:
        """Show the stream's fields each row that can teach them something."""
        fields = stream.fields
        telling: dict[str, Mask] = {}
        for name, column in table.items():
            if name not in fields.settled:
                mask = telling[name] = ~np.isnan(column.numbers[rows])
                if column.unreadable is not None:  # the first of each run of text is enough
                    text = column.unreadable[rows]
                    mask |= text & ~np.append(False, text[:-1])
                mask[0] = True
        for row in np.flatnonzero(np.any(list(telling.values()), axis=0)) if telling else ():
            cells = [(n, table[n].cell(rows[row])) for n, mask in telling.items() if mask[row]]
            cells = [(name, 0.0 if name in self.sensors else cell) for name, cell in cells]
            for name in stream.learn(int(row), cells):
                del telling[name]
            if fields.overflowed:
                self.streams.note_overflow()
            if not telling or fields.overflowed:
                break
        if stream.starts:
            stream.widen()


def _block(rows: Ints) -> Ints | slice:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows


def _stamps(columns: list[Column]) -> Any:
    if len(columns) == 2:
        return pa.array(joined([column.tolist() for column in columns]), pa.string())
    return columns[0].cells if columns else None


def _stacked(columns: list[Column | None], rows: Ints | slice, length: int) -> Numbers:
    """Some rows of these columns, side by side."""

    def stack(parts: list[Any], blank: Any) -> Any:
        blanks = np.full(length, blank)
        cut = [blanks if part is None else part[rows] for part in parts]
        return np.array(cut).reshape(-1, length).T.copy()

    unreadable = [None if column is None else column.unreadable for column in columns]
    censored = [None if column is None else column.censored for column in columns]
    return (
        stack([None if column is None else column.numbers for column in columns], np.nan),
        stack(unreadable, False) if any(part is not None for part in unreadable) else None,
        stack(censored, np.int8(0)) if any(part is not None for part in censored) else None,
    )


def _may_be_sensor(column: Column) -> bool:
    """It has no text, and too few numbers to tell."""
    return column.unreadable is None and int((~np.isnan(column.numbers)).sum()) < RECURRENCES
