"""Judged rows, kept on disk so that the report can look at them more than once."""

import os
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from streamfilter.base import archive
from streamfilter.base.arrays import Floats
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.gateways.mapping import reports_changes
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings import Settings
from streamfilter.pipeline.tables.columns import Column

MAX_STREAMS = 2000  # the rows of further streams are only counted
PIECE = 32_768  # readings stored together: the least that a look at one incident must load
BLOCK = 524_288  # readings in memory during a pass over a stream
BY_ROW = 5  # the leading fields of Verdicts have an entry a row, and the rest one a reading


class RecordedRows(NamedTuple):
    """Consecutive rows of one stream, with a column for every sensor that it ever had."""

    start: int
    times: Floats  # seconds since 1970, or NaN
    raw: Floats
    verdicts: Verdicts

    @property
    def stop(self) -> int:
        return self.start + len(self.raw)


class StreamRecording:
    """One stream's rows."""

    def __init__(self, name: str, spool: BinaryIO) -> None:
        self.name = name
        self.sensors: dict[str, int] = {}  # name to column
        self._spool = spool
        self._edges = array("q", [0])  # piece i holds the rows from edge i up to edge i + 1
        self._places = array("q")
        self._sizes = array("q")

    @property
    def rows(self) -> int:
        return self._edges[-1]

    def append(
        self, sensors: Sequence[str], times: Floats, raw: Floats, verdicts: Verdicts
    ) -> None:
        columns = np.array([self.sensors.setdefault(s, len(self.sensors)) for s in sensors], int)
        step = max(PIECE // max(len(sensors), 1), 1)
        for start in range(0, len(raw), step):
            rows = slice(start, start + step)
            flagged = np.nonzero(verdicts.flag[rows])
            by_row = [field[rows] for field in verdicts[:BY_ROW]]
            by_flag = [field[rows][flagged] for field in verdicts[BY_ROW:]]
            content = [columns, times[rows], raw[rows], by_row, flagged, by_flag]
            self._places.append(self._spool.seek(0, os.SEEK_END))
            self._sizes.append(self._spool.write(archive.pack("piece", 1, content)))
            self._edges.append(self.rows + len(raw[rows]))

    def blocks(self) -> Iterator[RecordedRows]:
        step = max(BLOCK // max(len(self.sensors), 1), 1)
        return (self.read(start, start + step) for start in range(0, self.rows, step))

    def read(self, start: int, stop: int) -> RecordedRows:
        """The rows from `start` up to `stop`, as far as they exist."""
        start, stop = max(start, 0), min(stop, self.rows)
        first, last = bisect_right(self._edges, start) - 1, bisect_left(self._edges, stop)
        origin = self._edges[first]
        out = Verdicts.empty(self._edges[last] - origin, len(self.sensors))
        out.value[:] = out.low[:] = out.high[:] = np.nan
        out.flag[:] = out.cause[:] = 0
        raw, times = out.value.copy(), np.empty(len(out.value))
        for i in range(first, last):
            self._spool.seek(self._places[i])
            piece = archive.unpack("piece", 1, self._spool.read(self._sizes[i]))
            columns, seconds, readings, by_row, (row, column), by_flag = piece
            rows = slice(self._edges[i] - origin, self._edges[i + 1] - origin)
            times[rows] = seconds
            raw[rows, columns] = out.value[rows, columns] = readings
            for field, stored in zip(out[:BY_ROW], by_row, strict=True):
                field[rows] = stored
            for field, stored in zip(out[BY_ROW:], by_flag, strict=True):
                field[rows][row, columns[column]] = stored
        wanted = slice(start - origin, stop - origin)
        return RecordedRows(
            start, times[wanted], raw[wanted], Verdicts._make(f[wanted] for f in out)
        )


class Recording:
    """The recordings of all streams, in one file."""

    def __init__(self, spool: BinaryIO) -> None:
        self.streams: dict[str, StreamRecording] = {}
        self.rows_left_out = 0
        self.dates: str | None = None  # how `01/02/2026` reads, if that is known
        self.on_change = False  # a long step in time is then no outage
        self._spool = spool

    def expect(self, settings: Settings) -> None:
        self.dates, self.on_change = settings.file.dates, reports_changes(settings)

    def add(
        self, stream: str, sensors: Sequence[str], times: Any, raw: Floats, verdicts: Verdicts
    ) -> None:
        """Append rows to a stream. `times` is None, or a list or array with a stamp a row."""
        if not len(raw):
            return
        if stream not in self.streams:
            if len(self.streams) == MAX_STREAMS:
                self.rows_left_out += len(raw)
                return
            self.streams[stream] = StreamRecording(stream, self._spool)
        stamps = StampReader(self.dates)
        if isinstance(times, pa.Array | np.ndarray):
            seconds = Column(times).times(stamps)
        else:
            seconds = np.full(len(raw), np.nan) if times is None else stamps.times(times)
        self.streams[stream].append(sensors, seconds, raw, verdicts)
