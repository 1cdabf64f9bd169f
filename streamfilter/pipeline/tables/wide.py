"""Judge tables that have a column for each sensor."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.base.words import require
from streamfilter.codecs.cells import label
from streamfilter.codecs.quality import OF_A_ROW
from streamfilter.codecs.stamps import StampReader
from streamfilter.pipeline.fields import AFTER_TEXT, Fields, kind_by_name
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tables.columns import Column
from streamfilter.pipeline.tables.findings import TableVerdicts, by_column

Table = Mapping[str, Column]
Rows = Ints | slice

OUR_OWN = re.compile(r"(.*)\.(flag|cause|raw|low|high|code)(_\d+)?")
SAMPLE = 1000
BLOCK = 65_536  # readings that go to the filter at once: they stay in the processor's cache


class Wide:
    def __init__(self, streams: Streams) -> None:
        self.streams, self.settings = streams, streams.settings
        self.clock = StampReader(self.settings.file.dates)
        self.annotated: list[str] = []
        self.fixed = False  # whether further columns may be annotated
        self._kinds: dict[str, str | None] = {}

    def fix(self, table: Table, late: Collection[str]) -> None:
        """Settle the output's columns, from the first rows and those known to turn numeric."""
        self.annotated = [n for n in self._open(table) if n in late or self._promising(n, table[n])]
        self.fixed = True

    def judge(self, table: Table, length: int, index: Column | None = None) -> TableVerdicts:
        """`index` has the times, for a table without a column of them."""
        names = self._open(table)
        if self.fixed:
            self._note_left_out(table, (n for n in names if n not in self.annotated))
        if not self.streams.clock and not self.settings.input.stream:
            self._note_mixture(table)
        out = TableVerdicts.unjudged(length)
        groups = self._groups(table, length)
        timed = self.streams.observer or self.settings.input.on_change
        stamps = self._stamps(table, index) if timed else None
        offered = {name: table[name] for name in (self.annotated if self.fixed else names)}
        numbers = {name: number for number, name in enumerate(offered)}
        small = np.min_scalar_type(-1 - len(offered))  # small integers sort in linear time
        found: list[tuple[Any, ...]] = []
        for stream, rows in groups.items():
            stream.fields.meet(name for name in table if name not in offered)
            since = self._learn(stream, offered, rows)
            columns = [offered.get(name) for name in stream.filter.sensors]
            places = np.array([numbers.get(name, -1) for name in stream.filter.sensors], small)
            step = max(BLOCK // max(len(columns), 1), 1024)
            for start in range(0, len(rows), step):
                part = rows[start : start + step]
                begun = {name: row - start for name, row in since.items() if row >= start}
                block = slice(part[0], part[-1] + 1) if len(rows) == length else part
                verdicts = self._filter(stream, columns, block, len(part), begun, stamps)
                for word in OF_A_ROW:
                    getattr(out, word)[block] = getattr(verdicts, word)
                at = np.flatnonzero(verdicts.flag != 0)
                row, column = np.divmod(at, max(len(columns), 1))
                cells = verdicts.flag, verdicts.cause, verdicts.value, verdicts.low, verdicts.high
                found.append((places[column], part[row], *(field.take(at) for field in cells)))
        if not self.fixed:
            sensors = set(self.annotated).union(*(stream.fields.sensors for stream in groups))
            self.annotated = [n for n in names if n in sensors or _is_empty(table[n])]
        out.findings.update(by_column(found, {name: numbers[name] for name in self.annotated}))
        return out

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
        stamps = self._stamps(head, None)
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

    def _stamps(self, table: Table, index: Column | None) -> Any:
        """The time column, or a date and a time of day joined."""
        named = self.settings.input.time
        columns = [table[n] for n in table if (n == named if named else self._kind(n) == "time")]
        if len(columns) == 2 and all(type(c.cell(0)) is str for c in columns if len(c)):
            stamps = zip(columns[0].tolist(), columns[1].tolist(), strict=True)
            return pa.array([f"{label(date)} {label(time)}" for date, time in stamps], pa.string())
        return next((column.cells for column in (*columns, index) if column is not None), None)

    def _learn(self, stream: Stream, table: Table, rows: Ints) -> dict[str, int]:
        """Show the stream's fields each row that can teach them something."""
        fields = stream.fields
        lessons: dict[str, Mask] = {}
        for name, column in table.items():
            if name not in fields.settled:
                lesson = lessons[name] = ~np.isnan(column.numbers[rows])
                if column.unreadable is not None:  # the first of each run of text is enough
                    text = column.unreadable[rows]
                    lesson |= text & ~np.append(False, text[:-1])
                lesson[0] = True
        since: dict[str, int] = {}
        for row in np.flatnonzero(np.any(list(lessons.values()), axis=0)) if lessons else ():
            cells = [(n, table[n].cell(rows[row])) for n, lesson in lessons.items() if lesson[row]]
            for name in stream.learn(cells):
                since[name] = int(row)
                del lessons[name]
            if fields.overflowed:
                self.streams.note_overflow()
            if not lessons or fields.overflowed:
                break
        if since:
            self.streams.widen(stream)
        return since

    def _filter(
        self,
        stream: Stream,
        columns: list[Column | None],
        rows: Rows,
        length: int,
        since: dict[str, int],
        stamps: Any,
    ) -> Verdicts:
        gaps = np.full(length, np.nan)
        readings = [gaps if column is None else column.numbers[rows] for column in columns]
        values = np.array(readings).reshape(-1, length).T.copy()
        unreadable = None
        for at, column in enumerate(columns):
            if column is not None and column.unreadable is not None:
                unreadable = np.zeros(values.shape, bool) if unreadable is None else unreadable
                unreadable[:, at] = column.unreadable[rows]
        if stamps is not None:
            stamps = stamps[rows] if isinstance(rows, slice) else stamps.take(rows)
        silence = None
        if self.settings.input.on_change:
            silent = np.isnan(values) if unreadable is None else np.isnan(values) & ~unreadable
            silence = silent, gaps if stamps is None else self._seconds(stamps.tolist())
        verdicts, _ = self.streams.judge(stream, values, since, unreadable, silence)
        self.streams.record(stream, stamps, values, verdicts)
        return verdicts

    def _seconds(self, stamps: list[Any]) -> Floats:
        self.clock.settle_dates(stamps)
        return np.array([self.clock.seconds(stamp) for stamp in stamps], float)


def _is_empty(column: Column) -> bool:
    return column.unreadable is None and bool(np.isnan(column.numbers).all())
