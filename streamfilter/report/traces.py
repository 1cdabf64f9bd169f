"""The second pass: rows reduced to buckets that keep their extremes, so that no spike is lost.

Buckets are of equal width, but for the rows around a listed incident, which each have their own.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.verdicts import BY_SEVERITY
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.report.recording import RecordedRows
from streamfilter.report.statistics import StreamStatistics

CLOSE_UP = 30  # single rows on either side of an incident's start and end
FLOAT32_MAX = 3e38


class Buckets:
    """The largest value of each of several series between each pair of edges. NaN if none."""

    def __init__(self, edges: Ints, series: int) -> None:
        self.edges = edges
        self.largest = np.full((series, len(edges) - 1), np.nan)

    def add(self, start: int, series: Floats) -> None:
        first = np.searchsorted(self.edges, start, "right") - 1
        last = np.searchsorted(self.edges, start + series.shape[1])
        found = np.fmax.reduceat(series, (self.edges[first:last] - start).clip(0), axis=1)
        self.largest[:, first:last] = np.fmax(self.largest[:, first:last], found)


class PackedTables:
    """Tables of numbers, end to end as 32-bit floats."""

    def __init__(self) -> None:
        self._tables: list[np.ndarray] = [np.empty(0, "<f4")]
        self._length = 0

    def put(self, edges: Ints, series: Floats) -> dict[str, int]:
        """Store the buckets' widths, then each series. Returns where the page finds them."""
        table = np.vstack([np.diff(edges), series]).clip(-FLOAT32_MAX, FLOAT32_MAX)
        self._tables.append(table.astype("<f4").ravel())
        self._length += table.size
        return {"at": self._length - table.size, "buckets": len(edges) - 1}

    def tobytes(self) -> bytes:
        """All first bytes, then all second bytes and so on, which compresses far better."""
        return np.concatenate(self._tables).view(np.uint8).reshape(-1, 4).T.tobytes()


def trace(
    stream: StreamStatistics,
    columns: list[int],
    incidents: list[Incident],
    buckets: int,
    close_up: int,
    packed: PackedTables,
) -> tuple[dict[str, Any], dict[int, dict[str, Any]]]:
    """Pack a stream's timeline and its sensors' traces, and describe each for the page."""
    rows = stream.recording.rows
    jumps, lengths = stream.jumps.found()
    grid = np.union1d(np.arange(0, rows, -(-rows // buckets)), [rows - 1, rows, *jumps])
    concerning = defaultdict(list)
    for incident in incidents:
        for sensor in incident.sensors:
            concerning[sensor].append(incident)
    timeline = Buckets(_edges(grid, incidents, close_up), series=2)
    traces = {
        column: Buckets(_edges(grid, concerning[stream.sensors[column]], close_up), 9)
        for column in columns
    }
    times: list[float] = []
    rank = np.argsort(BY_SEVERITY).astype(float)
    for block in stream.recording.blocks():
        timeline.add(block.start, np.array([rank[block.verdicts.status], block.verdicts.regime]))
        labelled = timeline.edges[(timeline.edges >= block.start) & (timeline.edges < block.stop)]
        times += block.times[labelled - block.start].tolist()
        for column, found in traces.items():
            found.add(block.start, _series(block, column))
    timeline.largest[0] = np.take(BY_SEVERITY, timeline.largest[0].astype(int))
    mean, spread = stream.level()
    # 32 bits cannot hold a large value that barely moves, so such a sensor is stored from its mean.
    origins = np.where(abs(mean) > 1000 * spread, mean, 0.0)
    return (
        {
            **packed.put(timeline.edges, timeline.largest),
            "times": times,
            "jumps": np.column_stack([jumps, lengths]).tolist(),
        },
        {column: _pack(found, float(origins[column]), packed) for column, found in traces.items()},
    )


def _edges(grid: Ints, incidents: Iterable[Incident], close_up: int) -> Ints:
    centres = np.array([i.rows for i in incidents], np.int64)
    close = centres.reshape(-1, 1) + np.arange(-close_up, close_up + 2)
    return np.union1d(grid, close.clip(0, grid[-1]))


def _series(block: RecordedRows, column: int) -> Floats:
    """The series of `TRACE` in data.js. A minimum is taken as the maximum of the negation."""
    verdicts = block.verdicts
    value, flag = verdicts.value[:, column], verdicts.flag[:, column]
    raw = np.where(flag > 0, block.raw[:, column], np.nan)
    low, high = verdicts.low[:, column], verdicts.high[:, column]
    # Flag and cause travel as one number, so that a bucket's cause is that of its worst flag.
    mark, estimate = flag * 100.0 + verdicts.cause[:, column], verdicts.estimate[:, column]
    return np.array([-value, value, -raw, raw, -estimate, estimate, -low, high, mark])


def _pack(found: Buckets, origin: float, packed: PackedTables) -> dict[str, Any]:
    series = found.largest
    series[0:8:2] *= -1
    series[:8] -= origin
    series[1:6:2][series[1:6:2] == series[0:6:2]] = np.nan  # a maximum that repeats its minimum
    return {**packed.put(found.edges, series), "origin": origin}
